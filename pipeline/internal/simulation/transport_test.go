package simulation

import (
	"slices"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/engine"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
)

// exchange carries one request to a broker, where serve answers it. The request, or its answer, may be lost;
// and the connection may break while the request is still on its way. Either way the engine gets just one event.
func (o *owner) exchange(transit time.Duration, silence engine.Event, serve func(answer func(engine.Event))) {
	const timeout = 10 * time.Second
	c, reply, over := o.chance, o.replier(), false
	conclude := func(delay time.Duration, event engine.Event) {
		c.after(delay, func() {
			if !over {
				over = true
				reply(0, event)
			}
		})
	}
	conclude(timeout, silence)
	if c.strikes(losses, 12) || (transit > 100*ms && c.oneIn(2)) {
		conclude(c.upTo(pick(c, 5*ms, 100*ms)), silence)
	}
	if c.strikes(losses, 40) {
		return
	}
	c.after(transit, func() {
		serve(func(event engine.Event) {
			if !c.strikes(losses, 40) {
				conclude(c.latency(), event)
			}
		})
	})
}

func (o *owner) append(r engine.Append) {
	e := o.engine
	o.exchange(o.chance.latency(), engine.AppendFailed{}, func(answer func(engine.Event)) {
		offset := o.log.append(r.Record)
		o.log.records[offset].stale = !r.Barrier && o.superseded()
		o.chance.reachIf(o.log.records[offset].stale, commitBehindBarrier)
		o.chance.logf("log %d appends %s's record at %d", o.index, o.name, offset)
		answer(engine.Appended{Offset: offset})
		if o.engine == e && o.chance.strikes(pauses, 60) {
			o.chance.reach(acknowledgementReadLate)
			o.pause(plan.Quiet + o.chance.upTo(plan.Quiet))
		}
	})
}

func (o *owner) send(r engine.Send) {
	c, to := o.chance, o.kafka.byTarget[r.Target]
	if !r.Lease.Holds(c.wall()) || c.strikes(losses, 40) {
		c.reachIf(!r.Lease.Holds(c.wall()), leaseRanOut)
		o.step(engine.Sent{Parcel: r.Parcel, Outcome: engine.Unsent})
		return
	}
	c.reachIf(r.Parcel.Borrowed, batchSentAsItCame)
	c.reachIf(o.superseded(), zombieSent)
	r.Parcel.Batch.Sign(r.Producer, r.Sequence)
	b, err := unpack(r.Parcel.Batch, o.kafka.input, to.fate)
	if err != nil {
		panic(breach{altered, err.Error()})
	}
	b.sent, b.horizon, b.definition = c.now, o.witness.horizon, o.rules.Definition
	if slices.ContainsFunc(b.records, func(r copied) bool { return r.awkward }) && c.strikes(refusals, 2) {
		c.after(c.upTo(10*ms), o.kafka.changeSettings)
	}
	if c.strikes(compaction, 5) {
		o.kafka.input.compact()
	}
	transit := c.moment()
	if c.strikes(delays, 6) {
		transit = c.upTo(pick(c, 100*ms, time.Second, plan.Transit, plan.Transit))
	}
	if c.strikes(stragglers, 6) {
		transit = plan.Transit + c.upTo(pick(c, 10*time.Second, 30*time.Second))
	}
	o.exchange(transit, engine.Sent{Parcel: r.Parcel, Outcome: engine.InDoubt}, func(answer func(engine.Event)) {
		to.produce(b, func(e engine.Sent) {
			e.Parcel = r.Parcel
			answer(e)
		})
	})
}
