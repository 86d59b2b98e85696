package simulation

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/claim"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/engine"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// owner is a process that runs one lane. It carries out its engine's requests, as a member does.
type owner struct {
	chance  *chance
	kafka   *kafka
	group   *members
	witness *witness

	name  string
	index int32
	rules decode.Rules
	log   *laneLog
	disk  string
	lane  *lane.Lane
	// limits is what it last heard of the destinations' settings.
	limits spec.Limits

	engine    *engine.Engine // nil once the process has ended
	readers   map[int32]*reader
	barrier   int64 // the offset of the engine's own, or -1
	ready     bool
	commitDue bool
	draining  bool

	pausedUntil time.Duration
	// evicted says that the group has given the lane to another. The owner learns that only if it asks.
	evicted bool
	// cutOff says that it misses most claims, and all that free an id, so that its accounts grow stale.
	cutOff bool
}

func (o *owner) alive() bool { return o.engine != nil }

// superseded reports whether a newer owner has taken the lane's log.
func (o *owner) superseded() bool { return o.log != o.kafka.logs[o.index] || o.log.barrier > o.barrier }

// outdated reports whether the group has a later incarnation.
func (o *owner) outdated() bool { return o.rules.Definition != o.group.definition }

// begin starts an engine.
func (o *owner) begin(legacy *engine.Legacy) {
	var requests []engine.Request
	o.barrier = -1
	o.limits, o.readers, o.ready, o.commitDue = o.currentLimits(), map[int32]*reader{}, false, false
	o.engine, requests = engine.New(engine.Config{
		Job: o.rules.Job, Definition: o.rules.Definition, Lane: o.index,
		Partitions: o.kafka.partitions(), Limits: o.limits, Lettered: o.kafka.lettered(o.rules.Definition), Legacy: legacy,
	})
	o.serveAll(requests)
	o.tick()
}

func (o *owner) currentLimits() spec.Limits {
	limits := o.kafka.settings
	if o.rules.Job.Duplicates == "" {
		limits[spec.Drop] = spec.Destination{}
	}
	if o.rules.Job.DeadLetter == "" {
		limits[spec.DeadLetter] = spec.Destination{}
	}
	return limits
}

// later calls do after a delay and any pause, unless the engine has ended by then.
func (o *owner) later(delay time.Duration, do func()) { o.laterFor(o.engine, delay, do) }

func (o *owner) laterFor(e *engine.Engine, delay time.Duration, do func()) {
	c := o.chance
	c.after(delay, func() {
		switch {
		case e == nil || o.engine != e:
		case c.now < o.pausedUntil:
			o.laterFor(e, o.pausedUntil-c.now+c.moment(), do)
		default:
			do()
		}
	})
}

// replier returns a function that hands the present engine an event, after a delay.
func (o *owner) replier() func(time.Duration, engine.Event) {
	e := o.engine
	return func(delay time.Duration, event engine.Event) { o.laterFor(e, delay, func() { o.step(event) }) }
}

func (o *owner) tick() {
	c := o.chance
	o.later(300*ms+c.upTo(400*ms), func() {
		o.tick()
		if o.lane != nil && c.oneIn(20) {
			check(o.lane.Checkpoint())
		}
		if o.ready && c.weather[trims] && c.oneIn(4) && o.lane.Stats().Needed > o.log.start {
			o.log.start = o.lane.Stats().Needed
			c.logf("%s trims the log to %d", o.name, o.log.start)
		}
		if limits := o.currentLimits(); limits != o.limits && c.oneIn(30) {
			o.limits = limits
			o.step(engine.Limited{Limits: limits})
		} else {
			o.step(engine.Tick{})
		}
	})
}

func (o *owner) step(event engine.Event) {
	o.traceEvent(event)
	if appended, ok := event.(engine.Appended); ok && o.barrier < 0 {
		o.barrier = appended.Offset
	}
	requests, err := o.engine.Step(o.chance.wall(), event)
	if err != nil {
		o.fail(err)
		return
	}
	o.serveAll(requests)
	if o.alive() && o.engine.Dirty() && !o.commitDue {
		o.commitDue = true
		o.later(2*o.chance.moment(), func() {
			o.commitDue = false
			o.step(engine.Commit{})
		})
	}
}

