package pipeline

import (
	"fmt"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/pool"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// cut makes a stretch of a chunk's first batches, with each record's id sorted to its lane, and leaves the rest.
// Input that cannot be handled ends the stretch, as its fault, so that all before it is still delivered.
func (w *worker) cut(chunk *wire.Chunk) (*stretch, error) {
	st := newStretch(chunk.From, w.definition.Lanes)
	batches := w.unpack(st, chunk)
	wall := time.Now().UnixMilli()
	sorter := sorter{worker: w, st: st, wall: wall, tombstones: w.home.HasTombstones(w.partition)}
	start := 0
	for i, b := range batches {
		first := len(st.records)
		if err := sorter.sortBatch(b, st.data[start:w.spans[i]], w.clock.read(wall)); err != nil {
			return nil, err
		}
		if sorter.stopped {
			break
		}
		if w.worthReusing(b, w.spans[i]-start) && len(st.records)-first == b.Count() {
			st.intact = append(st.intact, intactBatch{b.Reuse(), first})
		}
		start = w.spans[i]
		if own := st.records[first:]; len(own) > 0 && batchTime(own) != batch.NoTime {
			w.clock.observe(batchTime(own))
			w.reached.Store(min(batchTime(own), wall))
		}
	}
	st.position = lane.Position{Next: st.To, Clock: w.clock.read(wall), Latest: w.latest}
	chunk.From = st.To
	return st, nil
}

// worthReusing leaves out small batches, which cost the broker and the link more than merging them costs us.
func (w *worker) worthReusing(b batch.Batch, unpackedSize int) bool {
	return unpackedSize >= batchBytes/4 && b.Codec() != batch.None && len(b) <= w.limits.batches[toOutput] && b.Reusable()
}

// unpack decompresses batches until the stretch is full. Nothing points into its data yet, so that may move.
func (w *worker) unpack(st *stretch, chunk *wire.Chunk) (unpacked []batch.Batch) {
	const usualRatio = 4
	packed := 0
	for _, b := range chunk.Batches {
		packed += len(b)
	}
	expected := stretchBytes
	if len(w.spans) > 0 { // a producer's batches are much alike, and growing the buffer copies it
		expected = max(expected, w.spans[0])
	}
	st.data, w.spans = pool.Get(min(usualRatio*packed, expected)), w.spans[:0]
	for ; len(chunk.Batches) > 0 && len(st.data) < stretchBytes; chunk.Batches = chunk.Batches[1:] {
		b := chunk.Batches[0]
		span := wire.Span{From: max(b.BaseOffset(), st.From), To: b.NextOffset()}
		if w.skips.past(span.From) >= span.To {
			st.To = span.To
			if b.Check() == nil {
				st.counts.Skipped += min(int64(b.Count()), span.To-span.From)
			}
			continue
		}
		var err error
		if st.data, err = b.Unpack(st.data); err != nil {
			st.fault = w.unreadable(b, st.From, err)
			return unpacked
		}
		unpacked, w.spans, st.To = append(unpacked, b), append(w.spans, len(st.data)), span.To
	}
	if len(chunk.Batches) == 0 {
		st.To = chunk.To
	}
	return unpacked
}

func (w *worker) unreadable(b batch.Batch, from int64, cause error) error {
	return fmt.Errorf("%v: %w\nto go on without its events, pass --skip %v", w.inputPartition(w.partition), b.Describe(cause),
		skipOf(w.partition, wire.Span{From: max(b.BaseOffset(), from), To: b.NextOffset()}))
}
