package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// restore brings the session's lanes to the ends of their logs.
func (s *session) restore(ctx context.Context) error {
	s.lanes = make([]*lane.Lane, s.definition.Lanes)
	barriers, err := s.appendBarriers(ctx, s.run)
	if err != nil {
		return err
	}
	progress := s.newReplay(len(s.run))
	defer progress.end()
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.SetLimit(runtime.GOMAXPROCS(0) + 3) // some are always waiting for Kafka
	tasks.Go(func() error { return s.awaitStable(ctx, barriers) })
	for _, index := range s.run {
		tasks.Go(func() (err error) {
			if s.lanes[index], err = progress.catchUp(ctx, index, barriers[index]); err != nil || s.lanes[index].Whole() {
				return err
			}
			return s.explainNotWhole(ctx, index)
		})
	}
	return tasks.Wait()
}

// explainNotWhole says why a lane's log lacks some of the member's epoch.
func (s *session) explainNotWhole(ctx context.Context, index int32) error {
	latest, err := s.group.Definition(ctx)
	if err != nil {
		return err
	} else if latest != nil && latest.Epoch != s.definition.Epoch {
		return lane.ErrOtherEpoch
	}
	held, err := s.client.Held(ctx, s.logPartition(index))
	return cmp.Or(err, s.lostLog(index, held.From))
}

// appendBarriers appends a barrier to each lane's log, and returns the offset past it. A read_committed reader cannot
// pass an open transaction, so by the time it gets there, the outcome of all that an earlier owner wrote is known.
func (s *session) appendBarriers(ctx context.Context, lanes []int32) (map[int32]int64, error) {
	writes := wire.Writes{}
	for _, index := range lanes {
		writes[s.logPartition(index)] = internalBatches([][]byte{lane.Barrier()})
	}
	written, err := s.client.Append(ctx, writes)
	barriers := map[int32]int64{}
	for p, spans := range written {
		barriers[p.Index] = spans[0].To
	}
	return barriers, err
}

// awaitStable fences again while a transaction is open below a barrier: a zombie may have opened it under one of our ids.
// That needs no new barrier, since nobody but this member can commit to its lanes in this generation.
func (s *session) awaitStable(ctx context.Context, barriers map[int32]int64) error {
	const patience = 3 * time.Second
	lanes := slices.Collect(maps.Keys(barriers))
	for began, fenced := time.Now(), time.Now(); ; {
		stable, err := s.client.Offsets(ctx, s.config.logTopic(), lanes, wire.Stable)
		if err != nil {
			return err
		}
		if lanes = slices.DeleteFunc(lanes, func(index int32) bool { return stable[index] >= barriers[index] }); len(lanes) == 0 {
			return nil
		}
		if time.Since(began) > s.transactionTimeout()+2*time.Minute {
			return s.explainStranded(&wire.StrandedError{Partition: s.logPartition(lanes[0]), Offset: stable[lanes[0]]})
		}
		if time.Since(fenced) > patience {
			s.log.Warn("waiting for an earlier owner's transaction to end", "lane", lanes[0])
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

func (m *member) lostLog(index int32, start int64) error {
	return fmt.Errorf("%v begins at offset %d and lacks ids that the group should remember: its records were deleted by someone else\n"+
		"to make the state again from the output, stop the group and run: %s", m.logPartition(index), start, m.command("rebuild"))
}