func (o *owner) fail(err error) {
	o.chance.logf("%s: %v", o.name, err)
	lost := errors.Is(err, lane.ErrLost) || errors.Is(err, plan.ErrOvertaken)
	rebuilt := errors.Is(err, engine.ErrRebuilding) || errors.Is(err, engine.ErrIncomplete) || errors.Is(err, lane.ErrOtherIncarnation)
	switch {
	case rebuilt && (o.outdated() || o.group.rebuilding):
		o.chance.reach(ownerMetRebuild)
		o.end()
	case errors.Is(err, engine.ErrIncomplete) && o.log.cut:
		o.chance.reach(cutLogRefused)
		o.log.refused = true
		o.end()
	case !lost:
		check(fmt.Errorf("%s: %w", o.name, err))
	case !o.superseded():
		o.witness.accuse(falseAlarm, "%s is the lane's last owner, and is told: %v", o.name, err)
		o.end()
	case o.evicted && !o.draining && !o.outdated() && !o.group.halted && o.chance.strikes(rivals, 3):
		o.group.reinstate(o)
	case o.evicted || o.draining:
		o.chance.reach(zombieShutOut)
		o.end()
	default:
		o.chance.reach(laneTakenBack)
		o.beginAgain()
	}
}

// beginAgain gives up the engine with its requests, and starts another in the same process, as a rebalance does.
func (o *owner) beginAgain() {
	o.chance.logf("%s begins again", o.name)
	legacy := o.engine.Legacy(o.chance.wall())
	if o.lane != nil {
		o.lane.Rollback()
	}
	o.begin(legacy)
}

func (o *owner) rebalance() {
	if !o.draining {
		o.chance.reachIf(o.ready && !o.superseded(), laneKeptThroughRebalance)
		o.beginAgain()
	}
}

// end ends the process, which leaves its disk behind.
func (o *owner) end() {
	if !o.alive() {
		return
	}
	o.chance.logf("%s ends", o.name)
	o.engine = nil
	if o.lane != nil {
		check(o.lane.Close())
	}
	o.group.bury(o)
}

func (o *owner) drain() {
	if !o.draining {
		o.draining = true
		o.replier()(0, engine.Drain{})
	}
}

// tempt deals the faults of a process. They strike at its requests, since that is where they do harm.
func (o *owner) tempt(oneIn int) {
	c, e := o.chance, o.engine
	switch soon := c.upTo(12 * ms); {
	case c.strikes(crashes, oneIn):
		o.laterFor(e, soon, o.end)
	case c.strikes(pauses, oneIn):
		o.laterFor(e, soon, func() { o.pause(c.upTo(pick(c, time.Second, 10*time.Second, 40*time.Second))) })
	case c.strikes(rivals, oneIn):
		o.laterFor(e, soon, func() { o.group.replace(o) })
	case c.strikes(restarts, oneIn):
		o.laterFor(e, soon, o.drain)
	case c.strikes(rebalances, oneIn):
		o.laterFor(e, soon, o.rebalance)
	}
}

func (o *owner) pause(period time.Duration) {
	c := o.chance
	c.logf("%s pauses for %v", o.name, period)
	o.pausedUntil = c.now + period
	if timeout := c.upTo(6 * time.Second); timeout < period {
		c.after(timeout, func() { o.group.replace(o) })
	}
}

func (o *owner) serveAll(requests []engine.Request) {
	for _, request := range requests {
		o.traceRequest(request)
		o.serve(request)
	}
}

