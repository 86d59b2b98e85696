package dedup

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
)

// JournalReader looks through a journal without building a store. The zero value is ready.
type JournalReader struct {
	generation uint64
	held       map[uint64]Holding
	past       past
}

// Read takes the next entry, and passes its ids and tombstones to visit, which may be nil.
// A tombstone's ID is [AppendID] of its key. Ids point into entry.
// One that outlasts its generation is passed again, out of order, whenever something expires.
func (r *JournalReader) Read(entry []byte, visit func(e Event, tombstone bool)) (err error) {
	switch {
	case len(entry) == 0:
		return errors.New("the journal entry is empty")
	case entry[0] == journalBegin:
		var b beginning
		err = json.Unmarshal(entry[1:], &b)
		r.generation = b.Number
	case entry[0] == journalExpire:
		err = r.expire(entry[1:], visit)
	case entry[0] != journalIDs:
		return fmt.Errorf("the journal entry's kind %#x is unknown", entry[0])
	default:
		if r.held == nil {
			r.held = map[uint64]Holding{}
		}
		h := r.held[r.generation]
		err = eachEvent(entry[1:], func(e Event, tombstone bool) error {
			if h = h.plus(1, e.Time, e.Time); visit != nil {
				visit(e, tombstone)
			}
			return nil
		})
		r.held[r.generation] = h
	}
	return err
}

func (r *JournalReader) expire(text []byte, visit func(e Event, tombstone bool)) error {
	r.past = past{}
	if err := json.Unmarshal(text, &r.past); err != nil {
		return err
	}
	maps.DeleteFunc(r.held, func(generation uint64, _ Holding) bool { return generation < r.past.Oldest })
	return eachEvent(r.past.Strays, func(e Event, tombstone bool) error {
		if visit != nil {
			visit(e, tombstone)
		}
		return nil
	})
}

// Holding is what a store would hold that had replayed the same entries.
func (r *JournalReader) Holding() Holding {
	sum := Holding{Forgotten: r.past.Stamp}.plusStrays(r.past.Strays)
	for _, h := range r.held {
		sum = sum.plus(h.IDs, h.Earliest, h.Latest)
	}
	return sum
}

// Retracted is [Store.Retracted], for the entries so far.
func (r *JournalReader) Retracted(at Origin) bool {
	return r.past.Retracted.past(at) != at.Offset
}
