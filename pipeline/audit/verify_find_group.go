package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// isCopiedBy goes by names, since the events of an output that was deleted and made again are lost all the same.
func (j *job) isCopiedBy(d *spec.Definition, output string) bool {
	return d != nil && d.Input.Name == j.Input && d.Output.Name == output
}

// findGroup returns the definition of the group that copies the input to an output. The error says why there is none.
func (c cluster) findGroup(ctx context.Context, output string) (*spec.Definition, error) {
	usual := spec.DefaultGroup(c.Input, output)
	var unreadable error
	if group.CheckName(usual) == nil {
		d, err := group.Group{Client: c.Client, Name: usual}.Definition(ctx)
		if err == nil && c.isCopiedBy(d, output) {
			return d, nil
		}
		unreadable = err
	}
	topics, err := c.TopicNames(ctx)
	if err != nil {
		return nil, err
	}
	var others []string
	for _, topic := range topics {
		if name, isLog := spec.GroupOfLog(topic); isLog && name != usual {
			others = append(others, name)
		}
	}
	found, err := c.definitionsOf(ctx, others)
	found = slices.DeleteFunc(found, func(d *spec.Definition) bool { return !c.isCopiedBy(d, output) })
	unreadable = cmp.Or(unreadable, err)
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return nil, fmt.Errorf("groups %q and %q both copy %q to %q", found[0].Group, found[1].Group, c.Input, output)
	case unreadable != nil:
		return nil, fmt.Errorf("no kdedup group that can be read copies %q to %q: %w", c.Input, output, unreadable)
	}
	return nil, fmt.Errorf("no kdedup group copies %q to %q", c.Input, output)
}

// definitionsOf returns nil for a group that has none or cannot be read, and the first reason for the latter.
func (c cluster) definitionsOf(ctx context.Context, names []string) ([]*spec.Definition, error) {
	// Most of the groups are strangers, whose troubles must not hold the verification up.
	const atOnce, patience = 16, 15 * time.Second
	definitions := make([]*spec.Definition, len(names))
	var reading errgroup.Group
	reading.SetLimit(atOnce)
	for i, name := range names {
		reading.Go(func() error {
			brief, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			d, err := group.Group{Client: c.Client, Name: name}.Definition(brief)
			if err != nil {
				return fmt.Errorf("group %q: %w", name, err)
			}
			definitions[i] = d
			return nil
		})
	}
	return definitions, reading.Wait()
}
