package member

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// goal is the offsets up to which the whole group must deliver before a member with UntilEnd is done.
type goal map[int32]int64

// await returns [ErrDone] once the goal is reached. own lists the term's sources.
func (g goal) await(ctx context.Context, env Env, m *mirror, own []int32) error {
	all, lowered := slices.Collect(maps.Keys(g)), time.Now()
	for {
		positions, pause := m.own(), pollInterval/5
		if g.reached(own, positions) && !g.reached(all, positions) {
			shown, err := m.read(ctx, all)
			if err != nil {
				return err
			}
			maps.Copy(shown, positions)
			positions, pause = shown, pollInterval
		}
		var err error
		if g.reached(all, positions) {
			pause, err = pollInterval, confirm(ctx, env, positions)
		} else if time.Since(lowered) > watchInterval {
			lowered, err = time.Now(), g.lower(ctx, env)
		}
		if err != nil {
			return err
		}
		if err := wire.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func (g goal) reached(sources []int32, positions map[int32]spec.Position) bool {
	return !slices.ContainsFunc(sources, func(source int32) bool { return positions[source].Next < g[source] })
}

// confirm returns [ErrDone] unless a position is of records that the input has lost, so that new ones may lie below it.
func confirm(ctx context.Context, env Env, positions map[int32]spec.Position) error {
	diverged, err := env.group().Diverged(ctx, env.Job.Input, positions)
	if err != nil || len(diverged) > 0 {
		return err
	}
	return ErrDone
}

// lower gives up the offsets that a truncation has taken away.
func (g goal) lower(ctx context.Context, env Env) error {
	ends, err := env.Client.Offsets(ctx, env.Job.Input, slices.Collect(maps.Keys(g)), wire.End)
	for source, end := range ends {
		g[source] = min(g[source], end)
	}
	return err
}
