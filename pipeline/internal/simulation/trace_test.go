package simulation

import "github.com/kdedup/kdedup/pipeline/internal/engine"

func (o *owner) traceEvent(event engine.Event) {
	c := o.chance
	if c.trace == nil {
		return
	}
	switch e := event.(type) {
	case engine.Tick, engine.Clocked, engine.Commit, engine.Packed:
	case engine.Replayed:
		c.logf("%s <- Replayed %+v", o.name, e.Lane.Stats())
	case engine.GapRead:
		c.logf("%s <- GapRead of %d records", o.name, len(e.Records))
	case engine.Decoded:
		c.logf("%s <- Decoded source %d attempt %d %v fault %v", o.name, e.Source, e.Attempt, e.Stretch.Span, e.Stretch.Fault)
	case engine.Claimed:
		c.logf("%s <- Claimed %+v first %v delivered %d freed %v", o.name, e.Question, e.First, e.Delivered, e.Freed)
	case engine.Sent:
		c.logf("%s <- Sent source %d outcome %d offset %d %v", o.name, e.Parcel.Source, e.Outcome, e.Offset, e.Cause)
	default:
		c.logf("%s <- %T %+v", o.name, e, e)
	}
}

func (o *owner) traceRequest(request engine.Request) {
	c := o.chance
	if c.trace == nil {
		return
	}
	switch r := request.(type) {
	case engine.Release, engine.Pack, engine.Ask, engine.Waiting:
	case engine.Append:
		c.logf("%s -> Append %d bytes", o.name, len(r.Record))
	case engine.Send:
		c.logf("%s -> Send source %d to %v %+v sequence %d", o.name, r.Parcel.Source, r.Target, r.Producer, r.Sequence)
	case engine.Committed:
		if !r.Logged.Empty() {
			c.logf("%s -> Committed %v %v", o.name, r.Logged, r.Positions)
		}
	default:
		c.logf("%s -> %T %+v", o.name, r, r)
	}
}
