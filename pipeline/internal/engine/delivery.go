package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// staleOffset is how long a stream that shares its target may be idle before it notes the target's end again.
// That bounds what a look has to read of the other writers' records.
const staleOffset = time.Minute

// delivery plans and sends the records of one attempt at a source, once they have their fates.
type delivery struct {
	config  *Config
	step    *step
	commits *committer
	plan    sourcePlan

	streams []*stream // as in the plan
	opening map[plan.Target]bool

	held      []*held
	heldBytes int
	// loaded is the offset below which all planned records are in memory, and counted the end of the committed plan.
	loaded, counted int64
	// quiet is when no request of an earlier owner, or one that was left in doubt, can be on its way any more.
	quiet time.Time
	// amendment, once it is set, stops all planning and sending.
	amendment *amendment
}

// amendment is why a plan cannot be carried out.
type amendment struct {
	reason string
	// refusal is set if a topic refuses the record at an offset.
	refusal error
	topic   string
	offset  int64
	// truncation is set if the source must go on in a new era.
	truncation *truncation
}

func newDelivery(config *Config, step *step, commits *committer, p sourcePlan, quiet time.Time) *delivery {
	d := &delivery{
		config: config, step: step, commits: commits, plan: p, opening: map[plan.Target]bool{},
		loaded: p.Reached.Next, counted: p.Planned().Next, quiet: quiet,
	}
	for index := range p.Streams {
		s := d.addStream()
		s.pending = p.Undelivered(index)
		s.mustLook = s.pending > 0
		if _, used := d.fateOf(s); s.pending > 0 && !used {
			d.amend(&amendment{reason: fmt.Sprintf("this member does not write to topic %q", p.Streams[index].Topic.Name)})
		}
	}
	return d
}

func (d *delivery) addStream() *stream {
	s := &stream{index: len(d.streams), backlog: backlog{input: d.config.Job.Input}}
	d.streams = append(d.streams, s)
	return s
}

func (d *delivery) amend(cause *amendment) {
	if d.amendment == nil {
		d.amendment = cause
	}
}

// target is where the source's records with a fate go.
func (d *delivery) target(fate spec.Fate) plan.Target {
	to := &d.config.Limits[fate]
	if fate == spec.Keep {
		return plan.Target{Topic: to.Topic, Partition: d.plan.source}
	}
	return plan.Target{Topic: to.Topic, Partition: d.plan.source % to.Partitions}
}

// streamTo returns nil if there is none.
func (d *delivery) streamTo(target plan.Target) *stream {
	if index := slices.IndexFunc(d.plan.Streams, func(s plan.Stream) bool { return s.Target == target }); index >= 0 {
		return d.streams[index]
	}
	return nil
}

// fateOf returns the fate whose records go to a stream's topic, if there is one.
func (d *delivery) fateOf(s *stream) (fate spec.Fate, used bool) {
	index := slices.IndexFunc(d.config.Limits[:], func(to spec.Destination) bool { return to.Topic == d.plan.Streams[s.index].Topic })
	return spec.Fate(index), index >= 0
}

// exclusive reports whether a stream should have its target to itself.
func (d *delivery) exclusive(s *stream) bool {
	return d.plan.Streams[s.index].Topic == d.config.Limits[spec.Keep].Topic
}

// openFor reports whether every stream that a stretch may need is ready, and opens those that are not.
func (d *delivery) openFor(st *decode.Stretch) bool {
	ready := true
	for fate := range spec.Fate(spec.Destinations) {
		if len(st.Records) == 0 || !d.config.Limits[fate].Used() {
			continue
		}
		target := d.target(fate)
		s := d.streamTo(target)
		if s != nil && (s.pending > 0 || d.exclusive(s) || d.step.now.Sub(s.refreshed) < staleOffset) {
			continue
		}
		ready = false
		if !d.opening[target] {
			d.opening[target] = true
			d.step.ask(Open{Source: d.plan.source, Target: target, NewStream: s == nil})
		}
	}
	return ready
}

