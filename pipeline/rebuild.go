package pipeline

import (
	"cmp"
	"context"
	"errors"

	"github.com/kdedup/kdedup/pipeline/internal/member"
	"github.com/kdedup/kdedup/pipeline/internal/rebuild"
)

// Rebuilt says what a rebuild found.
type Rebuilt struct {
	// Records counts those that it read from a topic or found in the group's log, IDs those among them whose id is now
	// remembered, FromLog the part of IDs that the log gave, and LeftOut the records that Without names.
	Records int64 `json:"records"`
	IDs     int64 `json:"ids"`
	FromLog int64 `json:"from_log"`
	LeftOut int64 `json:"left_out"`
	// Repair says that the next run begins by reading old input again.
	Repair bool `json:"repair"`
	// NotFound lists the entries of Without that no record had.
	NotFound []string `json:"not_found"`
}

// Rebuild makes a stopped group's state again, by remembering every committed record of its output as delivered.
// If it is there to change Lanes, Window or Scope, or for Without, it takes the ids from the group's log instead,
// and adds the output's for a wider window. A repair with the same ID uses the log where the output is too short.
//
// It changes nothing until all its checks have passed. If it is interrupted after that, the group refuses to run
// until a rebuild has been completed. If a member died while it was delivering, Rebuild first waits 15 seconds
// for what that member may still have on its way.
func Rebuild(ctx context.Context, config RebuildConfig) (Rebuilt, error) {
	if err := config.inherit(ctx); err != nil {
		return Rebuilt{}, err
	}
	p, err := New(config.Config)
	if err != nil {
		return Rebuilt{}, ConfigError{err}
	}
	config.From = cmp.Or(config.From, config.Output)
	without, err := rebuild.ParseWithout(config.Without, p.rule)
	if err := errors.Join(config.checkFlags(), err); err != nil {
		return Rebuilt{}, ConfigError{err}
	}
	options := rebuild.Options{
		From: config.From, Without: without, RepairFrom: config.RepairFrom.point, AcceptPartial: config.AcceptPartial,
	}
	if config.Progress != nil {
		options.Progress = func(step string, done, total int64) { config.Progress(step, Progress{done, total}) }
	}
	var result rebuild.Result
	err = p.withEnv(ctx, func(env member.Env) (err error) {
		result, err = rebuild.Run(ctx, env, options)
		return err
	})
	return Rebuilt(result), err
}
