package pipeline

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// rebuildPlan is what a rebuild has worked out before it changes anything.
type rebuildPlan struct {
	definition *lane.Definition
	// reached is how far the input has been handled, and positions where the next run begins. Only a repair makes them differ.
	reached, positions map[int32]lane.Position
	// from and until bound what is replayed of each partition of the source.
	from, until map[int32]int64
	// missed is the time up to which delivered events may be left out, or zero.
	missed int64
}

func (r *rebuild) plan(ctx context.Context, s *session) (*rebuildPlan, error) {
	old, err := s.group.Logged(ctx, int32(len(s.run)), false, r.progress("reading the log"))
	if err != nil {
		return nil, err
	}
	plan := &rebuildPlan{definition: s.newEpoch()}
	plan.definition.Rebuilt = true
	sameInput := old.Definition == nil || old.Definition.Input == plan.definition.Input
	if !sameInput {
		old = group.Logged{Definition: &lane.Definition{Output: old.Definition.Output}}
	}
	if plan.reached, err = r.findPositions(ctx, s, old, sameInput); err != nil {
		return nil, err
	}
	if err := r.planRepair(ctx, s, plan, old); err != nil {
		return nil, err
	}
	plan.definition.Start = map[int32]int64{}
	for index, at := range plan.positions {
		plan.definition.Start[index] = at.Next
	}
	gap, err := r.planReplay(ctx, s, plan)
	if d := old.Definition; err == nil && d != nil && r.From == r.Output && d.Output != plan.definition.Output {
		gap, plan.missed = fmt.Sprintf("it is not the topic that the group wrote to, which was an earlier %q", d.Output.Name), time.Now().UnixMilli()
	}
	switch {
	case err != nil:
		return nil, err
	case gap != "" && plan.definition.Repair != nil:
		return nil, fmt.Errorf("topic %q does not reach back a window before the start of the repair: %s\n"+
			"delivered events would be repeated; choose a later --repair-from", r.From, gap)
	case gap != "" && !r.AcceptPartial:
		return nil, fmt.Errorf("topic %q no longer covers the window of %s: %s\nnothing was changed; to rebuild all the same, "+
			"and let through copies of the events that are gone, pass --accept-partial", r.From, dedup.FormatWindow(r.Window), gap)
	case gap != "":
		s.log.Warn("the window is not covered, so copies of the events that are gone will pass, and count as late", "cause", gap)
	}
	return plan, nil
}

// findPositions takes each partition's from the log, or else from the group's own offsets, or else from Start.
func (r *rebuild) findPositions(ctx context.Context, s *session, old group.Logged, sameInput bool) (positions map[int32]lane.Position, err error) {
	indexes := wire.Indexes(r.input.Partitions)
	positions = map[int32]lane.Position{}
	if !old.Complete && sameInput {
		if positions, err = s.group.Mirrored(ctx, r.Input, indexes, group.AnyEpoch, true); err != nil {
			return nil, err
		}
	}
	maps.Copy(positions, old.Positions)
	ends, err := s.client.Offsets(ctx, r.Input, indexes, wire.End)
	if err != nil {
		return nil, err
	}
	unknown := slices.DeleteFunc(indexes, func(index int32) bool {
		_, known := positions[index]
		return known || old.Complete || (ends[index] == 0 && len(positions) > 0)
	})
	switch {
	case len(unknown) == 0 && r.Start.given:
		s.log.Warn("ignoring --start, since the group's own positions are known")
		fallthrough
	case len(unknown) == 0:
		return positions, nil
	case !r.Start.given:
		return nil, fmt.Errorf("group %q has no record of how far it has read partitions %v of topic %q\nsay where to go on with --start: group:NAME "+
			"takes over from another deduplicator; earliest or a time repeats tombstones, records with no id, and whatever the output no longer holds; "+
			"latest passes over all that is unread", r.Group, unknown, r.Input)
	}
	if other := r.Start.group; other != "" && other != r.Group {
		if members, _, err := s.client.Attendees(ctx, other); err != nil {
			return nil, err
		} else if len(members) > 0 {
			return nil, fmt.Errorf("group %q still has %d members, which may be writing: stop them, wait until their session has timed out, and run this again", other, len(members))
		}
	}
	starts, err := r.Start.offsets(ctx, s.client, r.input.Topic)
	for _, index := range unknown {
		positions[index] = lane.Position{Next: starts[index]}
	}
	return positions, err
}