func (d *delivery) opened(e Opened) {
	if !d.opening[e.Target] { // an earlier attempt asked
		return
	}
	delete(d.opening, e.Target)
	switch s := d.streamTo(e.Target); {
	case s == nil && e.NewStream:
		d.plan.book.Open(d.plan.source, plan.Stream{Target: e.Target, Producer: e.Producer, Offset: e.End})
		d.addStream().refreshed = d.step.now
	case s != nil && s.pending == 0:
		was := &d.plan.Streams[s.index]
		d.note(s, plan.Note{Stream: s.index, Offset: max(was.Offset, e.End), LastTime: was.LastTime})
	}
}

// add plans a stretch whose records have their fates, and for which the streams are open.
func (d *delivery) add(st *decode.Stretch, end spec.Position) {
	var streams [spec.Destinations]*stream
	for fate := range spec.Fate(spec.Destinations) {
		if d.config.Limits[fate].Used() {
			streams[fate] = d.streamTo(d.target(fate))
		}
	}
	step, repairUntil := plan.Step{End: end, Oldest: st.Oldest}, d.config.Definition.RepairUntil(d.plan.source)
	for i := range st.Records {
		r := &st.Records[i]
		if r.Offset < repairUntil && d.wasSetAside(r) {
			continue
		}
		if r.Fate > spec.DeadLetter || streams[r.Fate] == nil {
			continue
		}
		s := streams[r.Fate]
		s.pending++
		if last := len(step.Runs) - 1; r.Fate == spec.Keep && last >= 0 && step.Runs[last].Fate == spec.Keep && step.Runs[last].To == r.Offset {
			step.Runs[last].To++ // as Extend would, which is too slow for every record
			continue
		}
		at := spec.Span{From: r.Offset, To: r.Offset + 1}
		step.Runs = plan.Extend(step.Runs, plan.Run{Span: at, Fate: r.Fate, Stream: s.index, Reason: r.Reason, Original: r.Original})
	}
	d.plan.book.Plan(d.plan.source, step)
	d.commits.after(func() { d.counted = end.Next })
	d.hold(st)
}

// wasSetAside reports whether a record that a repair reads again has been in a side topic, and so goes to none.
func (d *delivery) wasSetAside(r *decode.Record) bool {
	lettered := d.config.Lettered
	if r.Fate == spec.DeadLetter && lettered != nil && lettered(dedup.Origin{Partition: d.plan.source, Offset: r.Offset}) {
		r.Fate = spec.Pass
	}
	return r.Fate == spec.Pass || r.Fate == spec.Drop
}

// resume takes a stretch that an earlier attempt has planned. The plan gives the fates, whatever this owner would choose.
func (d *delivery) resume(st *decode.Stretch) {
	st.Counts = spec.Counts{}
	for i := range st.Records {
		st.Records[i].Fate = spec.Done
	}
	for run := range d.plan.Pending(st.Span) {
		records := st.In(run.Span)
		if int64(len(records)) < run.To-run.From {
			d.amend(&amendment{reason: fmt.Sprintf("records among the offsets %v are skipped, or have left the input", spec.SkipOf(d.plan.source, run.Span))})
		}
		for i := range records {
			records[i].Fate, records[i].Reason, records[i].Original = run.Fate, run.Reason, run.Original
		}
	}
	if st.Fault != nil {
		d.amend(&amendment{reason: fmt.Sprintf("this member stops at offset %d", st.To)})
	}
	d.hold(st)
}

func (d *delivery) hold(st *decode.Stretch) {
	h := &held{Stretch: st, size: st.Size()}
	d.held, d.heldBytes, d.loaded = append(d.held, h), d.heldBytes+h.size, st.To
	d.load(h, nil)
}

