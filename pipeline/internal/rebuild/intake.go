package rebuild

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// entryOverhead is roughly what the journal takes for an entry beside its id.
const entryOverhead = 8

// intake is a lane that commits what it is told whenever that fills a commit. One commit fills while the last is being
// written, and whoever fills it then waits, so a log that stalls holds reading back. It is safe for concurrent use.
type intake struct {
	lane        *lane.Lane
	commitBytes int64
	pending     atomic.Int64
	full        chan struct{}
}

// newIntake takes the lane's share of the memory for records.
func newIntake(l *lane.Lane, memory int) *intake {
	const copies = 16 // of two commits, in the store, the journal, the record and the request
	return &intake{lane: l, commitBytes: int64(min(memory/copies, spec.InternalBatchLimit*3/4)), full: make(chan struct{})}
}

func (in *intake) remember(ctx context.Context, events []dedup.Event) error {
	if len(events) == 0 {
		return nil
	}
	if err := in.lane.Remember(events); err != nil {
		return err
	}
	size := 0
	for i := range events {
		size += len(events[i].ID) + entryOverhead
	}
	return in.grow(ctx, size)
}

func (in *intake) tombstone(ctx context.Context, key []byte, at dedup.Origin, latest int64) error {
	if err := in.lane.Tombstone(key, at, latest); err != nil {
		return err
	}
	return in.grow(ctx, min(len(key), dedup.MaxIDLen)+entryOverhead)
}

func (in *intake) rememberTombstone(ctx context.Context, tombstone dedup.Event) error {
	if err := in.lane.RememberTombstone(tombstone); err != nil {
		return err
	}
	return in.grow(ctx, len(tombstone.ID)+entryOverhead)
}

func (in *intake) grow(ctx context.Context, size int) error {
	if in.pending.Add(int64(size)) < in.commitBytes {
		return nil
	}
	in.pending.Store(0)
	select {
	case in.full <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// commitUntil writes the full commits, until done is closed. It leaves the last to [Logs.Finish].
func (in *intake) commitUntil(done <-chan struct{}, logs *Logs) error {
	for {
		select {
		case <-in.full:
		case <-done:
			return nil
		}
		if err := logs.Commit(in.lane, time.Now().UnixMilli()); err != nil {
			return err
		}
	}
}
