package provision

import (
	"cmp"
	"context"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/sample"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

const (
	// resamplePatience bounds a sample for a group that exists, which a partition with no leader must not hold up.
	resamplePatience = 10 * time.Second
	resampleInterval = 2 * time.Second
)

// Sample tries the id rule on a topic of delivered events, at the given offsets and at its end. It refuses a rule that
// finds no id. Of all else it only warns, since a rebuild may be a running group's one way to recover.
func (s Site) Sample(ctx context.Context, topic wire.Topic, starts map[int32]int64, perPartition bool) error {
	subject := sample.Subject{Job: s.Job, Rule: s.Rule, Topic: topic, PerPartition: perPartition}
	taken, err := sample.Take(ctx, s.Client, subject, starts)
	if err != nil {
		return err
	}
	if err := taken.CheckIDs(); err != nil {
		return err
	}
	taken.Report(s.Log)
	return nil
}

// sampleInput refuses settings under which a new group would compare nothing, never forget, or lose keys' states.
func (s Site) sampleInput(ctx context.Context, input Topic, starts map[int32]int64, perPartition bool) error {
	taken, err := sample.Take(ctx, s.Client, s.subject(input, perPartition), starts)
	if err != nil {
		return err
	}
	if err := cmp.Or(taken.CheckIDs(), taken.CheckTimes(), taken.CheckStates()); err != nil {
		return err
	}
	taken.Report(s.Log)
	return nil
}

func (s Site) subject(input Topic, perPartition bool) sample.Subject {
	return sample.Subject{Job: s.Job, Rule: s.Rule, Topic: input.Topic, PerPartition: perPartition, FindStates: s.guardsStates(input)}
}

func (s Site) guardsStates(input Topic) bool { return input.Compacted() && !s.Job.AllowKeyOrValueID }

// recheckStates refuses an id that names a state, for a group that was made before its input could show that.
// Its only error is that refusal: if the input cannot be read, the run says so.
func (s Site) recheckStates(ctx context.Context, input Topic) error {
	if !s.guardsStates(input) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, resamplePatience)
	defer cancel()
	taken, err := sample.Take(ctx, s.Client, s.subject(input, true), nil)
	if err != nil {
		s.Log.Debug("cannot sample the input", "error", err)
		return nil
	}
	return taken.CheckStates()
}

// WatchStates samples a compacted input again as it grows, since one that is empty, or has just been compacted, does not
// show how its keys change. It returns a refusal, or nil once a sample's worth of records has arrived or ctx has ended.
func (s Site) WatchStates(ctx context.Context) error {
	first, sampledAt := int64(-1), int64(-1) // the sum of the input's ends; and its growth at the last sample
	for sampledAt < sample.Records && wire.Sleep(ctx, resampleInterval) == nil {
		input, err := s.Describe(ctx, s.Job.Input)
		if err != nil {
			continue // the run says what is wrong
		}
		if !s.guardsStates(input) {
			return nil
		}
		size, err := s.sumOfEnds(ctx, input.Topic)
		if err != nil {
			continue
		}
		if first < 0 {
			first = size
		}
		// Waiting for a quarter more keeps the samples to a few dozen.
		if grown := size - first; grown > sampledAt+sampledAt/4 {
			sampledAt = grown
			if err := s.recheckStates(ctx, input); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s Site) sumOfEnds(ctx context.Context, topic wire.Topic) (sum int64, err error) {
	ends, err := s.Client.Offsets(ctx, topic.Name, wire.Indexes(topic.Partitions), wire.Stable)
	for _, end := range ends {
		sum += end
	}
	return sum, err
}
