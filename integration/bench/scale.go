package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"
)

// fixedHeap is what a member may use however few ids it holds.
const fixedHeap = 256 * mebibyte

// scale measures one member at two sizes of its state. At each it starts on
// the same length of backlog, so only the ids that it holds differ.
type scale struct {
	options
	IDs   int `name:"ids" default:"20000000" help:"The smaller size. Each size is measured over this many ids, with the size in the middle."`
	Times int `default:"10" help:"The larger size, as a multiple of the smaller."`
}

func (s *scale) Validate() error {
	if s.Times < 2 || s.Records > s.recordsFor(s.IDs/2) {
		return errors.New("want --times of at least 2, and --ids of at least twice --records")
	}
	return s.wantOneMember()
}

func (s *scale) run(ctx context.Context) error {
	column := func(ids int) string { return "around " + formatNumber(float64(ids), 0) + " ids" }
	results := newTable(column(s.IDs))
	s.later = s.recordsFor(s.IDs*s.Times+s.IDs/2) - s.Records
	err := withOneMember(ctx, &s.options, func(ctx context.Context, t *trial) error {
		for _, ids := range []int{s.IDs, s.IDs * s.Times} {
			figures, err := s.measureAround(ctx, t, ids)
			if err != nil {
				return fmt.Errorf("%s: %w", column(ids), err)
			}
			results.add(column(ids), figures)
		}
		return nil
	})
	if err == nil {
		printResults(s.describe(), s.Rounds, results.markdown())
	}
	return err
}

func (s *scale) measureAround(ctx context.Context, t *trial, ids int) ([]figure, error) {
	if err := t.grow(ctx, s.recordsFor(ids-s.IDs/2)); err != nil {
		return nil, err
	}
	if err := t.topUp(ctx, s.recordsFor(s.IDs)); err != nil {
		return nil, err
	}
	// A virtual machine may drop idle pages although it has memory to spare, and the larger state has lain idle for longer.
	if err := errors.Join(t.cacheState(ctx, true), touchFreeMemory()); err != nil {
		return nil, err
	}
	const sampleInterval = 250 * time.Millisecond
	var heap float64
	var sampled time.Time
	measured, err := t.drain(ctx, compiledWarmUp, math.MaxInt64, func() error {
		if time.Since(sampled) < sampleInterval {
			return nil
		}
		inUse, err := t.metric(ctx, "go_memstats_heap_inuse_bytes")
		heap, sampled = max(heap, inUse), time.Now()
		return err
	})
	if err != nil {
		return nil, err
	}
	held, heldErr := t.metric(ctx, "kdedup_ids_held")
	peak, peakErr := t.memory(peakResident)
	stopErr := t.stopShort(ctx, t.input.Sent())
	onDisk, diskErr := directoryBytes(t.stateRoot())
	return append(measured.figures(),
		figure{name: "ids held at the end", value: held},
		figure{name: "peak Go heap in use, MiB", value: heap / mebibyte},
		figure{name: "  above 256 MiB, B per id", value: max(0, heap-fixedHeap) / held, decimals: 2},
		figure{name: "peak memory, MiB", value: peak / mebibyte},
		figure{name: "state directory, B per id", value: onDisk / held, decimals: 1},
	), errors.Join(heldErr, peakErr, stopErr, diskErr)
}
