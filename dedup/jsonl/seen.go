package jsonl

import (
	"slices"

	"github.com/kdedup/kdedup/dedup"
)

// Seen is a set of ids. [Exact] and [dedup.Approximate] are the two kinds.
type Seen interface {
	// TestAndAdd remembers the ids in order, and sets seen[i] if ids[i] has come before.
	// It must not keep the slices.
	TestAndAdd(ids []dedup.ID, seen []bool) error
}

// Exact keeps the ids in a new, empty store that was opened with [dedup.Forever].
func Exact(store *dedup.Store) Seen { return &exact{store: store} }

type exact struct {
	store           *dedup.Store
	events          []dedup.Event
	verdicts        []dedup.Verdict
	next, committed int64 // counts of ids; each id needs an origin of its own
}

func (e *exact) TestAndAdd(ids []dedup.ID, seen []bool) error {
	e.events = e.events[:0]
	for _, id := range ids {
		e.events = append(e.events, dedup.Event{ID: id, Origin: dedup.Origin{Offset: e.next}})
		e.next++
	}
	e.verdicts = slices.Grow(e.verdicts[:0], len(ids))[:len(ids)]
	if err := e.store.Decide(e.events, e.verdicts); err != nil {
		return err
	}
	for i := range e.verdicts {
		seen[i] = e.verdicts[i].Duplicate
	}
	if e.next-e.committed < maxBatch {
		return nil
	}
	e.committed = e.next
	return e.store.Commit()
}
