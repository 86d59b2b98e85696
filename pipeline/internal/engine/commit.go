package engine

import (
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// committer commits what a lane has done, one commit at a time, while the next gathers.
type committer struct {
	step *step
	log  *logWriter
	lane *lane.Lane

	clocks dedup.Clocks
	lease  Lease
	// positions is how far the log says that the sources are delivered.
	positions map[int32]spec.Position

	next     gathering
	inFlight gathering
	change   lane.Change // in flight
	began    time.Time
}

// gathering is what waits for one commit.
type gathering struct {
	wanted bool
	// mustWrite asks for a write even if nothing has changed, as proof that the lane is still this owner's.
	mustWrite bool
	counts    spec.Counts
	then      []func()
}

// want says that something may have changed.
func (c *committer) want() { c.next.wanted = true }

// wantWrite asks for a commit that reaches the log, and so renews the lease.
func (c *committer) wantWrite() { c.next.wanted, c.next.mustWrite = true, true }

// after calls f once all that has been done so far has counted, by a write that is issued from now on.
func (c *committer) after(f func()) {
	c.wantWrite()
	c.next.then = append(c.next.then, f)
}

// counts returns those that the next commit will report.
func (c *committer) counts() *spec.Counts {
	c.want()
	return &c.next.counts
}

func (c *committer) due() bool { return c.next.wanted && !c.log.busy() }

func (c *committer) idle() bool { return !c.next.wanted && !c.log.busy() }

// leased reports whether the lease holds, and otherwise has it renewed.
func (c *committer) leased() bool {
	if c.lease.Holds(c.step.now) {
		return true
	}
	if !c.log.busy() {
		c.wantWrite()
	}
	return false
}

// end is the log's, as of the last write that counted.
func (c *committer) end() int64 { return c.log.writer.Span().To }

func (c *committer) commit() (err error) {
	if !c.due() {
		return nil
	}
	if c.change, err = c.lane.Prepare(c.clocks); err != nil {
		return err
	}
	c.inFlight, c.next, c.began = c.next, gathering{}, c.step.now
	if len(c.change.Entries) == 0 && !c.inFlight.mustWrite {
		return c.finish(spec.Span{})
	}
	c.log.begin(c.change.Entries)
	return nil
}

// handle takes what became of a write, and reports whether the commit has counted.
func (c *committer) handle(event Event) (counted bool, err error) {
	if counted, err = c.log.handle(event); !counted {
		return false, err
	}
	c.lease = Lease{c.log.issued}
	return true, c.finish(c.log.writer.Span())
}

func (c *committer) finish(logged spec.Span) error {
	if err := c.lane.Commit(logged); err != nil {
		return err
	}
	done := c.inFlight
	c.positions, c.inFlight = c.lane.Positions(), gathering{}
	c.step.ask(Committed{
		Logged: logged, Took: c.step.now.Sub(c.began), Positions: c.positions,
		Counts: done.counts, Holding: c.change.Holding, Checks: c.change.Checks,
	})
	for _, f := range done.then {
		f()
	}
	return nil
}