func (o *owner) serve(request engine.Request) {
	c, reply, d := o.chance, o.replier(), o.rules.Definition
	switch r := request.(type) {
	case engine.Replay:
		o.later(c.latency(), func() { o.replay(r.Until) })
	case engine.Fence:
		o.ifInGroup(func() {
			o.kafka.oldMember.fence()
			reply(c.latency(), engine.Fenced{})
		})
	case engine.Append:
		o.tempt(50)
		if r.Barrier {
			o.ifInGroup(func() { o.later(c.moment(), func() { o.append(r) }) })
		} else {
			o.append(r)
		}
	case engine.ReadGap:
		o.later(c.latency(), func() { o.readGap(r.Span) })
	case engine.Ready:
		o.ready = true
		o.commitOffsets(r.Positions)
	case engine.Read:
		o.read(r)
	case engine.Release:
		o.release(r)
	case engine.Ask:
		o.tempt(150)
		if c.strikes(truncation, 25) { // while the records are claimed, and perhaps not planned
			c.after(c.upTo(30*ms), func() { o.group.truncate(r.Source) })
			o.tempt(1)
		}
		o.group.post(r.Lane, r.Encode(d.Incarnation))
	case engine.Tell:
		c.reachIf(r.Contradicted, claimContradicted)
		o.group.post(d.Home(r.Source), r.Encode(d.Incarnation))
	case engine.Open:
		c.after(c.latency(), func() {
			opened := engine.Opened{Open: r, End: o.kafka.byTarget[r.Target].highWatermark()}
			if r.NewStream {
				opened.Producer = o.kafka.newProducer()
			}
			reply(c.latency(), opened)
		})
	case engine.Pack:
		o.later(c.latency(), func() {
			load := r.Parcel.Load
			load.Limit = wideLimit // the brokers measure a batch without compression, so trying harder would only cost time
			r.Parcel.Batch = load.Batch()
			o.step(engine.Packed(r))
		})
	case engine.Send:
		o.tempt(10)
		if c.strikes(truncation, 15) {
			c.after(c.upTo(30*ms), func() { o.group.truncate(r.Parcel.Source) })
			o.tempt(2)
		}
		o.later(c.latency(), func() { o.send(r) })
	case engine.Look:
		o.tempt(30)
		c.after(c.latency(), func() {
			o.kafka.byTarget[r.Target].look(r.From, func(sight spec.Sight) {
				reply(c.latency(), engine.Looked{Source: r.Source, Target: r.Target, Sight: sight})
			})
		})
	case engine.Committed:
		c.reachIf(r.Logged.To > r.Logged.From+1 && c.weather[longCommits], commitInParts)
		c.reachIf(r.Holding.Forgotten > 0, idsExpired)
		o.witness.counts.Add(&r.Counts)
		o.commitOffsets(r.Positions)
	case engine.Notice:
		o.witness.hear(r.Text, r.Attrs, o.superseded())
		if other := pick(c, o.group.owners...); c.strikes(rivals, 1) { // most notices are of amendments
			c.after(0, func() { o.group.replace(other) })
		}
	case engine.Stop:
		o.group.operator.obey(r.Fault, o.superseded())
		o.drain()
	case engine.Drained:
		o.later(0, func() {
			if o.ready {
				check(o.lane.Checkpoint())
				c.reach(stoppedCleanly)
			}
			o.end()
		})
	case engine.Waiting:
		if c.weather.faultless() && r.For > 3*time.Second { // a claim is lost if its lane is not ready yet
			o.witness.accuse(falseAlarm, "%s has waited %v for lane %d", o.name, r.For, r.Lane)
		}
	default:
		check(fmt.Errorf("the model does not know the request %T", r))
	}
}

func (o *owner) ifInGroup(do func()) {
	o.later(o.chance.latency(), func() {
		if o.evicted {
			o.end()
		} else {
			do()
		}
	})
}

func (o *owner) commitOffsets(positions map[int32]spec.Position) {
	c := o.chance
	o.later(c.upTo(100*ms), func() {
		for source := o.index; !o.evicted && source < o.kafka.partitions(); source += o.rules.Definition.Lanes {
			o.kafka.offsets[source] = positions[source].InKafka()
		}
	})
}

func (o *owner) replay(until int64) {
	c := o.chance
	if o.log.stable() < until {
		o.later(100*ms, func() { o.replay(until) })
		return
	}
	if until == engine.Stable || c.oneIn(2) {
		until = o.log.stable()
	}
	if o.lane == nil {
		o.open()
		c.reachIf(o.lane.Stats().Offset > 0, checkpointUsed)
	}
	if at := o.lane.Stats().Offset; at > 0 && (at < o.log.start || at > o.log.end()) {
		c.reach(diskTooOld)
		check(errors.Join(o.lane.Close(), os.RemoveAll(o.disk)))
		o.open()
	}
	c.reachIf(o.lane.Stats().Offset == 0 && o.log.start > 0, trimmedLogReplayed)
	if err := o.log.replay(o.lane, max(until, o.log.start)); err != nil {
		o.fail(err)
		return
	}
	if c.oneIn(8) {
		check(o.lane.Checkpoint())
	}
	o.step(engine.Replayed{Lane: o.lane, LogStart: o.log.start})
}

func (o *owner) open() {
	var err error
	o.lane, err = lane.Open(o.disk, o.index, *o.rules.Definition, o.group.buffer)
	if errors.Is(err, lane.ErrStale) {
		check(os.RemoveAll(o.disk))
		o.lane, err = lane.Open(o.disk, o.index, *o.rules.Definition, o.group.buffer)
	}
	check(err)
}

func (o *owner) readGap(span spec.Span) {
	records, err := o.log.Read(span)
	if err != nil {
		o.fail(err)
		return
	}
	o.chance.reach(gapRead)
	o.step(engine.GapRead{Records: records})
}

// receive takes a record of the inbox.
func (o *owner) receive(value []byte) {
	message, err := claim.Parse(value, nil)
	check(err)
	switch {
	case !o.ready || message.Incarnation != o.rules.Definition.Incarnation:
	case message.Claim != nil && o.cutOff && (len(message.Claim.Freed) > 0 || o.chance.oneIn(2)):
	case message.Claim != nil:
		o.step(engine.Claimed{Claim: *message.Claim})
	default:
		o.step(engine.Answered{Answer: *message.Answer})
	}
}
