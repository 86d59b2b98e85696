package pipeline

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/identity"
)

// sorter goes through one stretch's records, settles those that need no verdict, and sorts the others' ids to their lanes.
type sorter struct {
	*worker
	st         *stretch
	wall       int64
	tombstones bool // whether the partition has any
	stopped    bool
}

func (s *sorter) stop(at int64, fault error) { s.st.To, s.st.fault, s.stopped = at, fault, true }

func (s *sorter) stopAt(r *batch.Record, cause error) {
	s.stop(r.Offset, fmt.Errorf("stopped at offset %d of %v: %w\nto go on without this record, pass --skip %v",
		r.Offset, s.inputPartition(s.partition), cause, Skip{s.partition, r.Offset, r.Offset}))
}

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
		event.Time = cmp.Or(clock, s.latest)
	}
	s.latest = max(s.latest, min(event.Time, s.wall+dedup.MaxAhead.Milliseconds()))
	sorted := record{body: r.Body, offset: r.Offset, time: r.Time, codec: codec, reason: s.limits.refusal(r, codec, s.wall)}
	if len(s.refused) > 0 && s.refused[event.Origin] {
		sorted.reason = "refused_by_broker"
	}
	switch {
	case r.Offset < s.repairUntil && s.wasForwarded(r):
		s.st.counts.Skipped++
		return nil
	case sorted.reason != "" && s.config.DeadLetter == "":
		s.stop(r.Offset, s.refusedRecord(s.config.Output, event.Origin, errors.New(sorted.reason)))
	case sorted.reason != "":
		sorted.to = toDeadLetters
		s.withdraw(r, event)
	case r.Value == nil:
		if s.st.counts.Tombstones++; r.Key != nil {
			s.tombstones, err = true, s.home.Tombstone(r.Key, event.Origin, s.latest)
		}
	default:
		err = s.sortEvent(r, event, &sorted)
	}
	if !s.stopped {
		s.st.records = append(s.st.records, sorted)
	}
	return err
}

// withdraw frees the id of a refused record. Another member's lane may have kept it for an earlier session,
// which did not yet know of the refusal.
func (s *sorter) withdraw(r *batch.Record, event dedup.Event) {
	ids, reason, err := s.reader.AppendID(s.st.ids, r)
	if errors.As(err, &dedup.SchemaError{}) {
		s.stopAt(r, err)
	} else if r.Value != nil && reason == dedup.HasID && err == nil {
		event.Withdrawn = true
		s.st.addEvent(s.definition, event, ids)
	}
}

// wasForwarded reports whether the repaired run cannot have dropped a record, and this one has no id to check it by.
func (s *sorter) wasForwarded(r *batch.Record) bool {
	lacksID := func(reader *identity.Reader) bool {
		_, reason, err := reader.AppendID(s.st.ids, r)
		return err == nil && reason != dedup.HasID
	}
	return r.Value == nil || (s.oldReader != nil && lacksID(s.reader) && lacksID(s.oldReader))
}

func (s *sorter) sortEvent(r *batch.Record, event dedup.Event, sorted *record) error {
	st, repairing := s.st, r.Offset < s.repairUntil
	ids, reason, err := s.reader.AppendID(st.ids, r)
	if err == nil && reason != dedup.HasID && s.config.NoID == NoIDFail && !repairing {
		err = fmt.Errorf("it has no id (%v), and --no-id is fail", reason)
	}
	if err != nil {
		s.stopAt(r, err)
		return nil
	}
	if reason != dedup.HasID && s.config.NoID == NoIDDeadLetter {
		sorted.to, sorted.reason = toDeadLetters, "no_id_"+reason.String()
	}
	if reason != dedup.HasID && repairing {
		ids = appendContentID(ids, r) // it is dropped if the output holds it
	} else if reason != dedup.HasID {
		st.counts.NoID++
		st.counts.NoIDBy[reason]++
		return nil
	}
	// What a repair reads again lies before the delivered tombstones, and must find its own delivered copy there.
	if s.tombstones && r.Key != nil && !repairing {
		if event.Since, err = s.home.Since(r.Key, event.Origin); err != nil {
			return err
		}
	}
	st.addEvent(s.definition, event, ids)
	return nil
}

// appendContentID names a record that has no id by all that a copy keeps of it.
func appendContentID(dst dedup.ID, r *batch.Record) dedup.ID {
	return dedup.AppendID(dst, fmt.Appendf(nil, "\x00kdedup: a record with no id, at %d: %s", r.Time, r.Body))
}
