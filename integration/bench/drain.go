package main

import (
	"context"
	"log/slog"
	"math"
	"time"
)

const (
	// trustedStretch is the shortest warm stretch in which the polling interval
	// and the kernel's CPU ticks make an error of under 1 %.
	trustedStretch = 100 * pollInterval
	// compiledWarmUp lets a Go program's buffers and heap reach their size.
	compiledWarmUp = 500 * time.Millisecond
	// latestWarm is the share of the backlog at which a warm-up is cut short, to leave something to measure.
	latestWarm = 0.6
)

// The rows that a drain's figures begin with.
const (
	rateRow = iota
	cpuRow
	brokerCPURow
	warmUpRow
	stretchRow
)

// drain measures how fast a contestant works through a full topic.
type drain struct {
	options
	Stretch       time.Duration `default:"${stretch}" help:"Stop a contestant once it has been warm for this long."`
	StreamsWarmUp time.Duration `default:"12s" help:"Time that Kafka Streams works, from its first commit, before it counts as warm."`
}

func (d *drain) measure(ctx context.Context, t *trial) ([]figure, error) {
	warmUp := compiledWarmUp
	if t.program == streamsProgram {
		warmUp = d.StreamsWarmUp
	}
	marks, err := t.drain(ctx, warmUp, d.Stretch, nil)
	if err != nil {
		return nil, err
	}
	peak, err := t.memory(peakResident)
	if err != nil {
		return nil, err
	}
	figures := append(marks.figures(), figure{name: "peak memory, MiB", value: peak / mebibyte, compared: true})
	return figures, t.stopShort(ctx, marks.end.committed.records())
}

// A stretch is the measured part of a drain.
type stretch struct {
	firstCommit, from, to, end mark
	records                    float64 // NaN if no two commits were warm
}

// drain starts the members, and returns with them running once they have been
// warm for long enough or have committed everything. It calls any sample at each commit.
func (t *trial) drain(ctx context.Context, warmUp, enough time.Duration, sample func() error) (stretch, error) {
	marks, records := []mark{{committed: make(offsets, t.Partitions)}}, t.input.Sent()
	copy(marks[0].committed, t.handled)
	if err := t.start(); err != nil {
		return stretch{}, err
	}
	var s stretch
	err := t.await(ctx, "the group to drain the input", func() (bool, error) {
		committed, err := t.committed(ctx)
		if err != nil || committed.records() <= marks[len(marks)-1].committed.records() {
			return false, err
		}
		next, err := t.mark(committed)
		next.warm = t.balanced() && len(marks) > 1 && (next.at.Sub(marks[1].at) >= warmUp || next.share(marks[0], records) >= latestWarm)
		marks = append(marks, next)
		if err == nil && sample != nil {
			err = sample()
		}
		s = newStretch(marks, records)
		return committed.records() == records || s.elapsed() >= enough, err
	})
	if err == nil && (s.elapsed() < trustedStretch || s.warmUp() < warmUp) {
		slog.Warn("the warm-up or the stretch is too short to trust: give it more records", "warm_up", s.warmUp(), "stretch", s.elapsed())
	}
	return s, err
}

func newStretch(marks []mark, records int) stretch {
	s := stretch{firstCommit: marks[1], from: marks[1], to: marks[1], end: marks[len(marks)-1], records: math.NaN()}
	if first, last, ok := warmStretch(marks, records); ok {
		s.from, s.to = marks[first], marks[last]
		s.records = float64(s.to.committed.records() - s.from.committed.records())
	}
	return s
}

func (s stretch) warmUp() time.Duration { return s.from.at.Sub(s.firstCommit.at) }

func (s stretch) elapsed() time.Duration { return s.to.at.Sub(s.from.at) }

func (s stretch) figures() []figure {
	return []figure{
		rateRow:      {name: "records/s", value: s.records / s.elapsed().Seconds(), compared: true},
		cpuRow:       {name: "CPU µs per record", value: (s.to.cpu - s.from.cpu) * 1e6 / s.records, decimals: 2, compared: true},
		brokerCPURow: {name: "broker CPU µs per record", value: (s.to.brokerCPU - s.from.brokerCPU) * 1e6 / s.records, decimals: 2},
		warmUpRow:    {name: "warm-up, s", value: s.warmUp().Seconds(), decimals: 1},
		stretchRow:   {name: "warm stretch, s", value: s.elapsed().Seconds(), decimals: 1},
	}
}