// planRepair rewinds the positions if a repair is asked for, and carries on one that the group has not finished.
func (r *rebuild) planRepair(ctx context.Context, s *session, plan *rebuildPlan, old group.Logged) (err error) {
	repair := &lane.Repair{Until: map[int32]int64{}}
	var starts map[int32]int64
	switch d := old.Definition; {
	case d != nil && d.Repair != nil && old.Rebuilding: // its positions were not rewound yet
		starts = d.Start
		fallthrough
	case d != nil && d.Repairing(plan.reached):
		repair.ID, plan.definition.Repair = d.Repair.ID, repair
		maps.Copy(repair.Until, d.Repair.Until)
	case d != nil && !slices.Equal(d.ID, plan.definition.ID): // if it is the same, the wrong rule was an earlier epoch's
		repair.ID = d.ID
	}
	if r.RepairFrom.given {
		starts, err = r.RepairFrom.offsets(ctx, s.client, r.input.Topic)
		plan.definition.Repair = repair
	}
	plan.positions = maps.Clone(plan.reached)
	for index, start := range starts {
		at := plan.reached[index]
		repair.Until[index] = max(repair.Until[index], at.Next)
		plan.positions[index] = lane.Position{Next: min(start, at.Next), Latest: at.Latest}
	}
	return err
}

// planReplay finds the part of the source that unread input may be a copy of. gap says why the source lacks some of it.
func (r *rebuild) planReplay(ctx context.Context, s *session, plan *rebuildPlan) (gap string, err error) {
	indexes := wire.Indexes(r.source.Partitions)
	if plan.from, err = s.client.Offsets(ctx, r.From, indexes, wire.Start); err != nil {
		return "", err
	}
	// After the positions, so that all that was delivered up to them is below these.
	if plan.until, err = s.client.Offsets(ctx, r.From, indexes, wire.End); err != nil {
		return "", err
	}
	reached, err := r.timeReached(ctx, s, plan)
	if err != nil {
		return "", err
	}
	needed := int64(0) // copies of events up to this time are a window behind all unread input
	if r.Window != dedup.Forever {
		needed = max(reached-r.Window.Milliseconds(), 0)
	}
	if plan.missed, gap, err = r.timeLost(ctx, s, plan); err != nil || plan.missed <= needed {
		gap = ""
	}
	// As much again as a running group holds beyond its window, for input that is out of order.
	// A repair takes all: to it, a record whose delivered copy is left out is not late but missing.
	if oldest := needed - r.Window.Milliseconds()/4; err == nil && oldest > 0 && plan.definition.Repair == nil {
		var firsts map[int32]int64
		firsts, err = offsetsAt(ctx, s.client, r.source.Topic, oldest)
		for index, offset := range firsts {
			if offset > plan.from[index] {
				plan.from[index], plan.missed = offset, max(plan.missed, oldest)
			}
		}
	}
	return gap, err
}

// timeReached returns a time that all unread input has reached and the source has too, or zero.
func (r *rebuild) timeReached(ctx context.Context, s *session, plan *rebuildPlan) (int64, error) {
	const lastFew = 100 // offsets, so that markers and aborted records seldom fill them
	tails, unread := map[int32]int64{}, map[int32]int64{}
	for index, end := range plan.until {
		tails[index] = max(end-lastFew, plan.from[index])
	}
	delivered, err := s.client.Times(ctx, r.From, tails, lastFew)
	if err != nil {
		return 0, err
	}
	reached := int64(0)
	for _, times := range delivered {
		reached = max(reached, times[len(times)/2])
	}
	for index := range r.input.Partitions {
		unread[index] = plan.positions[index].Next
	}
	waiting, err := s.client.Times(ctx, r.Input, unread, lastFew)
	for _, times := range waiting {
		reached = min(reached, times[len(times)/2], times[0])
	}
	return min(reached, time.Now().UnixMilli()), err
}

// timeLost returns the time up to which the source may have lost records, and how, or zero if it has lost none.
func (r *rebuild) timeLost(ctx context.Context, s *session, plan *rebuildPlan) (lost int64, how string, err error) {
	now := time.Now().UnixMilli()
	millis := func(setting string) int64 {
		value, _ := strconv.ParseInt(r.source.settings[setting], 10, 64)
		return max(value, 0)
	}
	if r.source.compacted() && slices.Max(slices.Collect(maps.Values(plan.until))) > 0 {
		lost, how = max(now-millis("min.compaction.lag.ms"), 0), "it is compacted, so it may lack a key's earlier events"
	}
	firsts, err := s.client.Times(ctx, r.From, plan.from, 1)
	for index, start := range plan.from {
		deleted := now
		if times := firsts[index]; times != nil {
			deleted = min(times[0], now)
		}
		if start > 0 && deleted > lost {
			lost, how = deleted, fmt.Sprintf("the records of partition %d up to %s are deleted", index, time.UnixMilli(deleted).UTC().Format(time.RFC3339))
		}
	}
	return lost, how, err
}
