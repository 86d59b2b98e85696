package pipeline

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// batchBytes is the most that a batch holds before compression.
// A request carries one batch per partition, so small input batches are merged up to it.
const batchBytes = 1<<20 - 4<<10

const reasonHeader = "kdedup.reason"

// outputs is what one input partition adds to a transaction.
// It belongs to that partition's worker until the transaction's writers are done.
type outputs [destinations]output

type output struct {
	builder batch.Builder
	open    wire.Span // the input offsets in builder
	batches []batch.Batch
	sources []wire.Span // of each batch
}

// add returns the size of what it has added, before compression.
func (out *outputs) add(w *worker, st *stretch) (added int) {
	// A batch for each record shows which one a topic refuses.
	singly := slices.ContainsFunc(w.suspects, func(s Skip) bool { return s.Partition == w.partition && s.From < st.To && st.From <= s.To })
	for i := range st.records {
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
			o.finish(w.limits.batches[r.to])
		}
		if o.builder.Size() == 0 {
			if o.open.From = r.offset; r.to == toOutput && !singly {
				o.builder.Reserve(min(len(st.data)-added, limit))
			}
		}
		o.builder.Add(r.time, body, r.codec)
		o.open.To, added = r.offset+1, added+len(body)
	}
	return added
}

func (o *output) finish(limit int) {
	if o.builder.Size() > 0 {
		o.batches, o.sources = append(o.batches, o.builder.Finish(limit)), append(o.sources, o.open)
	}
}

// annotate returns a record's body with headers that say where it was and why it is set aside. It is valid until the next call.
func (w *worker) annotate(r *record) []byte {
	headers := []string{
		"kdedup.source.topic", w.config.Input, "kdedup.source.partition", strconv.Itoa(int(w.partition)),
		"kdedup.source.offset", strconv.FormatInt(r.offset, 10), reasonHeader, r.reason,
	}
	if r.to == toDuplicates {
		kept, adopted := lane.Delivered(r.original)
		place := fmt.Sprintf("%d:%d", kept.Partition, kept.Offset)
		if adopted {
			place = "output:" + place
		}
		headers = append(headers, "kdedup.kept", place)
	}
	w.annotated = batch.AppendWithHeaders(w.annotated[:0], r.body, headers...)
	return w.annotated
}
