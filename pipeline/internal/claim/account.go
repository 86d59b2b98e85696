package claim

import (
	"slices"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// Account is what a lane has decided of one source.
type Account struct {
	// Floor is how far the source is delivered, as far as the lane knows. Nothing below it is asked about in earnest.
	Floor int64 `json:"floor"`
	// Undecided is the first offset that the lane has not decided. It is never below Floor.
	Undecided int64 `json:"undecided"`
	// Drops lists every duplicate in [Floor, Undecided).
	Drops []Drop `json:"drops,omitempty"`
	// Passed holds the offsets there that were freed before they were decided, and so need no retraction.
	Passed spec.Spans `json:"passed,omitempty"`
	// Reigns lists, in order, the leaders that the decided records from Floor on were written under, or else the last.
	Reigns []Reign `json:"reigns,omitempty"`

	// attempt is the latest that was heard from, and heard where its next claim begins. They are not stored.
	attempt, heard int64
}

// Store is the part of a [dedup.Store] that gives verdicts and takes them back.
type Store interface {
	Decide(events []dedup.Event, verdicts []dedup.Verdict) error
	Reconsider(event dedup.Event) (dedup.Verdict, error)
	Retract(partition int32, from, to int64)
	Retracted(at dedup.Origin) bool
	RetractedAll(partition int32, from, to int64) bool
}

// Sound reports whether the invariants of the fields hold, and the drops rise.
func (a *Account) Sound() bool {
	return a.Floor >= 0 && a.Floor <= a.Undecided && riseWithin(a.Drops, a.Floor, a.Undecided)
}

// Raise forgets what lies below a delivered offset.
func (a *Account) Raise(delivered int64) {
	a.Floor = max(a.Floor, delivered)
	a.Undecided = max(a.Undecided, a.Floor)
	a.Drops, a.Passed = dropsFrom(a.Drops, a.Floor), a.Passed.From(a.Floor)
	for len(a.Reigns) > 1 && a.Reigns[1].Since <= a.Floor {
		a.Reigns = a.Reigns[1:]
	}
}

// Admits reports whether a claim may be decided. An attempt's claims are taken in order only: deciding past a missing
// one would leave its events undecided for good, and its freed ids in use.
func (a *Account) Admits(c Claim) bool {
	inOrder := c.First || (c.Attempt == a.attempt && c.From <= a.heard)
	stale := c.Attempt < a.attempt || c.To <= a.Floor || (len(c.Events) > 0 && c.Events[0].Origin.Offset < a.Floor)
	return inOrder && !stale
}

// Decision is what a claim has done to an account.
type Decision struct {
	// Drops are the claim's.
	Drops []Drop
	// Changed is the offset below which the account's drops are as they were.
	Changed int64
	// Retracted holds the freed offsets that had been decided before, so that they may have caused drops in other sources.
	Retracted spec.Spans
	// Revived says that a drop is now kept, in place of its original. Later copies were judged by that one's time.
	Revived bool
}

// Decide decides the part of an admitted claim that is new. verdicts is scratch space, as long as the claim's events.
//
// No offset is decided twice. Otherwise a stale claim for a dropped record could be kept after its original had
// expired, and would then hide a later event although it was never delivered itself.
func (a *Account) Decide(c Claim, store Store, verdicts []dedup.Verdict) (d Decision, err error) {
	if c.Attempt > a.attempt {
		a.attempt, a.heard = c.Attempt, 0
	}
	a.heard = max(a.heard, c.To)
	d.Changed = a.Undecided
	if misread := a.misread(c); !misread.Empty() {
		store.Retract(c.Source, misread.From, misread.To)
		d.Retracted = spec.Spans{misread}
	}
	a.noteReign(c)
	a.Raise(c.Delivered)

	d.Retracted = append(d.Retracted, a.free(c, store)...)
	decided, _ := findEvent(c.Events, a.Undecided)
	if decided > 0 {
		if err := a.judgeAgain(c, store, &d); err != nil {
			return d, err
		}
	}
	events := c.Events[decided:]
	if err := store.Decide(events, verdicts); err != nil {
		return d, err
	}
	for i := range events {
		if verdicts[i].Duplicate {
			a.Drops = append(a.Drops, Drop{events[i].Origin.Offset, verdicts[i].Original})
		}
	}
	a.Undecided = max(a.Undecided, c.To)
	d.Drops = slices.Clone(dropsFrom(a.Drops[:dropsBelow(a.Drops, c.To)], c.From))
	return d, nil
}

// free retracts the claim's freed offsets that have been decided, and returns those.
func (a *Account) free(c Claim, store Store) (retracted spec.Spans) {
	for _, freed := range c.Freed.Within(spec.Span{From: a.Floor, To: a.Undecided}) {
		for _, span := range a.Passed.Lacks(freed) {
			if !store.RetractedAll(c.Source, span.From, span.To) {
				store.Retract(c.Source, span.From, span.To)
				retracted = retracted.Add(span)
			}
		}
	}
	a.Passed = append(a.Passed, c.Freed.Within(spec.Span{From: a.Undecided, To: c.To})...)
	return retracted
}

// judgeAgain decides the claim's drops whose originals its own source has freed. No plan holds such a drop, since
// a source frees only what is not planned. A drop of another source may be delivered already, and so stands.
func (a *Account) judgeAgain(c Claim, store Store, d *Decision) error {
	first, end := dropsBelow(a.Drops, c.From), dropsBelow(a.Drops, c.To)
	standing := a.Drops[first:first]
	for _, drop := range a.Drops[first:end] {
		at, claimed := findEvent(c.Events, drop.Offset)
		if claimed && drop.Original.Partition == c.Source && store.Retracted(drop.Original) {
			verdict, err := store.Reconsider(c.Events[at])
			if err != nil {
				return err
			}
			d.Changed = min(d.Changed, drop.Offset)
			if !verdict.Duplicate {
				d.Revived = true
				continue
			}
			drop.Original = verdict.Original
		}
		standing = append(standing, drop)
	}
	a.Drops = slices.Delete(a.Drops, first+len(standing), end)
	return nil
}

// DropsFrom returns the drops at or above an offset.
func (a *Account) DropsFrom(offset int64) []Drop { return dropsFrom(a.Drops, offset) }

// Update brings the account up to a later state of itself, of which only the drops from an offset on are given.
func (a *Account) Update(later Account, from int64) {
	a.Drops = append(a.Drops[:dropsBelow(a.Drops, from)], later.Drops...)
	a.Undecided = max(a.Undecided, later.Undecided)
	a.Raise(later.Floor)
}

// Clone returns a copy that shares nothing.
func (a *Account) Clone() *Account {
	return &Account{
		Floor: a.Floor, Undecided: a.Undecided,
		Drops: slices.Clone(a.Drops), Passed: slices.Clone(a.Passed), Reigns: slices.Clone(a.Reigns),
	}
}
