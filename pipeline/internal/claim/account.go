package claim

import (
	"slices"

	"github.com/kdedup/kdedup/dedup"
)

// Account is what a lane has decided of one partition.
type Account struct {
	// Floor is the worker's committed offset, as far as the lane knows. Nothing below it is asked about in earnest.
	Floor int64 `json:"floor"`
	// Undecided is the first offset that the lane has not decided. It is never below Floor.
	Undecided int64 `json:"undecided"`
	// Drops lists every duplicate in [Floor, Undecided).
	Drops []Drop `json:"drops,omitempty"`
}

// Decider gives verdicts and remembers what it keeps, as a dedup.Store does.
type Decider interface {
	Decide(events []dedup.Event, verdicts []dedup.Verdict) error
}

// Sound reports whether the invariants of the fields hold, and the drops rise.
func (a *Account) Sound() bool {
	return a.Floor >= 0 && a.Floor <= a.Undecided && riseWithin(a.Drops, a.Floor, a.Undecided)
}

// Raise forgets what lies below a committed offset.
func (a *Account) Raise(committed int64) {
	a.Floor = max(a.Floor, committed)
	a.Undecided = max(a.Undecided, a.Floor)
	a.Drops = slices.Delete(a.Drops, 0, dropsBelow(a.Drops, a.Floor)) // which keeps their room for the next
}

// Decide decides the part of a claim that is new, and reports whether the account now covers the claim.
// verdicts is scratch space, as long as the claim's events.
//
// No offset is decided twice. Otherwise a stale claim for a dropped record could be kept after its original had
// expired, and would then hide a later event although it was never delivered itself.
func (a *Account) Decide(c Claim, decider Decider, verdicts []dedup.Verdict) (covered bool, err error) {
	a.Raise(c.Committed)
	if c.From > a.Undecided {
		return false, nil // a claim in between is missing, and deciding past it would leave its events undecided for good
	}
	events := eventsFrom(c.Events, a.Undecided)
	decided := eventsFrom(c.Events[:len(c.Events)-len(events)], a.Floor)
	for i := range decided {
		if decided[i].Withdrawn { // an earlier attempt may have had it kept
			if err := decider.Decide(decided[i:i+1], verdicts); err != nil {
				return false, err
			}
		}
	}
	if err := decider.Decide(events, verdicts); err != nil {
		return false, err
	}
	for i := range events {
		if verdicts[i].Duplicate {
			a.Drops = append(a.Drops, Drop{events[i].Origin.Offset, verdicts[i].Original})
		}
	}
	a.Undecided = max(a.Undecided, c.To)
	return true, nil
}

// Answer answers as much of a claim as the account covers. Its Drops are valid until the account changes.
func (a *Account) Answer(c Claim) (answer Answer, ok bool) {
	answer = Answer{Lane: c.Lane, Partition: c.Partition, From: max(c.From, a.Floor), To: min(c.To, a.Undecided), Withdrew: c.Withdraws}
	if answer.From >= answer.To {
		return Answer{}, false
	}
	answer.Drops = dropsFrom(a.Drops[:dropsBelow(a.Drops, answer.To)], answer.From)
	return answer, true
}

// Since returns what must be merged into a copy that was taken when Undecided was at the given offset.
func (a *Account) Since(undecided int64) Account {
	return Account{Floor: a.Floor, Undecided: a.Undecided, Drops: dropsFrom(a.Drops, undecided)}
}

// Merge brings the account up to a later state of itself, whose drops may come in several overlapping parts.
func (a *Account) Merge(later Account) {
	fresh := later.Drops
	if len(a.Drops) > 0 {
		fresh = dropsFrom(fresh, a.Drops[len(a.Drops)-1].Offset+1)
	}
	a.Drops, a.Undecided = append(a.Drops, fresh...), max(a.Undecided, later.Undecided)
	a.Raise(later.Floor)
}

// Clone returns a copy that shares nothing.
func (a *Account) Clone() *Account {
	return &Account{Floor: a.Floor, Undecided: a.Undecided, Drops: slices.Clone(a.Drops)}
}
