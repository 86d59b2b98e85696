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
	switch {
	case found.Cluster != wanted.Cluster:
		return s.cannotGoOn(fmt.Sprintf("its state is from cluster %q, and this is %q", found.Cluster, wanted.Cluster))
	case found.Input.ID != wanted.Input.ID:
		return s.ExplainGone(&wire.GoneError{Topic: found.Input.Name, Remade: true})
	case err != nil || found.Output.ID != output.ID:
		return s.ExplainGone(&wire.GoneError{Topic: found.Output.Name, Remade: err == nil})
	}
	return nil
}

func (s Site) compareSettings(found, wanted *spec.Definition) error {
	job := s.Job
	if job.Scope == "" && wanted.PerPartition && !found.PerPartition && found.Input == wanted.Input {
		return fmt.Errorf("%w, and group %q was made with --scope topic\n"+
			"take compact out of the topic's cleanup.policy; or stop the group and run: %s --scope partition",
			s.compactedInput(), job.Group, job.Command("rebuild"))
	}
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
