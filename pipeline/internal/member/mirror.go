package member

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/engine"
	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/pool"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// mirrorInterval is the least time between two commits of the group's offsets.
const mirrorInterval = 100 * time.Millisecond

// mirror copies what the logs say to the group's offsets, for Kafka's tools and for the other members.
type mirror struct {
	env        Env
	self       wire.Member
	definition *spec.Definition
	shown      map[int32]spec.Position // at the start of the term
	wake       chan struct{}
	tallies    *tallies
	flushing   chan struct{} // held during a commit, so that an older one does not follow a newer

	mu        sync.Mutex
	positions map[int32]spec.Position // of the term's sources, by the logs
	unsent    map[wire.Partition]wire.Committed
	moved     []int32 // sources whose offsets were found wrong, and are not reported yet
}

func newMirror(env Env, self wire.Member, d *spec.Definition, shown map[int32]spec.Position) *mirror {
	return &mirror{
		env: env, self: self, definition: d, shown: shown, wake: make(chan struct{}, 1), flushing: make(chan struct{}, 1),
		tallies: newTallies(env.group(), d), positions: map[int32]spec.Position{}, unsent: map[wire.Partition]wire.Committed{},
	}
}

// begin takes the positions of a lane that is ready. Offsets that lag those are what a crash leaves.
func (m *mirror) begin(positions map[int32]spec.Position, fresh bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for source, at := range positions {
		at = at.InKafka()
		if shown, ours := m.shown[source]; !fresh && (!ours || shown.Next > at.Next) {
			m.moved = append(m.moved, source)
		}
		m.set(source, at)
	}
}

func (m *mirror) set(source int32, at spec.Position) {
	m.positions[source] = at
	m.unsent[wire.Partition{Topic: m.env.Job.Input, Index: source}] = group.Mirror(m.definition.Incarnation, at)
	pool.Signal(m.wake)
}

func (m *mirror) note(l *lane.Lane, c *engine.Committed) {
	if c.Logged.Empty() {
		return
	}
	holding := group.DescribeHolding(m.definition.Incarnation, c.Holding) + m.tallies.describe(l)
	m.mu.Lock()
	defer m.mu.Unlock()
	for source, at := range c.Positions {
		at = at.InKafka()
		if was, known := m.positions[source]; !known || was != at {
			m.set(source, at)
		}
	}
	m.unsent[wire.Partition{Topic: m.env.Job.LogTopic(), Index: l.Index()}] = wire.Committed{Offset: c.Logged.To, Metadata: holding}
	pool.Signal(m.wake)
}

// own returns how far the term's sources are delivered.
func (m *mirror) own() map[int32]spec.Position {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.positions)
}

// read returns the group's offsets. Any of the term's own that are behind are committed again, since a request that
// had no answer may have landed after a later one.
func (m *mirror) read(ctx context.Context, sources []int32) (map[int32]spec.Position, error) {
	shown, err := m.env.group().Mirrored(ctx, m.env.Job.Input, sources, m.definition.Incarnation, false)
	if err != nil {
		return nil, err
	}
	if err := m.tallies.hear(ctx); err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for source, at := range m.positions {
		if was, ours := shown[source]; !ours || was.Next != at.Next {
			m.set(source, at)
		}
	}
	return shown, nil
}

func (m *mirror) keep(ctx context.Context) error {
	for {
		select {
		case <-m.wake:
		case <-ctx.Done():
			return nil
		}
		if err := m.flush(ctx); err != nil {
			return err
		}
		if err := wire.Sleep(ctx, mirrorInterval); err != nil {
			return err
		}
	}
}

// awaitGoal returns [ErrDone] once the whole group has delivered up to some offsets. own lists the term's sources.
func (m *mirror) awaitGoal(ctx context.Context, offsets map[int32]int64, own []int32) error {
	return goal(offsets).await(ctx, m.env, m, own)
}

func (m *mirror) flush(ctx context.Context) error {
	select {
	case m.flushing <- struct{}{}:
		defer func() { <-m.flushing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	m.mu.Lock()
	offsets, moved := m.unsent, m.moved
	m.unsent, m.moved = map[wire.Partition]wire.Committed{}, nil
	m.mu.Unlock()
	if moved != nil {
		slices.Sort(moved)
		m.env.Log.Warn("the group's offsets have expired or were moved from outside; resuming from the group's own record",
			"partitions", fmt.Sprint(moved))
	}
	if len(offsets) == 0 {
		return nil
	}
	err := m.env.Client.Commit(ctx, m.self, offsets)
	if err != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		maps.Copy(offsets, m.unsent)
		m.unsent = offsets
	}
	return err
}
