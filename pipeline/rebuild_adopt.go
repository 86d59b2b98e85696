package pipeline

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/identity"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// adoption tells the lanes of every record that the source holds.
type adoption struct {
	*rebuild
	session *session
	plan    *rebuildPlan

	mu     sync.Mutex
	found  map[int]bool // by index in Without
	latest map[int32]int64
}

func (r *rebuild) adopt(ctx context.Context, s *session, plan *rebuildPlan) error {
	a := &adoption{rebuild: r, session: s, plan: plan, found: map[int]bool{}, latest: map[int32]int64{}}
	r.result = Rebuilt{Repair: plan.definition.Repair != nil, NotFound: []string{}}
	tasks, ctx := errgroup.WithContext(ctx)
	reading, stop := context.WithCancel(ctx)
	tasks.Go(func() error { return s.committer.run(reading, ctx) })
	tasks.Go(func() error {
		defer stop()
		return s.client.ReadConcurrently(ctx, wire.Reading{
			Topic: r.From, From: plan.from, Until: plan.until, Progress: r.progress("replaying " + r.From), Deleted: a.noteDeleted,
			Handle: func(chunk wire.Chunk) error { return a.adoptChunk(ctx, chunk) },
		})
	})
	if err := tasks.Wait(); err != nil {
		return err
	}
	for i, entry := range r.Without {
		if !a.found[i] {
			r.result.NotFound = append(r.result.NotFound, entry)
		}
	}
	for index, at := range plan.positions {
		at.Latest = max(at.Latest, a.latest[index])
		plan.positions[index] = at
	}
	return nil
}

// noteDeleted starts the rebuild again, since its plan may no longer hold.
func (a *adoption) noteDeleted(index int32, gone wire.Span) error {
	return doubtError{fmt.Errorf("offsets %v of topic %q were deleted during the rebuild", skipOf(index, gone), a.From)}
}

func (a *adoption) adoptChunk(ctx context.Context, chunk wire.Chunk) error {
	s, d, index := a.session, a.plan.definition, chunk.Partition
	st, reader, ahead := newStretch(chunk.From, d.Lanes), identity.NewReader(ctx, s.rule), time.Now().Add(dedup.MaxAhead).UnixMilli()
	defer st.recycle()
	var tally Rebuilt
	a.mu.Lock()
	latest := a.latest[index]
	a.mu.Unlock()
	err := chunk.Each(func(r *batch.Record) error {
		event := dedup.Event{Time: r.Time, Origin: lane.Adopted(index, r.Offset)}
		if r.Time == batch.NoTime {
			event.Time = max(latest, a.plan.reached[index].Latest)
		}
		tally.Records, latest = tally.Records+1, max(latest, min(event.Time, ahead))
		if r.Value == nil && r.Key != nil {
			return s.lanes[d.Home(index)].Tombstone(r.Key, event.Origin, latest)
		} else if r.Value == nil {
			return nil
		}
		ids, reason, err := reader.AppendID(st.ids, r)
		switch {
		case err != nil || (reason != dedup.HasID && d.Repair == nil):
			return err
		case reason != dedup.HasID:
			ids = appendContentID(ids, r)
		case a.leavesOut(ids[len(st.ids):]):
			tally.LeftOut++
			return nil
		default:
			tally.IDs++
		}
		st.addEvent(d, event, ids)
		return nil
	})
	if err != nil {
		return fmt.Errorf("%v: %w", wire.Partition{Topic: a.From, Index: index}, err)
	}
	a.mu.Lock()
	a.latest[index] = latest
	a.result.Records, a.result.IDs, a.result.LeftOut = a.result.Records+tally.Records, a.result.IDs+tally.IDs, a.result.LeftOut+tally.LeftOut
	a.mu.Unlock()
	return a.remember(ctx, st)
}

func (a *adoption) leavesOut(id dedup.ID) bool {
	entries := a.without[string(id)]
	for _, i := range entries {
		a.mu.Lock()
		a.found[i] = true
		a.mu.Unlock()
	}
	return entries != nil
}

func (a *adoption) remember(ctx context.Context, st *stretch) error {
	t, err := a.session.committer.join(ctx, func() (err error) {
		for index, events := range st.events {
			err = errors.Join(err, a.session.lanes[index].Remember(events))
		}
		return err
	})
	if err != nil {
		return err
	}
	const copiesOfAnID = 8 // roughly what the store, the journal and the request take, so that a stalled commit holds reading back
	t.size.Add(int64(copiesOfAnID * len(st.ids)))
	t.behind.Store(true)
	a.session.committer.leave(t)
	return nil
}
