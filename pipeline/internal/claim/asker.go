package claim

import (
	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/overuse"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// Asker is one attempt's side of a source's dealings with one lane.
type Asker struct {
	next       Question // its From is where the next claim begins
	open       []Claim  // in order
	drops      []Drop
	lateBefore int64
	// contradicted says that the first open claim will never be decided.
	contradicted bool
}

// NewAsker begins at the end of the source's plan.
func NewAsker(lane, source int32, attempt, planned int64) *Asker {
	return &Asker{next: Question{Lane: lane, Source: source, Attempt: attempt, Span: spec.Span{From: planned}}}
}

// Request is what a source needs of one lane for one stretch.
type Request struct {
	// Events and Payloads must stay unchanged until they are answered.
	Events   []dedup.Event
	Payloads overuse.Payloads
	Freed    spec.Spans
	Reign
	// To is the stretch's end, and NewLeader says that a leader's records begin with it.
	To        int64
	NewLeader bool
}

// Needed reports whether the lane must be asked. Otherwise the next claim spans the stretch.
// Every lane hears of a new leader, since any may have decided records that the leader lacks.
func (r *Request) Needed() bool { return len(r.Events) > 0 || len(r.Freed) > 0 || r.NewLeader }

// Ask returns the claims for the source's next stretch.
func (a *Asker) Ask(r Request, delivered int64) []Claim {
	before, events, to := len(a.open), r.Events, r.To
	for more := r.Needed(); more; more = len(events) > 0 {
		count := min(len(events), MaxEvents)
		c := Claim{Question: a.next, Events: events[:count], Payloads: r.Payloads, Reign: r.Reign}
		c.To, events = to, events[count:]
		if len(events) > 0 {
			c.To = events[0].Origin.Offset
		}
		c.Freed = r.Freed.Within(c.Span)
		a.open, a.next.From = append(a.open, c), c.To
	}
	return a.Open(delivered)[before:]
}

// Open returns the claims that are not answered yet, to send again after a silence.
func (a *Asker) Open(delivered int64) []Claim {
	for i := range a.open {
		a.open[i].First, a.open[i].Delivered = i == 0, delivered
	}
	return a.open
}

// Hear takes an answer, and reports whether it was the one awaited.
func (a *Asker) Hear(answer Answer) bool {
	if len(a.open) == 0 || answer.Question != a.open[0].Question {
		return false
	}
	if answer.Contradicted {
		a.contradicted = true
		return true
	}
	a.open[0] = Claim{}
	a.open, a.drops = a.open[1:], append(a.drops, answer.Drops...)
	a.lateBefore = max(a.lateBefore, answer.LateBefore)
	return true
}

// Knows reports whether every claim that has anything below an offset is answered.
func (a *Asker) Knows(to int64) bool {
	if len(a.open) == 0 {
		return true
	}
	c := &a.open[0]
	if len(c.Events) == 0 && len(c.Freed) == 0 { // it only tells of a new leader
		return c.Since >= to
	}
	return (len(c.Events) == 0 || c.Events[0].Origin.Offset >= to) && (len(c.Freed) == 0 || c.Freed[0].From >= to)
}

// Contradicted reports whether the lane has refused to decide a claim that has anything below an offset.
func (a *Asker) Contradicted(to int64) bool { return a.contradicted && !a.Knows(to) }

// Take hands over the drops below an offset that the asker Knows.
func (a *Asker) Take(to int64) (drops []Drop, lateBefore int64) {
	count := dropsBelow(a.drops, to)
	drops, a.drops = a.drops[:count:count], a.drops[count:]
	return drops, a.lateBefore
}
