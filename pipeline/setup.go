package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// setUp checks all that can be checked before the member joins, so that one with a wrong setting disturbs nobody.
// It writes nothing until every check has passed.
func (m *member) setUp(ctx context.Context) error {
	input, err := m.meetInput(ctx)
	if err != nil {
		return err
	}
	if input.compacted() && m.rule.OnlyKeyOrValue() && !m.config.AllowKeyOrValueID {
		return fmt.Errorf("the input topic %q is compacted, and --id is made only of the key or value, so a state that returns would be dropped: "+
			"on, off, on would end as off\nadd a part that names the event, or pass --allow-key-or-value-id if that is what you want", input.Name)
	}
	if err := m.noteEnds(ctx, input.Topic); err != nil {
		return err
	}
	found, err := m.group.Definition(ctx)
	if err != nil {
		return err
	}
	if found == nil {
		refusal := m.checkNewGroup(ctx, input)
		// What looks like a used output may be the work of a member that has just made the group.
		if found, err = m.group.Definition(ctx); err != nil || (found == nil && refusal != nil) {
			return cmp.Or(err, refusal)
		}
	}
	if found != nil {
		if err := m.accept(ctx, found); err != nil {
			return err
		}
	}
	return m.provideTopics(ctx, input)
}

// meetInput looks the input up, and works out what a group made by this member would be.
func (m *member) meetInput(ctx context.Context) (topic, error) {
	c := m.config
	input, err := m.describe(ctx, c.Input)
	if errors.Is(err, wire.ErrNoTopic) {
		return input, fmt.Errorf("the input topic %q does not exist: check --input and --brokers, or create it", c.Input)
	} else if err != nil {
		return input, err
	}
	if input.compacted() && c.Scope == ScopeTopic {
		return input, fmt.Errorf("the input topic %q is compacted, so a kept copy in another partition could vanish before it is delivered: "+
			"use --scope partition", c.Input)
	}
	m.partitions = input.Partitions
	m.wanted = lane.Definition{
		Cluster: m.client.ClusterID(), Group: c.Group, Input: lane.Topic{Name: input.Name, ID: input.ID},
		ID: m.rule.Parts(), Window: c.Window, PerPartition: c.Scope == ScopePartition || input.compacted(),
		Lanes: cmp.Or(int32(c.Lanes), min(input.Partitions, usualMaxLanes)),
	}
	return input, nil
}

// noteEnds finds the goal of UntilEnd, and refuses a Skip that would pass over records not written yet.
func (m *member) noteEnds(ctx context.Context, input wire.Topic) (err error) {
	if m.endsAtStart, err = m.client.Offsets(ctx, input.Name, wire.Indexes(input.Partitions), wire.End); err != nil {
		return err
	}
	for _, skip := range m.config.Skip {
		if end, exists := m.endsAtStart[skip.Partition]; !exists {
			return fmt.Errorf("--skip %v: topic %q has partitions 0-%d", skip, input.Name, input.Partitions-1)
		} else if skip.To >= end {
			return fmt.Errorf("--skip %v reaches past the partition's last offset, %d: skip only what is written", skip, end-1)
		}
	}
	return nil
}
