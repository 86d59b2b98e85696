package dedup

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/kdedup/kdedup/dedup/internal/exact"
)

// Replay applies and commits one journal entry. The store must have no uncommitted work.
// An empty store may start at any [Change.Begin]; [Store.Whole] then tells whether that was early enough.
func (s *Store) Replay(entry []byte) (err error) {
	next := s.past
	switch {
	case len(entry) == 0:
		err = errors.New("it is empty")
	case entry[0] == journalIDs:
		err = s.replayIDs(entry[1:])
	case entry[0] == journalBegin:
		err = s.replayBegin(entry[1:])
	case entry[0] == journalExpire:
		next = past{}
		if err = json.Unmarshal(entry[1:], &next); err == nil && next.Oldest > s.newest().Number {
			err = fmt.Errorf("it expires generation %d, which is not sealed", next.Oldest-1)
		}
		next.Stamp = s.retime(next.Stamp)
	default:
		err = fmt.Errorf("its kind %#x is unknown", entry[0])
	}
	if err != nil {
		return fmt.Errorf("bad journal entry: %w", err)
	}
	return s.commit(s.now(), next)
}

func (s *Store) replayIDs(src []byte) error {
	var coder exact.Coder
	var entries [batchSize]exact.Entry
	g := s.newest()
	for len(src) > 0 {
		count := 0
		for ; count < batchSize && len(src) > 0; count++ {
			var err error
			if src, err = coder.Next(src, &entries[count]); err != nil {
				return err
			}
			if len(entries[count].ID) > MaxIDLen {
				return exact.ErrMalformed
			}
			entries[count].Time = s.retime(entries[count].Time)
			s.batch.hashes[count] = s.filterHash(&entries[count])
		}
		s.warm(count)
		for i := range count {
			g.add(s.batch.hashes[i], s.indexKey(&entries[i]), &entries[i])
		}
	}
	return nil
}

func (s *Store) replayBegin(text []byte) error {
	var b beginning
	if err := json.Unmarshal(text, &b); err != nil {
		return err
	}
	b.Opened, b.PreviousStamp = s.retime(b.Opened), s.retime(b.PreviousStamp)
	previous := s.newest()
	wasEmpty := previous.Number == 0 && previous.count() == 0
	if b.Capacity < 1 || b.Capacity > maxCapacity || b.Number == 0 || (!wasEmpty && b.Number != previous.Number+1) {
		return fmt.Errorf("generation %d of size %d cannot follow generation %d", b.Number, b.Capacity, previous.Number)
	}
	if err := s.begin(b); err != nil {
		return err
	}
	if wasEmpty {
		previous.close(s.dir)
		s.generations, s.first, s.remembered = s.generations[1:], b.Number, b.Total
	}
	return nil
}

// Whole reports whether the store holds every generation that has not expired.
// It is false when a replay has begun too late in the journal, or has not yet reached the entry that says otherwise.
func (s *Store) Whole() bool { return s.first <= s.past.Oldest }
