package pipeline

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// restore brings the session's lanes to the ends of their logs.
func (s *session) restore(ctx context.Context) error {
	s.lanes = make([]*lane.Lane, s.definition.Lanes)
	progress := s.newReplay()
	defer progress.end()
	return s.replayToBarriers(ctx, s.run, func(ctx context.Context, index int32, until int64) error {
		l, err := s.openForReplay(ctx, index, until, progress)
		if err != nil {
			return err
		}
		s.lanes[index] = l
		if err := progress.replay(ctx, l, until); err != nil {
			return err
		}
		if !l.Whole() {
			held, err := s.client.Held(ctx, s.logPartition(index))
			return errors.Join(err, s.lostLog(index, held.From))
		}
		return nil
	})
}

// replayToBarriers appends a barrier to each lane's log, and calls replay to read through it. A read_committed
// reader cannot pass an open transaction, so by then the outcome of all that an earlier owner wrote is known.
func (s *session) replayToBarriers(ctx context.Context, lanes []int32, replay func(ctx context.Context, index int32, until int64) error) error {
	writes := wire.Writes{}
	for _, index := range lanes {
		writes[s.logPartition(index)] = internalBatches([][]byte{lane.Barrier()})
	}
	barriers, err := s.client.Append(ctx, writes)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.awaitStable(ctx, lanes, barriers) })
	group.Go(func() error {
		replays, ctx := errgroup.WithContext(ctx)
		replays.SetLimit(runtime.GOMAXPROCS(0) + 2)
		for _, index := range lanes {
			replays.Go(func() error { return replay(ctx, index, barriers[s.logPartition(index)][0].To) })
		}
		return replays.Wait()
	})
	return group.Wait()
}

// awaitStable fences again while a transaction is open below a barrier: a zombie may have opened it under one of our ids.
func (s *session) awaitStable(ctx context.Context, lanes []int32, barriers wire.Written) error {
	const patience = 3 * time.Second
	for fenced := time.Now(); ; {
		stable, err := s.client.Offsets(ctx, s.config.logTopic(), lanes, wire.Stable)
		if err != nil {
			return err
		}
		stuck := int32(-1)
		for index, offset := range stable {
			if offset < barriers[s.logPartition(index)][0].To {
				stuck = index
			}
		}
		if stuck < 0 {
			return nil
		}
		if time.Since(fenced) > patience {
			s.log.Warn("waiting for an earlier owner's transaction to end", "lane", stuck)
			// Anyone may have written since the barrier, but not committed: that takes this generation's lanes.
			if err := s.fence(ctx); err != nil {
				return err
			}
			fenced = time.Now()
		}
		if err := wire.Sleep(ctx, pollInterval/5); err != nil {
			return err
		}
	}
}

// openForReplay returns a lane whose state the log continues.
func (s *session) openForReplay(ctx context.Context, index int32, until int64, progress *replay) (*lane.Lane, error) {
	l, err := s.shelf.open(index)
	if err != nil {
		return nil, err
	}
	starts, err := s.client.Offsets(ctx, s.config.logTopic(), []int32{index}, wire.Start)
	if err != nil {
		return nil, err
	}
	if at := l.Stats().Offset; at > 0 && (at < starts[index] || at > until) {
		if l, err = s.shelf.reset(index, fmt.Errorf("they are as of offset %d, and the log holds %d-%d", at, starts[index], until-1)); err != nil {
			return nil, err
		}
	}
	l.Pass(starts[index])
	progress.expect(index, l.Stats().Offset, until)
	return l, nil
}

func (m *member) lostLog(index int32, start int64) error {
	return fmt.Errorf("%v begins at offset %d and lacks ids that the group should remember: its records were deleted by someone else\n"+
		"to go on without them, start another --group with --append --start group:%s", m.logPartition(index), start, m.config.Group)
}

// followLanes replays the lanes that this member is to take over, while their owners go on, and then asks for them.
func (s *session) followLanes(ctx context.Context) error {
	s.log.Info("replaying lanes in the background, to take them over", "following", len(s.follow))
	progress := s.newReplay()
	defer progress.end()
	// The owners have moved on during a round, but each round is shorter than the one before.
	const closeEnough, mostRounds = 500 * time.Millisecond, 10
	for range mostRounds {
		began := time.Now()
		ends, err := s.client.Offsets(ctx, s.config.logTopic(), s.follow, wire.End)
		if err != nil {
			return err
		}
		for _, index := range s.follow {
			l, err := s.openForReplay(ctx, index, ends[index], progress)
			if err == nil {
				err = progress.replay(ctx, l, ends[index])
			}
			if err != nil {
				return err
			}
		}
		if time.Since(began) < closeEnough {
			break
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.followed = s.follow
	return errRejoin
}

// replay reads lanes' logs, and keeps the member's Stats up to date with that.
type replay struct {
	*session
	began time.Time
	ids   atomic.Int64

	mu    sync.Mutex
	lanes map[int32]Progress
}

func (s *session) newReplay() *replay {
	return &replay{session: s, began: time.Now(), lanes: map[int32]Progress{}}
}

func (r *replay) expect(index int32, from, until int64) {
	r.note(index, func(p *Progress) { p.Total = p.Done + until - from })
}

func (r *replay) note(index int32, change func(*Progress)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	progress := r.lanes[index]
	change(&progress)
	r.lanes[index] = progress
	var sum Progress
	for _, p := range r.lanes {
		sum = Progress{sum.Done + min(p.Done, p.Total), sum.Total + p.Total}
	}
	// Lanes that have not begun are taken to be as long as those that have.
	sum.Total = sum.Total * int64(max(len(r.run), len(r.follow), len(r.lanes))) / int64(len(r.lanes))
	r.meter.update(func(s *Stats) { s.Replay = sum })
}

func (r *replay) replay(ctx context.Context, l *lane.Lane, until int64) error {
	span := wire.Span{From: l.Stats().Offset, To: until}
	err := r.client.ReadPartition(ctx, r.logPartition(l.Index()), span, func(chunk wire.Chunk) error {
		var ids int64
		err := chunk.Each(func(record *batch.Record) error {
			added, err := l.Replay(record.Offset, record.Value)
			ids += added
			return err
		})
		if err != nil {
			return fmt.Errorf("topic %q: %w", r.config.logTopic(), err)
		}
		l.Pass(chunk.To)
		r.ids.Add(ids)
		r.meter.update(func(s *Stats) { s.Replayed += ids })
		r.note(l.Index(), func(p *Progress) { p.Done += chunk.To - chunk.From })
		return nil
	})
	if errors.As(err, new(*wire.OutOfRangeError)) {
		return doubtError{err} // the log was trimmed under us; the next session starts from where it begins now
	}
	return err
}

func (r *replay) end() {
	r.meter.update(func(s *Stats) { s.Replay = Progress{} })
	if ids := r.ids.Load(); ids > 0 {
		r.log.Info("replayed the log", "ids", ids, "took", time.Since(r.began).Round(time.Millisecond))
	}
}
