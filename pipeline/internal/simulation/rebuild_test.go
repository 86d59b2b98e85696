package simulation

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/rebuild"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// rebuilder is the operator at a rebuild: it stops the group, and runs the command until that has succeeded.
type rebuilder struct {
	chance  *chance
	kafka   *kafka
	witness *witness
	group   *members

	// killAt, if it is positive, is the write at which the first attempt dies.
	killAt int
	wanted spec.Definition
	repair bool
	// mirrored is the group's offsets as they were when the log was lost.
	mirrored map[int32]spec.Position
	// inherited lists the incarnations that take their ids from the logs.
	inherited []int64
	// stops end the attempts' coroutines.
	stops []func()
}

// schedule plans the rebuilds of a history.
func (r *rebuilder) schedule() {
	c := r.chance
	if c.weather.hasAny(rebuilds, repair, lostLog) {
		c.after(c.upTo(storm), r.begin)
	}
	if c.weather[rebuilds] && c.oneIn(2) {
		c.after(c.upTo(storm), r.begin)
	}
	if c.weather[cutLog] {
		c.every(100*ms, r.cutLogs)
	}
}

// cutLogs deletes a log's records up to the worst place, a snapshot that has not counted, and the lane's disks with them.
// The operator rebuilds once an owner has refused such a log.
func (r *rebuilder) cutLogs() {
	m := r.group
	for index, log := range r.kafka.logs {
		if log.refused {
			r.begin()
			return
		}
		stale := slices.IndexFunc(log.records[log.start:], logRecord.isStaleSnapshot)
		if stale < 0 || log.cut || r.mirrored != nil || !r.chance.stormy {
			continue
		}
		log.start, log.cut = log.start+int64(stale), true
		r.chance.logf("the log of lane %d is cut at %d", index, log.start)
		m.killAll()
		m.spareDisks[index] = nil
	}
}

func (r *rebuilder) begin() {
	c, m := r.chance, r.group
	if m.rebuilding {
		return
	}
	m.rebuilding = true
	r.wanted = *m.definition
	r.wanted.ID, r.wanted.Lanes = []string{"header:" + idHeader}, 1+c.Int32N(mostLanes)
	r.repair = c.weather[repair] && (!slices.Equal(r.wanted.ID, m.definition.ID) || c.oneIn(2))
	if c.weather.hasAny(lostLog, cutLog) && r.mirrored == nil {
		r.loseLog()
	} else {
		r.stopGroup()
	}
}

// loseLog deletes the log's topic, which no owner survives. The operator takes a while to notice.
func (r *rebuilder) loseLog() {
	r.chance.reach(logLost)
	r.group.halted = true
	r.group.killAll()
	if r.kafka.oldMember != nil {
		r.kafka.oldMember.fence()
	}
	r.kafka.newLogs()
	r.mirrored = maps.Clone(r.kafka.offsets)
	r.witness.logLost, r.witness.lostFrom = r.chance.now, r.mirrored
	r.chance.after(plan.Quiet, r.startOnceReplicated)
}

// startOnceReplicated is for a rebuild with no log, which knows of no batch that it would have to look for.
func (r *rebuilder) startOnceReplicated() {
	if slices.ContainsFunc(r.kafka.destinations, func(d *destination) bool { return d.highWatermark() < d.end() }) {
		r.chance.after(time.Second, r.startOnceReplicated)
	} else {
		r.start()
	}
}

func (r *rebuilder) stopGroup() {
	c, m := r.chance, r.group
	m.halted = true
	for _, o := range slices.Clone(m.owners) {
		pick(c, o.end, o.drain, func() { o.evicted = true })()
	}
	c.after(c.upTo(pick(c, 20*ms, time.Second)), func() {
		for _, o := range m.owners {
			o.evicted = true
		}
		r.start()
	})
}

// start runs an attempt as a coroutine, which yields how long each of its calls takes.
func (r *rebuilder) start() {
	c := r.chance
	a := &attempt{chance: c, kafka: r.kafka, logs: r.kafka.logs, killAt: r.killAt, abandon: r.retry}
	r.killAt = 0
	if a.killAt == 0 && c.stormy && c.weather[crashes] && c.oneIn(2) {
		a.killAt = 1 + c.IntN(20)
	}
	var err error
	next, stop := iter.Pull(func(yield func(time.Duration) bool) {
		a.yield = yield
		err = r.run(a)
	})
	r.stops = append(r.stops, stop)
	var resume func()
	resume = func() {
		if delay, running := next(); running {
			c.after(delay, resume)
		} else if !a.evicted {
			r.conclude(err)
		}
	}
	c.logf("a rebuild starts, with %d lanes; repair: %v", r.wanted.Lanes, r.repair)
	resume()
}

func (r *rebuilder) conclude(err error) {
	c, m := r.chance, r.group
	c.logf("the rebuild ends: %v", err)
	switch {
	case err == nil:
		c.reach(groupRebuilt)
		r.adoptDefinition()
		m.rebuilding, m.halted = false, false
		m.staff()
	case errors.Is(err, errKilled), errors.Is(err, lane.ErrLost), errors.Is(err, plan.ErrOvertaken):
		r.retry()
	default:
		check(err)
	}
}

// retry may first let a supervisor start the members, which must do no harm.
func (r *rebuilder) retry() {
	c, m := r.chance, r.group
	// A member may have read the definition long ago, and have waited since for the rebuild to leave the group.
	startsMembers := !c.oneIn(3) && ((r.mirrored == nil && c.oneIn(2)) || r.adoptDefinition())
	if !startsMembers {
		r.start()
		return
	}
	m.halted = false
	m.staff()
	m.halted = true
	c.after(c.upTo(5*time.Second), r.stopGroup)
}

