package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// pause measures the longest silence of any output partition while records
// flow and the group changes. The group starts at the contestant's size.
type pause struct {
	options
	Rate   int           `default:"5000" help:"Records per second while the group changes."`
	Settle time.Duration `default:"5s" help:"Time that each change is watched after the lanes are shared out."`
}

func (p *pause) Validate() error {
	for _, name := range p.Contestants {
		if c, ok := contestants[name]; ok && c.program != kdedupProgram {
			return fmt.Errorf("pause follows kdedup's lanes, so it cannot measure %s", name)
		}
	}
	return nil
}

func (p *pause) measure(ctx context.Context, t *trial) ([]figure, error) {
	if err := t.startAndCatchUp(ctx); err != nil {
		return nil, err
	}
	output, err := t.watch(ctx)
	if err != nil {
		return nil, err
	}
	defer output.close()
	stopFlow := t.input.Flow(ctx, p.Rate)
	figures, err := p.changeGroup(ctx, t, output)
	if err := errors.Join(err, stopFlow()); err != nil {
		return nil, err
	}
	return figures, t.catchUp(ctx)
}

func (p *pause) changeGroup(ctx context.Context, t *trial, output *watcher) ([]figure, error) {
	if _, err := output.awaitFlow(ctx, time.Now()); err != nil {
		return nil, err
	}
	steady, err := p.observe(ctx, t, output, func() error { return nil })
	if err != nil {
		return nil, err
	}
	added, err := p.observe(ctx, t, output, t.addMember)
	if err != nil {
		return nil, err
	}
	var worst disturbance
	for i := range t.running {
		restart, err := p.observe(ctx, t, output, func() error { return t.restartMember(ctx, i) })
		if err != nil {
			return nil, err
		}
		worst = disturbance{max(worst.pause, restart.pause), max(worst.untilBalanced, restart.untilBalanced)}
	}
	return []figure{
		seconds("no change: longest pause", steady.pause),
		seconds("member added: longest pause", added.pause),
		seconds("member added: until it has its lanes", added.untilBalanced),
		seconds("rolling restart: longest pause", worst.pause),
		seconds("rolling restart: SIGTERM until lanes are back", worst.untilBalanced),
	}, nil
}

type disturbance struct{ pause, untilBalanced time.Duration }

// observe makes a change, and watches until the output has settled.
func (p *pause) observe(ctx context.Context, t *trial, output *watcher, change func() error) (d disturbance, err error) {
	began := time.Now()
	if err := change(); err != nil {
		return d, err
	}
	if err := t.await(ctx, "the lanes to be shared out", func() (bool, error) { return t.balanced(), nil }); err != nil {
		return d, err
	}
	d.untilBalanced = time.Since(began)
	if err := t.hold(ctx, p.Settle); err != nil {
		return d, err
	}
	// Ending on a flowing output means that no pause is cut short.
	ended, err := output.awaitFlow(ctx, time.Now())
	if err != nil {
		return d, err
	}
	seen, err := output.seen()
	d.pause = seen.longestPause(t.Partitions, began, ended)
	return d, err
}
