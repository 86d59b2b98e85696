package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kdedup/kdedup/dedup"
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
		if err := m.adopt(ctx, found); err != nil {
			return err
		}
	}
	return m.provideTopics(ctx, input)
}

// meetInput looks the input up, and works out what a group made by this member would be.
func (m *member) meetInput(ctx context.Context) (topic, error) {
	c := &m.config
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

// adopt takes a group's definition as this member's, if their settings agree.
func (m *member) adopt(ctx context.Context, found *lane.Definition) error {
	if err := m.compareSettings(found); err != nil {
		return err
	}
	output, err := m.client.Topic(ctx, m.config.Output)
	if err != nil && !errors.Is(err, wire.ErrNoTopic) {
		return err
	}
	var changed string
	switch {
	case found.Cluster != m.wanted.Cluster:
		changed = fmt.Sprintf("its state is from cluster %q, and this is %q", found.Cluster, m.wanted.Cluster)
	case found.Input.ID != m.wanted.Input.ID:
		changed = fmt.Sprintf("the input topic %q was deleted and made again, so the group's positions are of other records", found.Input.Name)
	case err != nil:
		changed = fmt.Sprintf("the output topic %q was deleted, so the events that the group remembers are no longer delivered", found.Output.Name)
	case found.Output.ID != output.ID:
		changed = fmt.Sprintf("the output topic %q was deleted and made again, so the events that the group remembers are no longer delivered", found.Output.Name)
	default:
		m.define(found)
		return nil
	}
	return fmt.Errorf("group %q cannot go on: %s\nto go on from what the output holds now, run: %s\nto start afresh: %s",
		found.Group, changed, m.command("rebuild"), m.command("delete"))
}

// define says which epoch the member works in.
func (m *member) define(d *lane.Definition) {
	m.shelf.define(d)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.definition = d
}

func (m *member) compareSettings(found *lane.Definition) error {
	c := &m.config
	var theirs, ours []string
	compare := func(flag, made, given string) {
		if made != given {
			theirs, ours = append(theirs, flag+" "+made), append(ours, flag+" "+given)
		}
	}
	compare("--group", found.Group, c.Group)
	compare("--input", found.Input.Name, c.Input)
	compare("--output", found.Output.Name, c.Output)
	if !slices.Equal(found.ID, m.wanted.ID) {
		compare("--id", strings.Join(found.ID, " --id "), strings.Join(m.wanted.ID, " --id "))
	}
	compare("--window", dedup.FormatWindow(found.Window), dedup.FormatWindow(c.Window))
	compare("--scope", found.Scope(), m.wanted.Scope())
	compare("--lanes", fmt.Sprint(found.Lanes), fmt.Sprint(cmp.Or(int32(c.Lanes), found.Lanes)))
	if theirs == nil {
		return nil
	}
	return fmt.Errorf("group %q was made with %s, but this member has %s\npass the group's settings; or, to change them, "+
		"stop the group and run: %s %[3]s", c.Group, strings.Join(theirs, " "), strings.Join(ours, " "), m.command("rebuild"))
}
