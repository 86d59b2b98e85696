package pipeline

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// fence shuts out the earlier owners of the session's lanes, and takes the lowest lane's id to write under.
// Whoever fences last wins, so a member that the group has dropped must not.
func (s *session) fence(ctx context.Context) error {
	if len(s.run) == 0 {
		return nil
	}
	if err := s.client.Confirm(ctx, s.seat); err != nil {
		return err
	}
	written := slices.DeleteFunc([]string{s.config.logTopic(), s.config.Output, s.config.Duplicates, s.config.DeadLetter}, func(name string) bool { return name == "" })
	unstable := sync.OnceValues(func() ([]wire.Partition, error) { return s.client.Unstable(ctx, written...) })
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.SetLimit(8)
	for _, index := range s.run {
		tasks.Go(func() error {
			producer, err := s.fenceLane(ctx, index, unstable)
			if err != nil {
				return doubtError{err}
			}
			if index == s.run[0] {
				s.producer = producer
			}
			return nil
		})
	}
	return tasks.Wait()
}

// fenceLane also makes sure that the last commit under the lane's id has reached every partition.
func (s *session) fenceLane(ctx context.Context, index int32, unstable func() ([]wire.Partition, error)) (_ *wire.Producer, err error) {
	id := fmt.Sprintf("%s.%d", s.config.Group, index)
	var open []wire.Partition
	committed := s.client.LastCommitted(ctx, id)
	if committed { // this may wait long for a partition, so it comes while the coordinator still knows the outcome
		if open, err = unstable(); err != nil {
			return nil, err
		}
	}
	producer, err := s.client.Fence(ctx, id, s.transactionTimeout())
	if err == nil && committed {
		err = producer.RepeatMarkers(ctx, s.config.Group, open)
	}
	return producer, err
}

// transactionTimeout outlasts a broker's restart. A dead member's transaction does not wait for it: the next owner fences it.
func (m *member) transactionTimeout() time.Duration {
	return max(2*m.config.SessionTimeout, time.Minute)
}
