package audit

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// GroupReport describes the group whose positions a verification has used.
type GroupReport struct {
	Name string `json:"name"`
	// Kdedup is false for a consumer group with no kdedup state, of which only the offsets are known.
	Kdedup bool `json:"kdedup"`
	// Rebuilt says that the older part of the output may have been written under other settings.
	Rebuilt bool `json:"rebuilt"`
	// Repairing says that old input is still to be read again.
	Repairing bool `json:"repairing"`
	// OtherSettings lists, as flags, those of its settings that the verification was not given.
	OtherSettings []string `json:"other_settings,omitempty"`
}

// groupState is what the group that writes the output says of its work. The zero value says nothing.
type groupState struct {
	report *GroupReport
	// unknown says why there is no report.
	unknown      string
	perPartition bool
	overused     map[string]bool // by id

	// These hold input offsets, by partition.
	began      map[int32]int64 // where the group's work begins
	positions  map[int32]int64 // all that it keeps below these is in the output
	repaired   map[int32]int64 // a repair may have appended records from below these
	repairFrom map[int32]int64 // where the present incarnation's repair begins
}

// readGroup must be called before the output's ends are taken, so that all that the positions cover is below those.
func (c cluster) readGroup(ctx context.Context, config *VerifyConfig) (groupState, error) {
	input, err := c.topic(ctx, "--input", c.Input)
	if err != nil {
		return groupState{}, err
	}
	if config.Group != "" {
		return c.readNamedGroup(ctx, config, input)
	}
	d, err := c.findGroup(ctx, config.Output)
	if err != nil {
		return groupState{unknown: err.Error()}, ctx.Err()
	}
	return c.readKdedupGroup(ctx, d, input)
}

func (c cluster) readNamedGroup(ctx context.Context, config *VerifyConfig, input wire.Topic) (groupState, error) {
	d, logErr := group.Group{Client: c.Client, Name: config.Group}.Definition(ctx)
	switch {
	case wire.Forbidden(logErr):
		// Kafka gives this answer for a topic that does not exist too, so the group may be another program's.
	case logErr != nil:
		return groupState{}, logErr
	case d != nil && !c.isCopiedBy(d, config.Output):
		return groupState{}, fmt.Errorf("group %q copies topic %q to %q: check --group, --input and --output",
			config.Group, d.Input.Name, d.Output.Name)
	case d != nil:
		return c.readKdedupGroup(ctx, d, input)
	}
	committed, err := c.Committed(ctx, config.Group, input.Name, wire.Indexes(input.Partitions), false)
	switch {
	case err != nil:
		return unreadableGroup(config.Group, err)
	case len(committed) == 0 && logErr != nil:
		return unreadableGroup(config.Group, logErr)
	case len(committed) == 0:
		return groupState{}, fmt.Errorf("group %q has no kdedup state, and no offsets for topic %q: check --group, or leave it out",
			config.Group, input.Name)
	}
	state := groupState{report: &GroupReport{Name: config.Group}, positions: map[int32]int64{}}
	for partition, at := range committed {
		state.positions[partition] = at.Offset
	}
	return state, nil
}

// unreadableGroup lets a verification go on without a right that only the group needs.
func unreadableGroup(name string, cause error) (groupState, error) {
	if !wire.Forbidden(cause) {
		return groupState{}, cause
	}
	return groupState{unknown: fmt.Sprintf("cannot read group %q: %v", name, cause)}, nil
}

func (c cluster) readKdedupGroup(ctx context.Context, d *spec.Definition, input wire.Topic) (groupState, error) {
	if d.Input.ID != input.ID {
		return groupState{unknown: fmt.Sprintf("group %q read an earlier topic with the name %q", d.Group, input.Name)}, nil
	}
	g := group.Group{Client: c.Client, Name: d.Group}
	logged, err := g.Logged(ctx, d.Lanes, false, c.logProgress)
	if err != nil {
		return unreadableGroup(d.Group, err)
	}
	if logged.Definition != nil {
		d = logged.Definition // a rebuild may have come since
	}
	positions := logged.Sources.Positions()
	if !logged.Complete {
		// The offsets lag the log a little, which only leaves a little more pending.
		positions, err = g.Mirrored(ctx, input.Name, wire.Indexes(input.Partitions), d.Incarnation, false)
		if err != nil {
			return unreadableGroup(d.Group, err)
		}
		if len(positions) < len(d.Start) {
			return groupState{unknown: fmt.Sprintf("group %q has lost part of its log, and its offsets", d.Group)}, nil
		}
	}
	diverged, err := g.Diverged(ctx, input.Name, positions)
	if err != nil {
		return groupState{}, err
	}
	for partition, offset := range diverged {
		c.Logger.Warn("the input has lost records that the group has read, so those that were delivered show as foreign",
			"partition", partition, "diverged_at", offset)
		positions[partition] = spec.Position{Next: offset}
	}
	state := stateOf(d, positions)
	state.report.OtherSettings = c.otherSettings(d)
	for _, tally := range logged.Overused {
		state.overused[string(tally.ID)] = true
	}
	return state, nil
}

func stateOf(d *spec.Definition, positions map[int32]spec.Position) groupState {
	state := groupState{
		report:       &GroupReport{Name: d.Group, Kdedup: true, Rebuilt: d.Rebuilt, Repairing: d.Repairing(positions)},
		perPartition: d.PerPartition, overused: map[string]bool{},
		began: d.FirstStart(), positions: map[int32]int64{}, repaired: map[int32]int64{},
	}
	if d.Repair != nil {
		state.repairFrom = d.Start
	}
	for partition, at := range positions {
		state.positions[partition] = at.Next
		state.repaired[partition] = max(d.Repaired[partition], d.RepairUntil(partition)) // version 1 has only the second
	}
	for _, id := range d.Overused {
		state.overused[string(id)] = true
	}
	return state
}

func (j *job) otherSettings(d *spec.Definition) (flags []string) {
	if !slices.Equal(d.ID, j.rule.Parts()) {
		flags = append(flags, "--id "+strings.Join(d.ID, " --id "))
	}
	if d.Window != j.Window {
		flags = append(flags, "--window "+dedup.FormatWindow(d.Window))
	}
	if j.Scope != "" && string(j.Scope) != d.Scope() {
		flags = append(flags, "--scope "+d.Scope())
	}
	return flags
}

// openOutput voids the group's position where a transaction is still open that began before the position was read.
// A transactional writer's commit may be marked in its offsets and not yet in the output.
func (c cluster) openOutput(ctx context.Context, name string, state *groupState) (*source, error) {
	topic, err := c.topic(ctx, "--output", name)
	if err != nil {
		return nil, err
	}
	written, err := c.Offsets(ctx, name, wire.Indexes(topic.Partitions), wire.End)
	if err != nil {
		return nil, err
	}
	output, err := c.open(ctx, "--output", name, wire.Stable)
	if err != nil {
		return nil, err
	}
	for partition, end := range written {
		if output.ranges[partition].To < end {
			delete(state.positions, partition)
		}
	}
	return output, nil
}
