package rebuild

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/provision"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// rebuildPlan is what a rebuild has worked out before it changes anything.
type rebuildPlan struct {
	definition *spec.Definition
	sources    plan.Table // where the next run begins
	replay
	inheritance *Inheritance
}

func (r *rebuild) plan(ctx context.Context, logs *Logs, old group.Logged) (*rebuildPlan, error) {
	before := old.Definition
	overused := r.options.Without.overused(old, r.options.RepairFrom.Given())
	sameInput := before == nil || before.Input == r.wanted.Input
	if !sameInput {
		old = group.Logged{Sources: plan.Table{}}
	}
	if err := r.findPositions(ctx, old, sameInput); err != nil {
		return nil, err
	}
	repairFrom, err := r.repairStarts(ctx)
	if err != nil {
		return nil, err
	}
	p := new(rebuildPlan)
	p.definition, p.sources = Succeed(r.wanted, old.Definition, old.Sources, repairFrom)
	p.definition.Overused = overused
	p.definition.Began = began(p.definition, old.Definition, r.env.Job.Start.Given())
	p.replay, err = r.planReplay(ctx, p.definition, p.sources)
	if err != nil {
		return nil, err
	}
	if before != nil && r.from.Name == r.env.Job.Output && before.Output != r.wanted.Output {
		p.gap = fmt.Sprintf("it is not the topic that the group wrote to, which was an earlier %q", before.Output.Name)
		p.missed = time.Now().UnixMilli()
	}
	if r.from.Name == r.env.Job.Output {
		reach := Reach{From: p.from, Missed: p.missed, Lost: p.lost, Short: p.gap != ""}
		p.inheritance, err = logs.Inherit(old, p.definition, p.sources, reach, len(r.options.Without.entries) > 0, r.env.Log)
		if err != nil {
			return nil, err
		}
	}
	if r.unfit != nil && p.inheritance == nil {
		return nil, r.unfit
	}
	if err := r.checkGap(p); err != nil {
		return nil, err
	}
	if p.inheritance != nil {
		p.missed = p.inheritance.Missed
	}
	return p, nil
}

// repairStarts returns nil unless a repair is asked for.
func (r *rebuild) repairStarts(ctx context.Context) (map[int32]int64, error) {
	if !r.options.RepairFrom.Given() {
		return nil, nil
	}
	return provision.StartOffsets(ctx, r.env.Client, r.options.RepairFrom, r.input.Topic)
}

// findPositions adds to old.Sources those that the logs lack: from the group's own offsets, or else from the job's start.
func (r *rebuild) findPositions(ctx context.Context, old group.Logged, sameInput bool) error {
	indexes, sources := wire.Indexes(r.input.Partitions), old.Sources
	if !old.Complete && sameInput {
		mirrored, err := r.group.Mirrored(ctx, r.input.Name, indexes, group.AnyIncarnation, true)
		if err != nil {
			return err
		}
		for source, at := range mirrored {
			if sources[source] == nil {
				sources.Of(source).Reached = at
			}
		}
	}
	ends, err := r.env.Client.Offsets(ctx, r.input.Name, indexes, wire.End)
	if err != nil {
		return err
	}
	unknown := slices.DeleteFunc(slices.Clone(indexes), func(source int32) bool {
		return sources[source] != nil || old.Complete || (ends[source] == 0 && len(sources) > 0)
	})
	starts, err := r.startsOf(ctx, unknown)
	if err != nil {
		return err
	}
	for _, source := range indexes {
		if p := sources.Of(source); slices.Contains(unknown, source) {
			p.Reached.Next = starts[source]
		}
	}
	return nil
}

// startsOf returns where the job's start lies, if there are sources whose positions are unknown.
func (r *rebuild) startsOf(ctx context.Context, unknown []int32) (map[int32]int64, error) {
	job := r.env.Job
	switch {
	case len(unknown) == 0:
		if job.Start.Given() {
			r.env.Log.Warn("ignoring --start, since the group's own positions are known")
		}
		return nil, nil
	case !job.Start.Given():
		return nil, fmt.Errorf("group %q has no record of how far it has read partitions %v of topic %q\n"+
			"say where to go on with --start: group:NAME takes over from another deduplicator; "+
			"earliest or a time repeats tombstones, records with no id, and whatever the output no longer holds; "+
			"latest passes over all that is unread", job.Group, unknown, job.Input)
	}
	if other := job.Start.Group; other != "" && other != job.Group {
		members, _, err := r.env.Client.Attendees(ctx, other)
		if err != nil {
			return nil, err
		}
		if len(members) > 0 {
			return nil, fmt.Errorf("group %q still has %d members, which may be writing: "+
				"stop them, wait until their session has timed out, and run this again", other, len(members))
		}
	}
	return provision.StartOffsets(ctx, r.env.Client, job.Start, r.input.Topic)
}
