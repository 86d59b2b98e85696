package main

import (
	"context"
	"time"
)

// idle measures what a group that has caught up costs while no records come.
type idle struct {
	options
	Settle   time.Duration `default:"${settle}" help:"Time between catching up and measuring."`
	Duration time.Duration `default:"60s" help:"Time to measure."`
}

func (i *idle) measure(ctx context.Context, t *trial) ([]figure, error) {
	if err := t.startAndCatchUp(ctx); err != nil {
		return nil, err
	}
	return i.measureAtRest(ctx, t)
}

func (i *idle) measureAtRest(ctx context.Context, t *trial) ([]figure, error) {
	var ends [2]mark
	for end, wait := range []time.Duration{i.Settle, i.Duration} {
		if err := t.hold(ctx, wait); err != nil {
			return nil, err
		}
		var err error
		if ends[end], err = t.mark(nil); err != nil {
			return nil, err
		}
	}
	memory, err := t.memory(resident)
	from, to := ends[0], ends[1]
	percent := 100 / to.at.Sub(from.at).Seconds()
	return []figure{
		{name: "all members, % of a core", value: (to.cpu - from.cpu) * percent, decimals: 2, compared: true},
		{name: "broker, % of a core", value: (to.brokerCPU - from.brokerCPU) * percent, decimals: 2},
		{name: "memory, MiB", value: memory / mebibyte, compared: true},
	}, err
}
