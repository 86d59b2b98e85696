package pipeline

import (
	"fmt"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/claim"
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
	sorter := sorter{worker: w, st: st, ahead: wall + dedup.MaxAhead.Milliseconds(), tombstones: w.home.HasTombstones(w.partition)}
	start := 0
	for i, b := range batches {
		first := len(st.records)
		if err := sorter.sortBatch(b, st.data[start:w.spans[i]], w.clock.read(wall)); err != nil {
			return nil, err
		}
		if start = w.spans[i]; sorter.stopped {
			break
		}
		if own := st.records[first:]; len(own) > 0 && batchTime(own) != batch.NoTime {
			w.clock.observe(batchTime(own))
			w.reached.Store(min(batchTime(own), wall))
		}
	}
	st.position = lane.Position{Next: st.To, Clock: w.clock.read(wall), Latest: w.latest}
	chunk.From = st.To
	return st, nil
}

// unpack decompresses batches until the stretch is full. Nothing points into its data yet, so that may move.
func (w *worker) unpack(st *stretch, chunk *wire.Chunk) (unpacked []batch.Batch) {
	const usualRatio = 4
	packed := 0
	for _, b := range chunk.Batches {
		packed += len(b)
	}
	st.data, w.spans = pool.Get(min(usualRatio*packed, stretchBytes)), w.spans[:0]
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

// sorter goes through one stretch's records.
type sorter struct {
	*worker
	st         *stretch
	ahead      int64 // a later timestamp is a stray
	tombstones bool  // whether the partition has any
	stopped    bool
}

func (s *sorter) stop(at int64, fault error) { s.st.To, s.st.fault, s.stopped = at, fault, true }

func (s *sorter) sortBatch(b batch.Batch, data []byte, clock int64) error {
	r, records := &s.scratch, b.Records(data)
	next := max(s.st.From, b.BaseOffset())
	for !s.stopped && records.Next(r) {
		switch {
		case r.Offset < s.st.From:
			continue
		case r.Offset < next || r.Offset >= b.NextOffset():
			s.stop(next, s.unreadable(b, next, fmt.Errorf("a record has offset %d", r.Offset)))
		case s.skips != nil && s.skips.past(r.Offset) != r.Offset:
			s.st.counts.Skipped++
		default:
			if err := s.sortRecord(r, b.Codec(), clock); err != nil {
				return err
			}
		}
		next = r.Offset + 1
	}
	if err := records.Err(); err != nil && !s.stopped && s.skips.past(next) < b.NextOffset() {
		s.stop(next, s.unreadable(b, next, err))
	}
	return nil
}

func (s *sorter) sortRecord(r *batch.Record, codec batch.Codec, clock int64) (err error) {
	event := dedup.Event{Time: r.Time, Origin: dedup.Origin{Partition: s.partition, Offset: r.Offset}}
	if r.Time == batch.NoTime {
		if event.Time = clock; clock == 0 {
			event.Time = s.latest
		}
	}
	s.latest = max(s.latest, min(event.Time, s.ahead))
	switch {
	case r.Value != nil:
		err = s.sortEvent(r, event)
	case r.Key != nil:
		s.tombstones, err = true, s.home.Tombstone(r.Key, event.Origin, s.latest)
		fallthrough
	default:
		s.st.counts.Tombstones++
	}
	if !s.stopped {
		s.st.records = append(s.st.records, record{body: r.Body, offset: r.Offset, time: r.Time, codec: codec})
	}
	return err
}

func (s *sorter) sortEvent(r *batch.Record, event dedup.Event) error {
	st, before := s.st, len(s.st.ids)
	ids, reason, err := s.reader.AppendID(st.ids, r)
	if err == nil && reason != dedup.HasID && s.config.NoID == NoIDFail {
		err = fmt.Errorf("it has no id (%v), and --no-id is fail", reason)
	}
	switch {
	case err != nil:
		s.stop(r.Offset, fmt.Errorf("stopped at offset %d of %v: %w\nto go on without this record, pass --skip %v",
			r.Offset, s.inputPartition(s.partition), err, Skip{s.partition, r.Offset, r.Offset}))
		return nil
	case reason != dedup.HasID:
		st.counts.NoID++
		st.counts.NoIDBy[reason]++
		return nil
	}
	st.ids, event.ID = ids, ids[before:]
	if s.tombstones && r.Key != nil {
		if event.Since, err = s.home.LastTombstone(r.Key, event.Origin); err != nil {
			return err
		}
	}
	owner := s.home.Index()
	if !s.definition.PerPartition {
		owner = claim.LaneOf(event.ID, s.definition.Lanes)
	}
	st.events[owner] = append(st.events[owner], event)
	return nil
}
