package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// RebuildConfig describes a rebuild. Of its [Config], Brokers and Group are enough if the group has state:
// Input, Output, ID, Window, Scope and Lanes then default to the group's, and change them if they are set.
// Start counts only if the group's own positions are lost, or it is new.
type RebuildConfig struct {
	Config
	// From is the topic of delivered events that is replayed. The default is Output.
	From string
	// Without lists ids to leave out. A composite one has its parts separated by tabs, or in a JSON array.
	// Each part is read as by [dedup.Rule.Meanings]. With RepairFrom they count as overused from then on,
	// so that the repair delivers all their records that the output lacks.
	Without []string
	// RepairFrom, if set, makes the next run read the input again from there, and deliver what the output lacks.
	RepairFrom Start
	// AcceptPartial goes on although From no longer holds a whole window. What may lack its original then counts as late.
	AcceptPartial bool
	// Progress, if set, is told how far each long step has come. Calls may overlap.
	Progress func(step string, progress Progress)
}

// mostRepairedIDs bounds the ids that a repair leaves out, since each snapshot in the log lists them.
const mostRepairedIDs = 10_000

// ConfigError is a fault in a configuration, as opposed to a failure of the work.
type ConfigError struct{ error }

func (e ConfigError) Unwrap() error { return e.error }

// inherit takes the settings that were not given from the group.
func (r *RebuildConfig) inherit(ctx context.Context) error {
	if r.Group == "" && (r.Input == "" || r.Output == "") {
		return ConfigError{errors.New("give --group, or --input and --output")}
	}
	r.Group = cmp.Or(r.Group, spec.DefaultGroup(r.Input, r.Output))
	given := r.Config // with stand-ins for the rest, so that its faults are found with no broker
	given.Input, given.Output = cmp.Or(r.Input, "_input"), cmp.Or(r.Output, "_output")
	if len(r.ID) == 0 {
		given.ID = []string{"key"}
	}
	_, err := given.complete()
	if err := errors.Join(err, r.checkFlags()); err != nil {
		return ConfigError{err}
	}
	client, err := wire.Connect(ctx, r.Brokers, r.Security, cmp.Or(r.Logger, slog.Default()))
	if err != nil {
		return err
	}
	defer client.Close()
	d, err := group.Group{Client: client, Name: r.Group}.Definition(ctx)
	switch {
	case err != nil:
		return err
	case d != nil:
		r.Input, r.Output = cmp.Or(r.Input, d.Input.Name), cmp.Or(r.Output, d.Output.Name)
		r.Window, r.Scope, r.Lanes = cmp.Or(r.Window, d.Window), cmp.Or(r.Scope, Scope(d.Scope())), cmp.Or(r.Lanes, int(d.Lanes))
		if len(r.ID) == 0 {
			r.ID = d.ID
		}
	case r.Input == "" || r.Output == "" || len(r.ID) == 0:
		return fmt.Errorf("group %q has no state to take its settings from: check --group, or give --input, --output and --id, "+
			"and --window and --scope unless they were the defaults", r.Group)
	}
	return nil
}

// checkFlags checks those that run does not have.
func (r *RebuildConfig) checkFlags() error {
	switch {
	case r.RepairFrom.point.Kind == spec.StartAfter || r.RepairFrom.point.Kind == spec.StartLatest:
		return errors.New("--repair-from takes earliest or a time")
	case r.RepairFrom.point.Given() && len(r.Without) > mostRepairedIDs:
		return fmt.Errorf("--without lists %d ids, and a repair takes at most %d: if so many are wrong, repair with another --id",
			len(r.Without), mostRepairedIDs)
	case r.From == "":
		return nil
	case r.From == r.Input:
		return fmt.Errorf("--from is the input, %q, where a dropped copy would pass for a delivered event: name a topic of delivered events", r.From)
	}
	return wire.CheckName("--from", r.From, wire.LongestTopic)
}
