package pipeline

import (
	"context"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// tick is how often a member looks at the whole topic.
const tick = time.Second

// watch notices changes to the topics, moves the clocks by which ids expire, and trims the logs.
func (s *session) watch(ctx context.Context) error {
	var earlierEnds map[int32]int64
	var earlierHighest int64 // read before those ends were
	trimmed := map[int32]int64{}
	for {
		if err := s.checkTopics(ctx); err != nil {
			return err
		}
		positions, err := s.mirrored(ctx, s.indexes, false)
		if err != nil {
			return err
		}
		if earlierEnds != nil {
			clocks, slowest := group.Clocks(positions, earlierEnds, earlierHighest)
			if s.definition.Repairing(positions) {
				clocks.Lowest = 0 // old input must still find all that was delivered
			}
			s.clocks.Store(&clocks)
			s.meter.update(func(stats *Stats) { stats.SlowestPartition = slowest })
			s.committer.notify() // a lane with no traffic must expire its ids too
		}
		earlierHighest = group.Highest(positions)
		if earlierEnds, err = s.client.Offsets(ctx, s.config.Input, s.indexes, wire.End); err != nil {
			return err
		}
		for index, w := range s.workers {
			w.end.Store(earlierEnds[index])
		}
		if err := s.noteIdle(ctx); err != nil {
			return err
		}
		for _, l := range s.own() {
			s.trim(ctx, l, trimmed)
		}
		if err := wire.Sleep(ctx, tick); err != nil {
			return err
		}
	}
}

// checkTopics fails if a topic was deleted or made again, and ends the generation if the input has grown.
func (s *session) checkTopics(ctx context.Context) error {
	topics, err := s.client.Topics(ctx, s.config.Input, s.config.Output, s.config.logTopic(), s.config.inboxTopic())
	if err != nil || int(topics[0].Partitions) <= len(s.indexes) {
		return err
	}
	s.log.Info("the input has new partitions", "partitions", topics[0].Partitions)
	if err := s.growOutput(ctx, topics[0]); err != nil {
		return err
	}
	return errRejoin
}

func (s *session) measureLag() (lag int64) {
	for _, w := range s.workers {
		lag += max(w.end.Load()-w.committed.Load(), 0)
	}
	s.meter.update(func(stats *Stats) { stats.Lag = lag })
	return lag
}

// noteIdle counts having nothing to read as a sign of life. Input behind a producer's open transaction cannot be read.
func (s *session) noteIdle(ctx context.Context) error {
	if s.measureLag() > 0 {
		if time.Since(s.Stats().Alive) < tick {
			return nil
		}
		stable, err := s.client.Offsets(ctx, s.config.Input, s.indexes, wire.Stable)
		for index, w := range s.workers {
			if err != nil || w.committed.Load() < stable[index] {
				return err
			}
		}
	}
	s.meter.noteLife()
	return nil
}

// trim deletes the part of a lane's log that has expired or is of an earlier epoch. A refusal costs only space.
// Each session trims afresh, since Kafka may have forgotten a trim.
func (s *session) trim(ctx context.Context, l *lane.Lane, trimmed map[int32]int64) {
	stats := l.Stats()
	if stats.Needed <= trimmed[l.Index()] {
		return
	}
	trimmed[l.Index()] = stats.Needed
	brief, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if err := s.client.Trim(brief, s.logPartition(l.Index()), stats.Needed); err != nil && ctx.Err() == nil {
		s.log.Warn("could not trim the log, so it will grow; the group needs the right to delete its records", "cause", err.Error())
	}
}

// awaitEnd returns errDone once the whole group has committed what the input held at the start.
func (s *session) awaitEnd(ctx context.Context) error {
	for {
		reached := true
		for index, w := range s.workers {
			reached = reached && w.committed.Load() >= s.endsAtStart[index]
		}
		if reached {
			positions, err := s.mirrored(ctx, s.indexes, false)
			if err != nil {
				return err
			}
			for index, end := range s.endsAtStart {
				reached = reached && positions[index].Next >= end
			}
		}
		if reached {
			return errDone
		}
		if err := wire.Sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
}
