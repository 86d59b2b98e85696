// Package provision checks and makes what a group needs in Kafka: its topics, their settings, and brokers that keep
// the promises on which delivery rests. Each refusal names the setting or the command that cures it.
//
// It keeps nothing between calls, so it is safe for concurrent use. It never writes to the group's log.
package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/identity"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// usualMaxLanes bounds the default count of lanes, which is otherwise the input's count of partitions.
const usualMaxLanes = 32

// Site is one job on one cluster.
type Site struct {
	Client *wire.Client
	Job    *spec.Job
	Rule   *identity.Rule
	Log    *slog.Logger
}

// Setup is what a member learns before it joins.
type Setup struct {
	// Wanted is what a group that this member made would be. It has no incarnation, and no Start if Found is set.
	Wanted spec.Definition
	// Found is the group's definition, which suits this member, or nil if the group is new.
	Found *spec.Definition
	// Partitions counts the input's.
	Partitions int32
	// EndsAtStart has the end of every partition of the input if the job has UntilEnd, and otherwise of those in Skip.
	EndsAtStart map[int32]int64
	// Inherited is the input's retention if the output has just been made with that, and otherwise 0.
	Inherited int64
}

// SetUp checks all that can be checked before the member joins, so that one with a wrong setting disturbs nobody.
// It makes no topic until the settings have passed, and then tries the brokers.
func (s Site) SetUp(ctx context.Context) (Setup, error) {
	input, wanted, err := s.MeetInput(ctx)
	if err != nil {
		return Setup{}, err
	}
	if err := s.checkRule(input); err != nil {
		return Setup{}, err
	}
	ends, err := s.neededEnds(ctx, input.Topic)
	if err != nil {
		return Setup{}, err
	}
	found, err := s.findGroup(ctx, input, &wanted)
	if err != nil {
		return Setup{}, err
	}
	if found != nil {
		if err := s.recheckStates(ctx, input); err != nil {
			return Setup{}, err
		}
	}
	inherited, err := s.inheritedRetention(ctx, input)
	if err != nil {
		return Setup{}, err
	}
	if err := s.ProvideTopics(ctx, input, &wanted, found); err != nil {
		return Setup{}, err
	}
	if found == nil {
		if err := s.noteShortOutput(ctx); err != nil {
			return Setup{}, err
		}
	}
	if err := s.checkBrokers(ctx); err != nil {
		return Setup{}, s.ExplainClock(err)
	}
	return Setup{Wanted: wanted, Found: found, Partitions: input.Partitions, EndsAtStart: ends, Inherited: inherited}, nil
}

// inheritedRetention is for [Setup.Inherited], before the output is made.
func (s Site) inheritedRetention(ctx context.Context, input Topic) (int64, error) {
	_, err := s.Client.Topic(ctx, s.Job.Output)
	if errors.Is(err, wire.ErrNoTopic) {
		return input.retention(), nil
	}
	return 0, err
}

// findGroup returns the group's definition if it suits this member. For a new group it returns nil, and sets wanted.Start.
func (s Site) findGroup(ctx context.Context, input Topic, wanted *spec.Definition) (*spec.Definition, error) {
	stored := group.Group{Client: s.Client, Name: s.Job.Group}
	found, err := stored.Definition(ctx)
	if err != nil {
		return nil, err
	}
	if found == nil {
		starts, refusal := s.checkNewGroup(ctx, input, wanted.PerPartition)
		// What looks like a used output may be the work of a member that has just made the group.
		found, err = stored.Definition(ctx)
		if found == nil || err != nil {
			wanted.Start = starts
			return nil, cmp.Or(err, refusal)
		}
	}
	return found, s.compare(ctx, found, wanted)
}

// MeetInput looks the input up, and works out what a group made by this member would be, but for its output and start.
func (s Site) MeetInput(ctx context.Context) (Topic, spec.Definition, error) {
	input, err := s.Describe(ctx, s.Job.Input)
	if errors.Is(err, wire.ErrNoTopic) {
		err = s.noInput()
	}
	if err != nil {
		return Topic{}, spec.Definition{}, err
	}
	wanted, err := s.wantedFor(input)
	return input, wanted, err
}

func (s Site) wantedFor(input Topic) (spec.Definition, error) {
	job := s.Job
	if input.Compacted() && job.Scope == "topic" {
		return spec.Definition{}, fmt.Errorf("%w: use --scope partition", s.compactedInput())
	}
	return spec.Definition{
		Cluster: s.Client.ClusterID(), Group: job.Group, Input: input.identity(),
		ID: s.Rule.Parts(), Window: job.Window, PerPartition: job.Scope == "partition" || input.Compacted(),
		Lanes: cmp.Or(int32(job.Lanes), min(input.Partitions, usualMaxLanes)),
	}, nil
}

func (s Site) checkRule(input Topic) error {
	if input.Compacted() && s.Rule.OnlyKeyOrValue() && !s.Job.AllowKeyOrValueID {
		return fmt.Errorf("the input topic %q is compacted, and --id is made only of the key or value, "+
			"so a state that returns would be dropped: on, off, on would end as off\n"+
			"add a part that names the event, or pass --allow-key-or-value-id if that is what you want", input.Name)
	}
	return nil
}

// neededEnds finds the goal of UntilEnd, and refuses a Skip that would pass over records not written yet.
// It asks about no other partition, since one with no leader would hold up the start.
func (s Site) neededEnds(ctx context.Context, input wire.Topic) (map[int32]int64, error) {
	var needed []int32
	for _, skip := range s.Job.Skip {
		if skip.Partition < 0 || skip.Partition >= input.Partitions {
			return nil, fmt.Errorf("--skip %v: topic %q has partitions 0-%d", skip, input.Name, input.Partitions-1)
		}
		needed = append(needed, skip.Partition)
	}
	if s.Job.UntilEnd {
		needed = wire.Indexes(input.Partitions)
	}
	ends, err := s.Client.Offsets(ctx, input.Name, needed, wire.End)
	if err != nil {
		return nil, err
	}
	for _, skip := range s.Job.Skip {
		if end := ends[skip.Partition]; skip.To >= end {
			return nil, fmt.Errorf("--skip %v reaches past the partition's last offset, %d: skip only what is written", skip, end-1)
		}
	}
	return ends, nil
}
