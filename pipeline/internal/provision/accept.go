package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// Accept returns an error unless this member can work under a group's definition.
func (s Site) Accept(ctx context.Context, found *spec.Definition) error {
	_, wanted, err := s.MeetInput(ctx)
	if err != nil {
		return err
	}
	return s.compare(ctx, found, &wanted)
}

func (s Site) compare(ctx context.Context, found, wanted *spec.Definition) error {
	if err := s.compareSettings(found, wanted); err != nil {
		return err
	}
	output, err := s.Client.Topic(ctx, s.Job.Output)
	if err != nil && !errors.Is(err, wire.ErrNoTopic) {
		return err
	}
	const undelivered = "so the events that the group remembers are no longer delivered"
	var changed string
	switch {
	case found.Cluster != wanted.Cluster:
		changed = fmt.Sprintf("its state is from cluster %q, and this is %q", found.Cluster, wanted.Cluster)
	case found.Input.ID != wanted.Input.ID:
		changed = fmt.Sprintf("the input topic %q was deleted and made again, so the group's positions are of other records",
			found.Input.Name)
	case err != nil:
		changed = fmt.Sprintf("the output topic %q was deleted, %s", found.Output.Name, undelivered)
	case found.Output.ID != output.ID:
		changed = fmt.Sprintf("the output topic %q was deleted and made again, %s", found.Output.Name, undelivered)
	default:
		return nil
	}
	return fmt.Errorf("group %q cannot go on: %s\nto go on from what the output holds now, run: %s\nto start afresh: %s",
		found.Group, changed, s.Job.Command("rebuild"), s.Job.Command("delete"))
}

func (s Site) compareSettings(found, wanted *spec.Definition) error {
	job := s.Job
	var theirs, ours []string
	compare := func(flag, made, given string) {
		if made != given {
			theirs, ours = append(theirs, flag+" "+made), append(ours, flag+" "+given)
		}
	}
	compare("--group", found.Group, job.Group)
	compare("--input", found.Input.Name, job.Input)
	compare("--output", found.Output.Name, job.Output)
	if !slices.Equal(found.ID, wanted.ID) {
		compare("--id", strings.Join(found.ID, " --id "), strings.Join(wanted.ID, " --id "))
	}
	compare("--window", dedup.FormatWindow(found.Window), dedup.FormatWindow(job.Window))
	compare("--scope", found.Scope(), wanted.Scope())
	compare("--lanes", fmt.Sprint(found.Lanes), fmt.Sprint(cmp.Or(int32(job.Lanes), found.Lanes)))
	if theirs == nil {
		return nil
	}
	return fmt.Errorf("group %q was made with %s, but this member has %s\npass the group's settings; or, to change them, "+
		"stop the group and run: %s %[3]s", job.Group, strings.Join(theirs, " "), strings.Join(ours, " "), job.Command("rebuild"))
}
