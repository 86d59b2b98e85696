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

// accept takes a group's definition as this member's, if their settings agree.
func (m *member) accept(ctx context.Context, found *lane.Definition) error {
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
	c := m.config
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
