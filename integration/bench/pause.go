package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"
)

// pause measures the longest silence of any output partition while records
// flow and the group changes. The group starts at the contestant's size.
type pause struct {
	options
	Rate     int           `default:"5000" help:"Records per second while the group changes."`
	Settle   time.Duration `default:"5s" help:"Time that each change is watched after the lanes are shared out."`
	Standbys int           `placeholder:"N" help:"Give kdedup-topic-3 so many standbys, and measure instead a member that stops, and one that is killed. This sends 18 million more records."`
}

// recentRecords follow the input when a member is to be killed. They bring its timestamps to half an hour before
// the benchmark began, since a takeover of records that are over an hour old waits as it does in a backfill.
const recentRecords = 18_000_000

func (p *pause) Validate() error {
	if p.Standbys != 0 && (p.Standbys < 0 || p.Baseline != "" || !slices.Equal(p.Contestants, []string{threeMembers})) {
		return fmt.Errorf("--standbys takes a positive number, --contestants %s, and no --baseline", threeMembers)
	}
	for _, name := range p.Contestants {
		if c, ok := contestants[name]; ok && c.program != kdedupProgram {
			return fmt.Errorf("pause follows kdedup's lanes, so it cannot measure %s", name)
		}
	}
	return nil
}

func (p *pause) measure(ctx context.Context, t *trial) ([]figure, error) {
	changes := p.changeGroup
	if p.Standbys > 0 {
		changes, t.flags = p.loseMembers, []string{"--standbys", strconv.Itoa(p.Standbys)}
		if err := t.input.Send(ctx, max(p.Records+recentRecords-t.input.Sent(), 0)); err != nil {
			return nil, err
		}
	}
	if err := t.startAndCatchUp(ctx); err != nil {
		return nil, err
	}
	output, err := t.watch(ctx)
	if err != nil {
		return nil, err
	}
	defer output.close()
	stopFlow := t.input.Flow(ctx, p.Rate)
	figures, err := changes(ctx, t, output)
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

// loseMembers stops a member, and later kills one. Each time all standbys are up to date, and the member stays away.
func (p *pause) loseMembers(ctx context.Context, t *trial, output *watcher) ([]figure, error) {
	leaver := func() *member {
		m := t.running[len(t.running)-1]
		t.running = t.running[:len(t.running)-1]
		return m
	}
	figures := []figure{{name: "ids held, millions", value: float64(t.input.Sent()) * (1 - p.Duplicates) / 1e6}}
	for _, step := range []struct {
		name   string
		change func() error
	}{
		{"no change", func() error { return nil }},
		{"member stopped", func() error { return leaver().stop(ctx) }},
		{"member back on its disk", t.addMember},
		{"member killed", func() error { leaver().kill(); return nil }},
	} {
		err := t.await(ctx, "the standbys to catch up", func() (bool, error) {
			return !slices.ContainsFunc(t.running, func(m *member) bool { return !m.isStandingBy() }), nil
		})
		if err != nil {
			return nil, err
		}
		if _, err := output.awaitFlow(ctx, time.Now()); err != nil {
			return nil, err
		}
		d, err := p.observe(ctx, t, output, step.change)
		if err != nil {
			return nil, err
		}
		figures = append(figures, seconds(step.name+": longest pause", d.pause))
	}
	return figures, nil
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
