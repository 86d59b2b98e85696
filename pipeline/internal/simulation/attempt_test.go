package simulation

import (
	"errors"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/rebuild"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

var errKilled = errors.New("the process was killed, or has left the group")

// attempt is the [rebuild.Cluster] of one process.
type attempt struct {
	chance *chance
	kafka  *kafka
	logs   [mostLanes]*laneLog
	yield  func(time.Duration) bool
	// abandon tells the operator that the process hangs, so that another is started beside it.
	abandon func()

	writes, killAt int
	evicted        bool
}

func (a *attempt) Sleep(period time.Duration) error {
	a.chance.reachIf(period == plan.Quiet, rebuildMetPlan)
	if !a.yield(period) {
		return errKilled
	}
	return nil
}

// call makes a request, which takes effect while the process waits.
func (a *attempt) call(serve func()) error {
	c := a.chance
	delay := c.latency()
	if !a.evicted && c.strikes(pauses, 60) {
		a.evicted, delay = true, c.upTo(20*time.Second)
		c.reach(rebuildOvertaken)
		c.after(0, a.abandon)
	}
	if err := a.Sleep(delay); err != nil {
		return err
	}
	serve()
	return a.Sleep(c.moment())
}

// write is a call at which the process may die. Its request may land all the same, then or later.
func (a *attempt) write(serve func()) error {
	a.writes++
	if a.writes != a.killAt {
		return a.call(serve)
	}
	a.chance.reach(rebuildKilled)
	if !a.chance.oneIn(3) {
		a.chance.after(a.chance.upTo(pick(a.chance, ms, ms, plan.Transit)), serve)
	}
	return errKilled
}

func (a *attempt) Confirm() error {
	if err := a.call(func() {}); err != nil || !a.evicted {
		return err
	}
	return errKilled
}

func (a *attempt) Held(logs int32) (held map[int32]spec.Span, open bool, err error) {
	held = map[int32]spec.Span{}
	err = a.call(func() {
		for index, log := range a.logs[:logs] {
			held[int32(index)] = spec.Span{From: log.start, To: max(log.start, log.stable())}
			open = open || log.stable() < log.end()
		}
	})
	return held, open, err
}

func (a *attempt) Scan(spans map[int32]spec.Span, visit func(index int32, record lane.Record) error) error {
	for index := range int32(len(spans)) {
		for a.logs[index].stable() < spans[index].To {
			if err := a.Sleep(100 * ms); err != nil {
				return err
			}
		}
		if err := a.call(func() {}); err != nil {
			return err
		}
		if err := a.logs[index].scan(spans[index], func(record lane.Record) error { return visit(index, record) }); err != nil {
			return err
		}
	}
	return nil
}

func (a *attempt) Fence(int32) error { return a.write(a.kafka.oldMember.fence) }

func (a *attempt) Log(index int32) lane.Log { return attemptLog{a, a.logs[index]} }

func (a *attempt) Trim(index int32, below int64) error {
	return a.write(func() { a.logs[index].start = max(a.logs[index].start, below) })
}

func (a *attempt) Look(target plan.Target, from int64) (spec.Sight, error) {
	var sight *spec.Sight
	err := a.call(func() { a.kafka.byTarget[target].look(from, func(s spec.Sight) { sight = &s }) })
	for sight == nil && err == nil {
		err = a.Sleep(100 * ms)
	}
	if err != nil {
		return spec.Sight{}, err
	}
	return *sight, nil
}

// Announce and Publish set the group's offsets, on which only status depends: an owner commits its own once it is ready.
func (a *attempt) Announce(int64, int64) error { return errors.Join(a.write(func() {}), a.Confirm()) }

func (a *attempt) Publish(int64, map[int32]spec.Position, []rebuild.End) error {
	return a.Announce(0, 0)
}

type attemptLog struct {
	attempt *attempt
	log     *laneLog
}

func (l attemptLog) Append(value []byte) (offset int64, err error) {
	c := l.attempt.chance
	if c.strikes(losses, 10) { // a try that had no answer
		c.after(c.latency(), func() { l.log.append(value) })
	}
	err = l.attempt.write(func() { offset = l.log.append(value) })
	return offset, err
}

func (l attemptLog) Read(span spec.Span) ([]lane.Record, error) {
	if err := l.attempt.call(func() {}); err != nil {
		return nil, err
	}
	return l.log.Read(span)
}
