package main

import (
	"context"
	"log/slog"
	"math"
	"time"
)

// trustedStretch is the shortest warm stretch in which the polling interval
// and the kernel's CPU ticks make an error of under 1 %.
const trustedStretch = 200 * pollInterval

// drain measures how fast a contestant works through a full topic.
type drain struct{ options }

func (*drain) measure(ctx context.Context, t *trial) ([]figure, error) {
	marks := []mark{{at: time.Now(), committed: make(offsets, t.Partitions)}}
	if err := t.start(); err != nil {
		return nil, err
	}
	err := t.await(ctx, "the group to drain the input", func() (bool, error) {
		committed, err := t.committed(ctx)
		if err != nil || committed.records() <= marks[len(marks)-1].committed.records() {
			return false, err
		}
		next, err := t.mark(committed)
		marks = append(marks, next)
		return committed.records() == t.Records, err
	})
	if err != nil {
		return nil, err
	}
	peak, err := t.memory(peakResident)
	if err != nil {
		return nil, err
	}

	first, last, ok := warmStretch(marks, t.Records)
	from, to := marks[first], marks[last]
	records, elapsed := float64(to.committed.records()-from.committed.records()), to.at.Sub(from.at)
	if !ok {
		records = math.NaN()
	}
	if elapsed < trustedStretch {
		slog.Warn("the warm stretch is too short to trust: raise --records", "stretch", elapsed.Round(time.Millisecond))
	}
	end := marks[len(marks)-1]
	return []figure{
		{name: "records/s, warm", value: records / elapsed.Seconds(), compared: true},
		{name: "CPU µs per record, warm", value: (to.cpu - from.cpu) * 1e6 / records, decimals: 2, compared: true},
		{name: "broker CPU µs per record, warm", value: (to.brokerCPU - from.brokerCPU) * 1e6 / records, decimals: 2},
		{name: "peak memory, MiB", value: peak / mebibyte, compared: true},
		{name: "warm stretch, s", value: elapsed.Seconds(), decimals: 1},
		{name: "commits seen in it", value: float64(last - first)},
		{name: "whole run, s", value: end.at.Sub(marks[0].at).Seconds(), decimals: 1, compared: true},
		{name: "whole run, CPU s", value: end.cpu, decimals: 1},
	}, nil
}
