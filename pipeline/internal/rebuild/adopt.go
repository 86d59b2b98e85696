package rebuild

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/identity"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/member"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// adoption tells the lanes of delivered records. Chunks of different partitions may be adopted at once.
type adoption struct {
	definition  *spec.Definition
	inheritance *Inheritance
	rule        *identity.Rule
	without     Without
	lanes       []*intake
	spare       sync.Pool // of *gathering

	// These are by partition, and belong to whoever adopts its chunk.
	tallies []tally
	// found is by entry of without.
	found []atomic.Bool
}

type tally struct {
	records, ids, leftOut int64
	// latest is the highest timestamp so far, not counting how far a stray one lay in the future.
	latest int64
	// inherited is the same of the input's partition with this number, when the rebuild began.
	inherited int64
}

// gathering holds events on their way to the lanes.
type gathering struct {
	ids    dedup.ID
	events [][]dedup.Event // by lane
}

// adopt reads the replay and the inherited ids into the lanes, and raises each source's Latest to what it finds there.
func (r *rebuild) adopt(ctx context.Context, logs *Logs, lanes []*lane.Lane, p *rebuildPlan) (Result, error) {
	a := &adoption{
		definition: p.definition, inheritance: p.inheritance, rule: r.env.Rule, without: r.options.Without,
		tallies: make([]tally, r.from.Partitions), found: make([]atomic.Bool, len(r.options.Without.entries)),
	}
	for index := range r.from.Partitions {
		if source := p.sources[index]; source != nil {
			a.tallies[index].inherited = source.Reached.Latest
		}
	}
	tasks, ctx := errgroup.WithContext(ctx)
	read := make(chan struct{})
	for _, l := range lanes {
		in := newIntake(l, r.env.Job.Memory/len(lanes))
		a.lanes = append(a.lanes, in)
		tasks.Go(func() error { return in.commitUntil(read, logs) })
	}
	var carried Carried
	tasks.Go(func() (err error) {
		defer close(read)
		if p.inheritance == nil || p.inheritance.ReadsOutput {
			if err := r.replay(ctx, a, p); err != nil {
				return err
			}
		}
		carried, err = logs.Carry(heirs{ctx, a})
		return err
	})
	if err := tasks.Wait(); err != nil {
		return Result{}, err
	}
	for index, t := range a.tallies {
		if source := p.sources[int32(index)]; source != nil {
			source.Reached.Latest = max(t.inherited, t.latest)
		}
	}
	return a.result(carried), nil
}

func (r *rebuild) replay(ctx context.Context, a *adoption, p *rebuildPlan) error {
	return r.env.Client.ReadConcurrently(ctx, wire.Reading{
		Topic: r.from.Name, From: p.from, Until: p.until, Progress: r.progress("replaying " + r.from.Name),
		Deleted: func(index int32, gone spec.Span) error { // the plan may no longer hold
			return member.Doubt(fmt.Errorf("offsets %v of topic %q were deleted during the rebuild", spec.SkipOf(index, gone), r.from.Name))
		},
		Handle: func(chunk wire.Chunk) error {
			if err := a.adoptChunk(ctx, chunk); err != nil {
				return fmt.Errorf("%v: %w", wire.Partition{Topic: r.from.Name, Index: chunk.Partition}, err)
			}
			return nil
		},
	})
}

// heirs is an adoption as [Heirs].
type heirs struct {
	ctx      context.Context
	adoption *adoption
}

func (h heirs) LeavesOut(id dedup.ID) bool { return h.adoption.leavesOut(id) }

func (h heirs) Remember(index int32, events []dedup.Event) error {
	return h.adoption.lanes[index].remember(h.ctx, events)
}

func (h heirs) RememberTombstone(index int32, tombstone dedup.Event) error {
	return h.adoption.lanes[index].rememberTombstone(h.ctx, tombstone)
}

func (a *adoption) result(carried Carried) Result {
	result := Result{
		Records: carried.Items, IDs: carried.IDs, FromLog: carried.IDs, LeftOut: carried.LeftOut,
		Repair: a.definition.Repair != nil, NotFound: []string{},
	}
	for _, t := range a.tallies {
		result.Records += t.records
		result.IDs += t.ids
		result.LeftOut += t.leftOut
	}
	for i, entry := range a.without.entries {
		if !a.found[i].Load() {
			result.NotFound = append(result.NotFound, entry)
		}
	}
	return result
}

func (a *adoption) adoptChunk(ctx context.Context, chunk wire.Chunk) error {
	const mostGathered = 256 << 10 // bytes of ids, since a chunk may unpack to any size
	g, reused := a.spare.Get().(*gathering)
	if !reused {
		g = &gathering{events: make([][]dedup.Event, len(a.lanes))}
	}
	reader, wall := decode.NewReader(ctx, a.rule), time.Now().UnixMilli()
	ahead := wall + dedup.MaxAhead.Milliseconds()
	t := a.tallies[chunk.Partition] // a copy, so that cores do not share its cache line
	err := chunk.Each(func(record *batch.Record) error {
		reading, ids, err := reader.Read(g.ids, chunk.Partition, record)
		if err != nil {
			return err
		}
		reading.Origin = spec.Adopted(chunk.Partition, record.Offset)
		if reading.Time == batch.NoTime {
			reading.Time = cmp.Or(max(t.latest, t.inherited), wall)
		}
		t.records++
		t.latest = max(t.latest, min(reading.Time, ahead))
		adopted := a.inheritance.Adopts(chunk.Partition, reading.Time, reading.Tombstone)
		leftOut := a.leavesOut(reading.ID)
		if leftOut && adopted {
			t.leftOut++
		}
		reading.Disown(a.definition)
		switch {
		case reading.Tombstone && record.Key != nil && adopted:
			return a.lanes[a.definition.Home(chunk.Partition)].tombstone(ctx, record.Key, reading.Origin, t.latest)
		case reading.Tombstone, reading.ID == nil && a.definition.Repair == nil:
			return nil
		case reading.ID == nil:
			ids = reading.NameByContent(ids, record)
		case leftOut, !adopted:
			return nil
		default:
			t.ids++
		}
		owner := a.definition.Owner(chunk.Partition, reading.ID)
		g.ids, g.events[owner] = ids, append(g.events[owner], reading.Event)
		if len(g.ids) < mostGathered {
			return nil
		}
		return a.remember(ctx, g)
	})
	if err != nil {
		return err
	}
	a.tallies[chunk.Partition] = t
	if err := a.remember(ctx, g); err != nil {
		return err
	}
	a.spare.Put(g)
	return nil
}

func (a *adoption) leavesOut(id dedup.ID) bool {
	entries := a.without.meaning[string(id)]
	for _, i := range entries {
		a.found[i].Store(true)
	}
	return entries != nil
}

// remember empties a gathering into the lanes.
func (a *adoption) remember(ctx context.Context, g *gathering) error {
	for index, events := range g.events {
		if err := a.lanes[index].remember(ctx, events); err != nil {
			return err
		}
		g.events[index] = events[:0]
	}
	g.ids = g.ids[:0]
	return nil
}