// load puts a stretch's undelivered records in the backlog of their stream: of every one, or only of the one given.
func (d *delivery) load(h *held, only *stream) {
	if d.amendment != nil { // some may be missing
		return
	}
	for run := range d.plan.Pending(h.Span) {
		if s := d.streams[run.Stream]; only == nil || s == only {
			first := h.Index(run.From)
			s.backlog.add(h, first, first+int(run.To-run.From))
		}
	}
}

// advance sends what it can, and lets go of what has arrived.
func (d *delivery) advance() {
	for _, s := range d.streams {
		switch {
		case s.pending == 0:
		case d.mayBeForgotten(s):
			s.mustLook = true
		case s.mustLook && !s.busy():
			d.look(s)
		case !s.mustLook:
			d.send(s)
		}
	}
	for len(d.held) > 0 && d.held[0].To <= d.plan.Reached.Next {
		h := d.held[0]
		d.held[0] = nil
		d.held, d.heldBytes = d.held[1:], d.heldBytes-h.size
		d.count(h.Counts, h.Records)
		h.done = true
		h.release(d.step, d.plan.source)
	}
}

func (d *delivery) send(s *stream) {
	fate, _ := d.fateOf(s)
	below := d.counted
	if fate != spec.Keep {
		below = min(below, d.outputReached())
	}
	s.pack(d.step, d.plan.source, &d.config.Limits[fate], below)
	if s.busy() || len(s.parcels) == 0 {
		return
	}
	p, planned := s.parcels[0], &d.plan.Streams[s.index]
	if !p.packed || p.last >= below || !d.commits.leased() {
		return
	}
	s.sent, s.certain = d.step.now, false
	d.step.ask(Send{
		Parcel: p, Target: planned.Target, Lease: d.commits.lease,
		Producer: batch.Producer{ID: planned.Producer, Epoch: planned.Epoch}, Sequence: planned.Sequence(),
	})
}

// outputReached returns an offset below which the output has all its records. A side topic waits for that:
// if the output refused one of them, it would be a dead letter out of order, and its duplicates would be none.
func (d *delivery) outputReached() int64 {
	reached := d.loaded
	for _, s := range d.streams {
		if next, known := s.next(); known && d.exclusive(s) {
			reached = min(reached, next)
		}
	}
	return reached
}

func (d *delivery) note(s *stream, n plan.Note) {
	d.plan.book.Note(d.plan.source, n)
	d.commits.want()
	s.pending, s.refreshed = s.pending-n.Count, d.step.now
}

// count adds the fates of some finished records to what else is known of them.
func (d *delivery) count(c spec.Counts, records []decode.Record) {
	var fates [spec.Done + 1]int64
	repairUntil := d.config.Definition.RepairUntil(d.plan.source)
	for i := range records {
		r := &records[i]
		fates[r.Fate]++
		if r.Offset < repairUntil && r.Fate == spec.Keep {
			c.Repaired++
		}
	}
	c.Kept, c.Dropped, c.DeadLettered, c.Skipped = fates[spec.Keep], fates[spec.Drop], fates[spec.DeadLetter], c.Skipped+fates[spec.Pass]
	c.Read = c.Kept + c.Dropped + c.DeadLettered + c.Skipped
	d.commits.counts().Add(&c)
}

// abandon gives back the stretches of a plan that has been amended.
func (d *delivery) abandon() {
	done := plan.Offsets(d.plan.Aside, func(r *plan.Run) bool { return r.Fate == spec.Done })
	finished := func(offset int64) bool { return offset < d.plan.Reached.Next || done.Has(offset) }
	for _, h := range d.held {
		var decoded spec.Counts
		if finished(h.To - 1) {
			decoded = h.Counts
		}
		d.count(decoded, slices.DeleteFunc(slices.Clone(h.Records), func(r decode.Record) bool { return !finished(r.Offset) }))
		h.released = true
		d.step.ask(Release{Source: d.plan.source, Stretch: h.Stretch})
	}
	d.held, d.streams = nil, nil
}
