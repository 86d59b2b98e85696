package pipeline

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// batchBytes is the most that a batch holds before compression.
// A request carries one batch per partition, so small input batches are merged up to it.
const batchBytes = 1<<20 - 4<<10

// outputs is what one input partition adds to a transaction.
// It belongs to that partition's worker until the transaction's writers are done.
type outputs [destinations]output

type output struct {
	builder batch.Builder
	open    wire.Span // the input offsets in builder
	batches []*outputBatch
}

type outputBatch struct {
	batch.Batch // set once the transaction's writers are done
	source      wire.Span
}

// add returns the size of what it has added, before compression.
func (out *outputs) add(t *transaction, w *worker, st *stretch) (added int) {
	// A batch for each record shows which one a topic refuses.
	singly := slices.ContainsFunc(w.suspects, func(s Skip) bool { return s.Partition == w.partition && s.From < st.To && st.From <= s.To })
	intact, expected := st.intact, len(st.data)
	if st.behind && expected >= stretchBytes {
		expected += batchBytes // more will follow, and growing a batch copies it
	}
	for i := 0; i < len(st.records); i++ {
		if len(intact) > 0 && intact[0].first == i {
			b, records := &intact[0], st.records[i:i+intact[0].Count()]
			intact = intact[1:]
			if size, all := allKept(records); all && !singly {
				o := &out[toOutput]
				o.finish(t, w.limits.batches[toOutput])
				o.batches = append(o.batches, &outputBatch{b.Batch, wire.Span{From: records[0].offset, To: records[len(records)-1].offset + 1}})
				b.Batch, added, i = nil, added+size, i+len(records)-1
				continue
			}
		}
		r := &st.records[i]
		body := r.body
		if r.to != toOutput {
			if w.limits.topics[r.to].Name == "" || (r.to == toDuplicates && r.offset < w.repairUntil) {
				continue
			}
			body = w.annotate(r)
		}
		o, limit := &out[r.to], min(w.limits.batches[r.to], batchBytes)
		if singly || !o.builder.Fits(body, limit) {
			o.finish(t, w.limits.batches[r.to])
		}
		if o.builder.Size() == 0 {
			if o.open.From = r.offset; r.to == toOutput && !singly {
				o.builder.Reserve(min(expected-added, limit))
			}
		}
		o.builder.Add(r.time, body, r.codec)
		o.open.To, added = r.offset+1, added+len(body)
	}
	return added
}

func allKept(records []record) (size int, all bool) {
	for i := range records {
		if records[i].to != toOutput {
			return 0, false
		}
		size += len(records[i].body)
	}
	return size, true
}

// finish compresses the open batch: on another core if one is idle, so that a single partition can use them all.
func (o *output) finish(t *transaction, limit int) {
	if o.builder.Size() == 0 {
		return
	}
	builder, finished := o.builder, &outputBatch{source: o.open}
	o.builder, o.batches = batch.Builder{}, append(o.batches, finished)
	select {
	case t.cores <- struct{}{}:
		t.writers.Go(func() {
			finished.Batch = builder.Finish(limit)
			<-t.cores
		})
	default:
		finished.Batch = builder.Finish(limit)
	}
}

// annotate returns a record's body with headers that say where it was and why it is set aside. It is valid until the next call.
func (w *worker) annotate(r *record) []byte {
	headers := []string{
		group.TopicHeader, w.config.Input, group.PartitionHeader, strconv.Itoa(int(w.partition)),
		group.OffsetHeader, strconv.FormatInt(r.offset, 10), group.ReasonHeader, r.reason,
	}
	if r.to == toDuplicates {
		kept, adopted := lane.Delivered(r.original)
		place := fmt.Sprintf("%d:%d", kept.Partition, kept.Offset)
		if adopted {
			place = "output:" + place
		}
		headers = append(headers, group.KeptHeader, place)
	}
	w.annotated = batch.AppendWithHeaders(w.annotated[:0], r.body, headers...)
	return w.annotated
}
