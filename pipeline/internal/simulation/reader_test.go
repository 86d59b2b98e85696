package simulation

import (
	"context"
	"slices"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/engine"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// reader fetches and decodes one source for an owner.
type reader struct {
	request engine.Read
	decoder *decode.Decoder // nil once the attempt has met a fault
	next    int64
	leader  spec.Leader // of the batch before next
	// room is how many more stretches the engine may hold. A reading that gets none back stalls, as a member's does.
	room int
	busy bool
	// pace is the longest that a fetch takes.
	pace time.Duration
}

func (o *owner) read(request engine.Read) {
	r := o.readers[request.Number]
	if r == nil {
		r = &reader{room: pick(o.chance, 2, 5, 20)}
		o.readers[request.Number] = r
	}
	r.request, r.next, r.leader, r.pace = request, request.From.Next, request.From.Leader, 5*ms
	if o.chance.strikes(delays, 3) {
		r.pace = 300 * ms
	}
	r.decoder = decode.NewDecoder(context.Background(), o.rules, request.Source)
	o.fetch(request.Number)
}

func (o *owner) fetch(source int32) {
	c, r := o.chance, o.readers[source]
	if r == nil || r.busy {
		return
	}
	r.busy = true
	o.later(c.upTo(r.pace), func() {
		history := &o.kafka.input.histories[source]
		mark := spec.Position{Next: r.next, Leader: r.leader}
		if r.next == history.end && r.next < r.request.Boundary.Next { // a member checks the plan's end only now and then
			mark = r.request.Boundary
		}
		if end := history.endOf(mark.Leader); end < mark.Next && r.decoder != nil {
			r.busy, r.decoder = false, nil
			o.step(engine.Truncated{Source: source, Attempt: r.request.Attempt, At: end})
			return
		}
		leader := history.leaderAt(r.next)
		span := spec.Span{From: r.next, To: min(r.next+1+c.Int64N(8), history.endOf(leader))}
		if span.From < r.request.Boundary.Next {
			span.To = min(span.To, r.request.Boundary.Next)
		}
		if span.Empty() || r.room == 0 || r.decoder == nil {
			r.busy = false
			return
		}
		st := r.decoder.Unpack(span, o.kafka.input.fetch(source, span))
		r.decoder.Sort(st, &o.limits, c.wall().UnixMilli())
		st.Times = multiplied(st.Times)
		st.Leader, r.leader = leader, leader
		r.next, r.room = st.To, r.room-1
		if st.Fault != nil {
			r.decoder = nil
		}
		c.reachIf(span.From < r.request.Boundary.Next, planResumed)
		decoded := engine.Decoded{Source: source, Attempt: r.request.Attempt, Stretch: st}
		o.later(c.latency(), func() {
			r.busy = false
			o.fetch(source)
			o.step(decoded)
		})
	})
}

// multiplied lets each record stand for many, since a history is far too short to move a clock otherwise.
func multiplied(times []int64) (votes []int64) {
	const weight = 60
	for _, time := range times {
		votes = append(votes, slices.Repeat([]int64{time}, weight)...)
	}
	return votes
}

// release spoils a stretch that is said to be unused, so that any later use shows.
func (o *owner) release(r engine.Release) {
	o.readers[r.Source].room++
	o.fetch(r.Source)
	if !r.Unused {
		return
	}
	for _, record := range r.Stretch.Records {
		clear(record.Body)
	}
	for _, intact := range r.Stretch.Intact {
		clear(intact.Batch)
	}
	r.Stretch.Recycle()
}
