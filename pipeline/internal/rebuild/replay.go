package rebuild

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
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
	// lost has, by partition, the time up to which records may be gone.
	lost map[int32]int64
	// reached is a time that all unread input has reached. Copies of events up to needed are a window behind that.
	reached, needed int64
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
	reached, surely, err := r.timeReached(ctx, &p, sources)
	if err != nil {
		return p, err
	}
	p.missed, p.gap, err = r.timeLost(ctx, &p)
	if err != nil {
		return p, err
	}
	p.reached = reached
	if d.Window != dedup.Forever {
		p.needed = max(reached-d.Window.Milliseconds(), 0)
	}
	if p.missed <= p.needed {
		p.gap = ""
	}
	// As much again as a running group holds beyond its window, for input that is out of order.
	// A repair takes all: to it, a record whose delivered copy is left out is not late but missing.
	oldest := p.needed - (reached - surely) - d.Window.Milliseconds()/4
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
// surely is no later, and rests on as much evidence as a running group would need to forget.
func (r *rebuild) timeReached(ctx context.Context, p *replay, sources plan.Table) (reached, surely int64, err error) {
	tails, unread := map[int32]int64{}, map[int32]int64{}
	for index, end := range p.until {
		tails[index] = max(end-manyTimes, p.from[index])
	}
	delivered, err := r.eventTimes(ctx, r.from.Name, tails, manyTimes)
	if err != nil {
		return 0, 0, err
	}
	reached, surely = timeDelivered(slices.Collect(maps.Values(delivered)))
	for source := range r.input.Partitions {
		unread[source] = sources[source].Reached.Next
	}
	waiting, err := r.eventTimes(ctx, r.input.Name, unread, someTimes)
	for _, times := range waiting {
		reached = min(reached, median(times), times[0])
	}
	reached = min(reached, time.Now().UnixMilli())
	return reached, min(surely, reached), err
}

// How many records are read for their times.
const (
	fewTimes  = 15
	someTimes = 100 // so that a transactional writer's markers and aborted records seldom fill as many offsets
	manyTimes = 500
)

// timeDelivered takes the last times of each partition. One with far fewer than the others may have nothing but strays.
func timeDelivered(tails [][]int64) (reached, surely int64) {
	last := func(times []int64, count int) []int64 { return times[max(len(times)-count, 0):] }
	longest := 0
	for _, times := range tails {
		reached, longest = max(reached, median(last(times, someTimes))), max(longest, len(times))
	}
	var recent []int64
	for _, times := range tails {
		if 2*len(times) >= longest {
			surely, recent = max(surely, median(times)), append(recent, median(last(times, fewTimes)))
		}
	}
	if len(recent) == 0 {
		return 0, 0
	}
	slices.Sort(recent)
	return reached, min(surely, recent[(len(recent)-1)/2]) // which more than half have reached
}

func median(times []int64) int64 { return slices.Sorted(slices.Values(times))[len(times)/2] }

// eventTimes is [wire.Client.Times] in milliseconds, without the records that have none.
func (r *rebuild) eventTimes(ctx context.Context, topic string, from map[int32]int64, count int) (map[int32][]int64, error) {
	read, err := r.env.Client.Times(ctx, topic, from, count)
	times := map[int32][]int64{}
	for index, timestamps := range read {
		for _, timestamp := range timestamps {
			if millis := decode.EventTime(timestamp); millis != batch.NoTime {
				times[index] = append(times[index], millis)
			}
		}
	}
	return times, err
}

// timeLost returns the time up to which the topic may have lost records, and how, or zero if it has lost none.
// It fills in p.lost.
func (r *rebuild) timeLost(ctx context.Context, p *replay) (lost int64, how string, err error) {
	now := time.Now().UnixMilli()
	if r.from.Compacted() && slices.Max(slices.Collect(maps.Values(p.until))) > 0 {
		lag, _ := strconv.ParseInt(r.from.Settings["min.compaction.lag.ms"], 10, 64) // an unknown one counts as none
		lost, how = max(now-max(lag, 0), 0), "it is compacted, so it may lack a key's earlier events"
	}
	firsts, err := r.eventTimes(ctx, r.from.Name, p.from, fewTimes)
	p.lost = map[int32]int64{}
	for index, start := range p.from {
		deleted := now
		if times := firsts[index]; times != nil {
			deleted = min(times[0], median(times), now) // the first may be a stray
		}
		if start > 0 {
			p.lost[index] = deleted
		}
		if start > 0 && deleted > lost {
			lost = deleted
			how = fmt.Sprintf("the records of partition %d up to %s are deleted", index, formatTime(lost))
		}
	}
	return lost, how, err
}
