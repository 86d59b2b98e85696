package rebuild

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/provision"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// replay is the delivered events that unread input may be a copy of.
type replay struct {
	// from and until bound what is read of each partition.
	from, until map[int32]int64
	// missed is the time up to which delivered events may be left out, or zero.
	missed int64
	// gap says why the topic lacks some that are needed, or is empty.
	gap string
}

func (r *rebuild) planReplay(ctx context.Context, d *spec.Definition, sources plan.Table) (p replay, err error) {
	client, indexes := r.env.Client, wire.Indexes(r.from.Partitions)
	p.from, err = client.Offsets(ctx, r.from.Name, indexes, wire.Start)
	if err != nil {
		return p, err
	}
	// After the positions, so that all that was delivered up to them is below these.
	p.until, err = client.Offsets(ctx, r.from.Name, indexes, wire.End)
	if err != nil {
		return p, err
	}
	reached, err := r.timeReached(ctx, &p, sources)
	if err != nil {
		return p, err
	}
	p.missed, p.gap, err = r.timeLost(ctx, &p)
	if err != nil {
		return p, err
	}
	needed := int64(0) // copies of events up to this time are a window behind all unread input
	if d.Window != dedup.Forever {
		needed = max(reached-d.Window.Milliseconds(), 0)
	}
	if p.missed <= needed {
		p.gap = ""
	}
	// As much again as a running group holds beyond its window, for input that is out of order.
	// A repair takes all: to it, a record whose delivered copy is left out is not late but missing.
	oldest := needed - d.Window.Milliseconds()/4
	if oldest <= 0 || d.Repair != nil {
		return p, nil
	}
	firsts, err := provision.OffsetsAt(ctx, client, r.from.Topic, oldest)
	for index, offset := range firsts {
		if offset > p.from[index] {
			p.from[index], p.missed = offset, max(p.missed, oldest)
		}
	}
	return p, err
}

// timeReached returns a time that all unread input has reached and the delivered events have too, or zero.
func (r *rebuild) timeReached(ctx context.Context, p *replay, sources plan.Table) (int64, error) {
	const lastFew = 100 // offsets, so that a transactional writer's markers and aborted records seldom fill them
	tails, unread := map[int32]int64{}, map[int32]int64{}
	for index, end := range p.until {
		tails[index] = max(end-lastFew, p.from[index])
	}
	delivered, err := r.env.Client.Times(ctx, r.from.Name, tails, lastFew)
	if err != nil {
		return 0, err
	}
	reached := int64(0)
	for _, times := range delivered {
		reached = max(reached, times[len(times)/2])
	}
	for source := range r.input.Partitions {
		unread[source] = sources[source].Reached.Next
	}
	waiting, err := r.env.Client.Times(ctx, r.input.Name, unread, lastFew)
	for _, times := range waiting {
		reached = min(reached, times[len(times)/2], times[0])
	}
	return min(reached, time.Now().UnixMilli()), err
}

// timeLost returns the time up to which the topic may have lost records, and how, or zero if it has lost none.
func (r *rebuild) timeLost(ctx context.Context, p *replay) (lost int64, how string, err error) {
	now := time.Now().UnixMilli()
	if r.from.Compacted() && slices.Max(slices.Collect(maps.Values(p.until))) > 0 {
		lag, _ := strconv.ParseInt(r.from.Settings["min.compaction.lag.ms"], 10, 64) // an unknown one counts as none
		lost, how = max(now-max(lag, 0), 0), "it is compacted, so it may lack a key's earlier events"
	}
	firsts, err := r.env.Client.Times(ctx, r.from.Name, p.from, 1)
	for index, start := range p.from {
		deleted := now
		if times := firsts[index]; times != nil {
			deleted = min(times[0], now)
		}
		if start > 0 && deleted > lost {
			lost = deleted
			how = fmt.Sprintf("the records of partition %d up to %s are deleted", index, time.UnixMilli(lost).UTC().Format(time.RFC3339))
		}
	}
	return lost, how, err
}