// adoptDefinition gives new owners the definition that lane 0's log has, and reports whether it has one.
func (r *rebuilder) adoptDefinition() bool {
	var survey lane.Survey
	log := r.kafka.logs[0]
	check(log.scan(spec.Span{To: log.stable()}, survey.Read))
	d := survey.Definition
	if d != nil && d.Incarnation != r.group.definition.Incarnation {
		r.group.definition, r.group.keeper.Ends = d, nil
		clear(r.kafka.offsets) // those of another incarnation say nothing
		if !slices.Contains(r.inherited, d.Incarnation) {
			r.witness.horizon = 0 // the new one remembers all that was delivered
		}
	}
	return d != nil
}

// run is rebuild.Run, without its checks.
func (r *rebuilder) run(a *attempt) error {
	logs, err := rebuild.Take(a, mostLanes)
	if err != nil {
		return err
	}
	old, err := logs.Settle(slog.New(noticeHandler{r.witness}))
	if err != nil {
		return err
	}
	var repairFrom map[int32]int64
	if r.repair {
		repairFrom = map[int32]int64{}
	}
	for source := range r.kafka.partitions() {
		if old.Sources[source] == nil && !old.Complete {
			old.Sources.Of(source).Reached = r.mirrored[source]
		}
		old.Sources.Of(source)
		if r.repair {
			repairFrom[source] = 0
		}
	}
	d, sources := rebuild.Succeed(r.wanted, old.Definition, old.Sources, repairFrom)
	d.Incarnation = 1000 + r.kafka.newProducer() // in place of one that no seed decides
	r.chance.logf("the rebuild begins incarnation %d at %v; repair: %+v", d.Incarnation, d.Start, d.Repair)
	r.witness.noteRebuild(d)
	var output [][]*stored
	for partition := range r.kafka.partitions() {
		to := r.kafka.output(partition)
		output = append(output, slices.DeleteFunc(to.delivered(), func(b *stored) bool { return b.To > to.highWatermark() }))
	}
	var h *rebuild.Inheritance
	if r.chance.weather[inheritance] {
		// The output passes for too short, so that a repair uses the logs too, unless they would be too short as well.
		reach := rebuild.Reach{Short: d.Repair == nil || !r.chance.weather[expiry]}
		h, err = logs.Inherit(old, d, sources, reach, false, slog.New(slog.DiscardHandler))
		if err != nil {
			return err
		}
	}
	var missed int64
	if h != nil {
		missed = h.Missed
		r.inherited = append(r.inherited, d.Incarnation)
		if !h.ReadsOutput {
			output = nil
		}
	}
	if err := logs.Begin(d, sources); err != nil {
		return err
	}
	var lanes []*lane.Lane
	for index := range d.Lanes {
		l, err := lane.Open(r.group.newDisk(), index, *d, r.group.buffer)
		check(err)
		defer func() { check(l.Close()) }()
		if err := logs.Open(l); err != nil {
			return err
		}
		lanes = append(lanes, l)
	}
	for partition, batches := range output {
		for _, b := range batches {
			adopt(b, d, h, lanes, &sources[int32(partition)].Reached.Latest)
			if !r.chance.oneIn(10) {
				continue
			}
			if err := logs.Commit(pick(r.chance, lanes...), r.chance.wall().UnixMilli()); err != nil {
				return err
			}
		}
	}
	carried, err := logs.Carry(heirs{r.chance, logs, lanes})
	if err != nil {
		return err
	}
	r.chance.reachIf(carried.IDs > 0, idsInherited)
	return logs.Finish(lanes, sources, missed, r.chance.wall().UnixMilli())
}

// heirs are the [rebuild.Heirs] of one attempt, which commit now and then.
type heirs struct {
	chance *chance
	logs   *rebuild.Logs
	lanes  []*lane.Lane
}

func (heirs) LeavesOut(dedup.ID) bool { return false }

func (h heirs) Remember(index int32, events []dedup.Event) error {
	check(h.lanes[index].Remember(events))
	if !h.chance.oneIn(10) {
		return nil
	}
	return h.logs.Commit(h.lanes[index], h.chance.wall().UnixMilli())
}

func (h heirs) RememberTombstone(index int32, tombstone dedup.Event) error {
	return h.lanes[index].RememberTombstone(tombstone)
}

// adopt tells the lanes of a batch of the output.
func adopt(b *stored, d *spec.Definition, h *rebuild.Inheritance, lanes []*lane.Lane, latest *int64) {
	for i, r := range b.records {
		at := spec.Adopted(r.Partition, b.From+int64(i))
		*latest = max(*latest, min(r.time, dawn.Add(dedup.MaxAhead).UnixMilli()))
		reading := r.read(d)
		reading.Origin = at
		switch {
		case !h.Adopts(r.Partition, reading.Time, r.tombstone):
		case r.tombstone:
			check(lanes[d.Home(r.Partition)].Tombstone([]byte(r.key), at, *latest))
		case reading.ID != nil:
			check(lanes[d.Owner(r.Partition, reading.ID)].Remember([]dedup.Event{reading.Event}))
		}
	}
}

// noticeHandler passes a rebuild's log to the witness.
type noticeHandler struct{ witness *witness }

func (h noticeHandler) Enabled(context.Context, slog.Level) bool { return true }
func (h noticeHandler) WithAttrs([]slog.Attr) slog.Handler       { return h }
func (h noticeHandler) WithGroup(string) slog.Handler            { return h }

func (h noticeHandler) Handle(_ context.Context, record slog.Record) error {
	h.witness.hear(record.Message, slices.Collect(record.Attrs), true)
	return nil
}
