package pipeline

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/pool"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// The least time from one transaction to the next. A backlog gets bigger ones, which cost less per record.
const (
	liveInterval    = 20 * time.Millisecond
	backlogInterval = 100 * time.Millisecond
)

// leastTransaction is the size at which a member's transactions begin.
const leastTransaction = 1 << 20

// committer commits a member's output, logs and offsets together, one transaction at a time, while the next fills.
type committer struct {
	*session
	wake chan struct{}
	// backlog says whether the last transaction was behind.
	backlog      atomic.Bool
	hasCommitted bool

	// gate is held shared while a stretch is decided, and alone while a transaction is closed.
	// So a stretch's ids, position and records are in one transaction, and rest on no verdict of a later one.
	gate sync.RWMutex
	open *transaction
}

func newCommitter(s *session) *committer {
	s.transactionBytes.CompareAndSwap(0, leastTransaction)
	return &committer{session: s, wake: make(chan struct{}, 1), open: newTransaction(s)}
}

// resize keeps transactions well inside their timeout on a slow link or under a quota, and lets them grow otherwise.
func (c *committer) resize(t *transaction, took time.Duration) {
	const quick, slow = time.Second, 4 * time.Second
	if size := c.transactionBytes.Load(); took > slow {
		c.transactionBytes.Store(max(size/4, leastTransaction))
	} else if took < quick && !t.hasRoom() {
		c.transactionBytes.Store(min(2*size, int64(c.config.Memory/8*transactionShare)))
	}
}

// notify says that a lane may have something to commit.
func (c *committer) notify() { pool.Signal(c.wake) }

func (c *committer) current() *transaction {
	c.gate.RLock()
	defer c.gate.RUnlock()
	return c.open
}

// join runs decide as part of a transaction that has room, and returns that. The caller must leave it.
func (c *committer) join(ctx context.Context, decide func() error) (*transaction, error) {
	for {
		c.gate.RLock()
		t := c.open
		if t.hasRoom() {
			defer c.gate.RUnlock()
			if err := decide(); err != nil {
				t.mu.Lock()
				defer t.mu.Unlock()
				t.spoilt = err
				return nil, err
			}
			t.writers.Add(1)
			return t, nil
		}
		c.gate.RUnlock()
		select {
		case <-t.closed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (c *committer) leave(t *transaction) {
	t.writers.Done()
	c.notify()
}

func (c *committer) interval() time.Duration {
	if c.backlog.Load() {
		return backlogInterval
	}
	return liveInterval
}

// run commits until flowing ends. A transaction that has begun goes on under draining.
func (c *committer) run(flowing, draining context.Context) error {
	var last time.Time
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		timer.Stop()
		select {
		case <-c.wake:
		case <-flowing.Done():
			return nil
		}
		for t := c.current(); t.hasRoom(); {
			c.backlog.Store(t.behind.Load())
			left := c.interval() - time.Since(last)
			if left <= 0 {
				break
			}
			timer.Reset(left)
			select {
			case <-timer.C:
			case <-c.wake:
			case <-flowing.Done():
				return nil
			}
		}
		last = time.Now()
		if err := c.commit(draining); err != nil {
			return err
		}
	}
}

// finish commits what the workers left, once they have stopped.
func (c *committer) finish(ctx context.Context) error {
	err := c.commit(ctx)
	if err != nil || !c.hasCommitted {
		return err
	}
	if err := c.producer.AwaitMarkers(ctx); err != nil {
		c.log.Warn("the last commit is not visible yet; if it stays so, the lanes' next owner will mend that", "cause", err.Error())
		return doubtError{err}
	}
	c.producer.Retire(ctx)
	return nil
}

// closeOpen ends the open transaction, and returns it with each own lane's part.
func (c *committer) closeOpen(lanes []*lane.Lane) (t *transaction, changes []lane.Change, err error) {
	var clocks dedup.Clocks
	if known := c.clocks.Load(); known != nil {
		clocks = *known
	}
	clocks.Wall = time.Now().UnixMilli()
	c.gate.Lock()
	defer c.gate.Unlock()
	t, c.open = c.open, newTransaction(c.session)
	close(t.closed)
	changes = make([]lane.Change, len(lanes))
	for i, l := range lanes {
		if changes[i], err = l.Prepare(clocks); err != nil {
			return nil, nil, err
		}
	}
	return t, changes, nil
}

func (c *committer) commit(ctx context.Context) error {
	lanes := c.own()
	t, changes, err := c.closeOpen(lanes)
	if err != nil {
		return err
	}
	writes, offsets := wire.Writes{}, map[wire.Partition]wire.Committed{}
	if err := t.finish(&c.limits, writes); err != nil {
		return err
	}
	for i, change := range changes {
		if len(change.Records) > 0 {
			log := c.logPartition(lanes[i].Index())
			writes[log], offsets[log] = internalBatches(change.Records), wire.Committed{Metadata: group.DescribeHolding(c.definition.Epoch, change.Holding)}
		}
		for index, at := range change.Moved {
			offsets[c.inputPartition(index)] = group.Mirror(c.definition.Epoch, at)
		}
	}
	var written wire.Written
	if len(writes) > 0 {
		began := time.Now()
		written, err = c.transact(ctx, writes, offsets)
		if c.resize(t, time.Since(began)); err != nil {
			return t.explain(c.member, err)
		}
		c.hasCommitted = true
		c.noteCommit(&t.counts, time.Since(began))
	} else if c.hasCommitted { // with no next transaction to notice a lost marker, readers would wait for good
		if err := c.producer.AwaitMarkers(ctx); err != nil {
			return doubtError{err}
		}
	}
	for p, offset := range offsets {
		if w := c.workers[p.Index]; w != nil && p.Topic == c.config.Input {
			w.committed.Store(offset.Offset)
		}
	}
	for _, l := range lanes {
		answers, err := l.Commit(eachOffset(written[c.logPartition(l.Index())]))
		if err != nil {
			return err
		}
		c.mail.postAnswers(answers)
	}
	c.measureLanes(changes)
	c.measureLag()
	return nil
}

func (c *committer) measureLanes(changes []lane.Change) {
	c.meter.update(func(s *Stats) {
		var all dedup.Holding
		for _, change := range changes {
			all = all.Join(change.Holding)
			s.Checks.Misses += change.Checks.Misses
			s.Checks.Hits += change.Checks.Hits
			s.Checks.FalsePositives += change.Checks.FalsePositives
		}
		from, to := all.Covered(time.Now().UnixMilli())
		s.Held, s.Covered = all.IDs, time.Duration(to-from)*time.Millisecond
	})
}

func eachOffset(spans []wire.Span) (offsets []int64) {
	for _, span := range spans {
		for offset := span.From; offset < span.To; offset++ {
			offsets = append(offsets, offset)
		}
	}
	return offsets
}
