package claim

import (
	"slices"

	"github.com/kdedup/kdedup/dedup"
)

// Asker is a worker's side of its dealings with one lane.
type Asker struct {
	lane, partition int32
	committed       int64
	asked           int64   // where the next claim begins
	answered        int64   // every verdict from committed up to here is known
	open            []Claim // those that end above answered, or whose withdrawals are not confirmed, in order
	drops           []Drop
	lateBefore      int64
}

// NewAsker begins at the partition's committed offset.
func NewAsker(lane, partition int32, committed int64) *Asker {
	return &Asker{lane: lane, partition: partition, committed: committed, asked: committed, answered: committed}
}

// Commit notes that the worker's position is now committed, so that the lane can forget what lies below.
func (a *Asker) Commit(offset int64) {
	a.committed = max(a.committed, offset)
	a.answered = max(a.answered, a.committed)
}

// Ask returns the claims for the lane's next events, which lie below to. The events must stay unchanged until they
// are answered. A stretch with no events for the lane needs no claim: the next one spans it.
func (a *Asker) Ask(events []dedup.Event, to int64) []Claim {
	before := len(a.open)
	for len(events) > 0 {
		count := min(len(events), MaxEvents)
		c := Claim{Lane: a.lane, Partition: a.partition, From: a.asked, To: to, Events: events[:count], Withdraws: withdraws(events[:count])}
		if events = events[count:]; len(events) > 0 {
			c.To = events[0].Origin.Offset
		}
		if a.asked = c.To; c.To > a.answered || c.Withdraws { // an answer to an earlier worker may have covered it
			a.open = append(a.open, c)
		}
	}
	return a.stamp(a.open[before:])
}

// Open returns the claims that are not answered yet, to send again after a silence.
func (a *Asker) Open() []Claim { return a.stamp(a.open) }

func (a *Asker) stamp(claims []Claim) []Claim {
	for i := range claims {
		claims[i].Committed = a.committed
	}
	return claims
}

// Hear takes an answer, and reports whether it told anything new.
func (a *Asker) Hear(answer Answer) bool {
	if answer.From > a.answered {
		return false
	}
	open, answered := len(a.open), a.answered
	a.drops = append(a.drops, dropsFrom(answer.Drops, a.answered)...)
	a.answered, a.lateBefore = max(a.answered, answer.To), max(a.lateBefore, answer.LateBefore)
	a.open = slices.DeleteFunc(a.open, func(c Claim) bool {
		return c.To <= a.answered && (!c.Withdraws || (answer.Withdrew && answer.To == c.To))
	})
	return len(a.open) < open || a.answered > answered
}

// Knows reports whether every verdict below an offset is in.
func (a *Asker) Knows(to int64) bool {
	return len(a.open) == 0 || a.open[0].Events[0].Origin.Offset >= to
}

// Take hands over the drops below an offset that the asker Knows.
func (a *Asker) Take(to int64) (drops []Drop, lateBefore int64) {
	count := dropsBelow(a.drops, to)
	drops, a.drops = a.drops[:count:count], a.drops[count:]
	return drops, a.lateBefore
}
