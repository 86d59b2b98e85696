package engine

import (
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// sent takes what became of a stream's batch. After anything but success, only a look can tell what has arrived:
// even a refusal may be of a repeat.
func (d *delivery) sent(e Sent) {
	p, s := e.Parcel, e.Parcel.stream
	planned, issued := &d.plan.Streams[s.index], s.sent
	s.sent = time.Time{}
	if s.resize(p, d.step.now.Sub(issued), e.Outcome == Written) && e.Outcome != Written {
		d.reload(s)
	}
	switch {
	case e.Outcome == Written: // below the noted offset, it repeats a batch that was deleted before a look
		d.watch(s, 0, max(e.Offset-planned.Offset, 0))
		s.parcels[0] = nil
		s.parcels, s.suspects = s.parcels[1:], max(s.suspects-p.count, 0)
		d.note(s, plan.Note{Stream: s.index, Count: p.count, Offset: max(e.Offset+p.count, planned.Offset), LastTime: p.newest})
		return
	case e.Outcome == Unsent:
		return
	case e.Outcome == InDoubt:
		d.doubt(issued, d.step.now)
	case e.Outcome == Rejected && p.count > 1:
		s.suspects = p.count
		d.reload(s)
	case e.Outcome == Rejected:
		at := spec.SkipOf(d.plan.source, spec.Span{From: p.last, To: p.last + 1})
		reason := fmt.Sprintf("topic %q refuses the record %v: %v", planned.Topic.Name, at, e.Cause)
		s.setback = &amendment{reason: reason, refusal: e.Cause, topic: planned.Topic.Name, offset: p.last}
	case e.Outcome == OutOfOrder:
		s.setback = &amendment{reason: fmt.Sprintf("topic %q expects another sequence", planned.Topic.Name)}
	}
	s.mustLook = true
}

// unquiet reports whether an old request may still arrive.
func (d *delivery) unquiet() bool { return d.step.now.Before(d.quiet) }

// doubt allows for a request that is given up now, and may still arrive.
func (d *delivery) doubt(issued, now time.Time) {
	d.quiet = slices.MaxFunc([]time.Time{d.quiet, issued.Add(plan.Quiet), now.Add(plan.Lease)}, time.Time.Compare)
}

// logQuiet lets a successor know whether it must wait although the plan is finished. An old record that it sent at once
// could make the broker forget the producer, and so take a request that is still on its way.
func (d *delivery) logQuiet() {
	if unquiet := d.unquiet(); unquiet != d.plan.Unquiet {
		d.plan.book.SetUnquiet(d.plan.source, unquiet)
		d.commits.want()
	}
}

func (d *delivery) reload(s *stream) {
	s.unload()
	for _, h := range d.held {
		d.load(h, s)
	}
}

// mayBeForgotten reports whether a stream must wait until it is quiet. A broker that knows the producer refuses
// whichever of a stale batch and its repeat comes second. One that has forgotten it takes both.
func (d *delivery) mayBeForgotten(s *stream) bool {
	return d.unquiet() && d.plan.Forgettable(s.index, d.step.now)
}

func (d *delivery) look(s *stream) {
	planned := &d.plan.Streams[s.index]
	s.looking, s.mustLook, s.certain = true, false, !d.unquiet()
	d.step.ask(Look{Source: d.plan.source, Target: planned.Target, From: planned.Offset})
}

func (d *delivery) looked(e Looked) error {
	s := d.streamTo(e.Target)
	found, err := d.plan.Find(s.index, e.Sight)
	if err != nil {
		return err
	}
	d.watch(s, found.Repeated, found.Foreign)
	if found.Unsure > 0 {
		d.commits.counts().Unsure += found.Unsure
		d.step.warn("a destination has deleted records before they could be checked, so some that are sent again may be repeats",
			slog.String("topic", e.Target.Topic.Name), partition(e.Target.Partition), slog.Int64("unsure", found.Unsure))
	}
	if found.Count > 0 || found.Offset != d.plan.Streams[s.index].Offset {
		d.note(s, found.Note)
	}
	if found.Count > 0 {
		s.suspects = 0
		d.reload(s)
	} else if s.setback != nil {
		d.amend(s.setback)
	}
	s.looking, s.setback = false, nil
	return nil
}

// watch counts the records in a stream's target that should not be there.
func (d *delivery) watch(s *stream, repeated, foreign int64) {
	if d.exclusive(s) {
		repeated += foreign
	}
	if repeated == 0 {
		return
	}
	target := d.plan.Streams[s.index].Target
	d.commits.counts().Unexpected += repeated
	d.step.warnOften("a destination holds records that were not planned: repeats, or another writer's; kdedup verify tells which",
		slog.String("topic", target.Topic.Name), partition(target.Partition), slog.Int64("unexpected", repeated))
}

// known reports whether every stream has been looked at, so that input which is delivered need not be read again.
func (d *delivery) known() bool {
	return !slices.ContainsFunc(d.streams, func(s *stream) bool { return s.pending > 0 && (s.mustLook || s.looking) })
}

// settle reports whether it is certain which records have arrived and that no more will, and works towards that.
func (d *delivery) settle() bool {
	if d.unquiet() || slices.ContainsFunc(d.streams, (*stream).busy) {
		return false
	}
	settled := true
	for _, s := range d.streams {
		if s.pending > 0 && !s.certain {
			d.look(s)
			settled = false
		}
	}
	return settled
}

// awaitsQuiet reports whether nothing more can be sent before it is quiet.
func (d *delivery) awaitsQuiet() bool {
	working := func(s *stream) bool { return s.busy() || (s.pending > 0 && d.amendment == nil && !d.mayBeForgotten(s)) }
	return d.unquiet() && !slices.ContainsFunc(d.streams, working)
}

// noteImplied notes the output's records that lie before a delivered record of a side topic, which has waited for them.
// A look may have missed them, since the output can have deleted them.
func (d *delivery) noteImplied() {
	for _, run := range slices.Collect(d.plan.Pending(spec.Span{To: d.plan.Sent})) {
		if was := d.plan.Streams[run.Stream]; run.Fate == spec.Keep {
			n := plan.Note{Stream: run.Stream, Count: run.To - run.From, Offset: was.Offset, LastTime: was.LastTime}
			d.note(d.streams[run.Stream], n)
		}
	}
}

func (d *delivery) isPending(offset int64) bool {
	for range d.plan.Pending(spec.Span{From: offset, To: offset + 1}) {
		return true
	}
	return false
}
