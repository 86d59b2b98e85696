// Package lane is one share of a group's state: a store of ids, the plans of its own sources, and an account of what
// it has decided for every source. It turns changes into records for its log, and records back into state, but leaves
// Kafka to its caller.
//
// A lane's committed state is always what the commits that count below one offset of the log add up to.
package lane

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/overuse"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// Lane is safe for concurrent use.
type Lane struct {
	index      int32
	definition spec.Definition

	saving sync.Mutex // held from capturing a checkpoint until it is saved; taken before mu
	saved  int64      // the log offset of the last checkpoint

	mu        sync.Mutex
	store     *dedup.Store
	broken    error // once set, nothing more is decided or committed
	committed state
	work      *work // nil when there is none
	prepared  *prepared

	// Of a replay:
	next     int64 // the first offset of the log that is not read yet
	commits  assembler
	sawOther bool // a snapshot of another incarnation
}

// Open returns the lane as of the checkpoint in dir, or empty if there is none. buffer is the store's.
func Open(dir string, index int32, d spec.Definition, buffer int) (*Lane, error) {
	store, err := dedup.Open(dir, dedup.Options{
		Window: d.Window, PerPartition: d.PerPartition, Journal: true, Buffer: buffer,
		Retime: decode.EventTime, // version 1 took every timestamp for milliseconds
	})
	if err != nil {
		return nil, err
	}
	committed, err := parseMeta(store.Meta(), index, &d)
	if err != nil {
		return nil, errors.Join(err, store.Close())
	}
	return &Lane{index: index, definition: d, store: store, committed: committed, saved: committed.Offset, next: committed.Offset}, nil
}

// Index is the lane's number, and its partition of the internal topics.
func (l *Lane) Index() int32 { return l.index }

// Stats describes a lane.
type Stats struct {
	// Held counts the ids and tombstones in the store, and Total all that have ever been committed to it.
	Held, Total int64
	// Offset is the first of the log that is not read yet, and Needed the first that a replay from nothing needs.
	Offset, Needed int64
	// Whole says that the lane, once replayed to the end of its log, has all that it should remember.
	Whole bool
	// Blank says that the lane has met no snapshot, of any incarnation.
	Blank bool
	// Transactional says that it was last committed by version 1, whose members must be fenced.
	Transactional bool
	Rebuilding    bool
	// Broken is why the lane cannot go on, or nil.
	Broken error
}

// Stats describes the lane as it is now.
func (l *Lane) Stats() Stats {
	l.mu.Lock()
	defer l.mu.Unlock()
	founded := len(l.committed.Snapshots) > 0
	stats := Stats{
		Total: l.committed.Total, Offset: l.next, Blank: !founded && !l.sawOther,
		Transactional: founded && !l.committed.Upgraded, Rebuilding: l.committed.Rebuilding, Broken: l.broken,
	}
	if l.broken != nil {
		return stats
	}
	held := l.store.Stats()
	stats.Held, stats.Whole = held.Held, founded && l.store.Whole()
	if held.Oldest > 0 || l.definition.Rebuilt {
		stats.Needed = l.committed.Snapshots[held.Oldest]
	}
	return stats
}

// Positions returns how far the log says that the lane's own sources are delivered. It leaves out those never read.
func (l *Lane) Positions() map[int32]spec.Position {
	l.mu.Lock()
	defer l.mu.Unlock()
	positions := map[int32]spec.Position{}
	for source, progress := range l.committed.Sources {
		if l.definition.Home(source) == l.index {
			positions[source] = progress.Reached
		}
	}
	return positions
}

// Tallies is [overuse.Table.Select], of those that are committed.
func (l *Lane) Tallies(count int64) []overuse.Tally {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.committed.Tallies.Select(count)
}

// use runs f with the lock held. An error from it breaks the lane, since the store may then be half changed.
func (l *Lane) use(f func() error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.broken == nil {
		if err := f(); err != nil {
			l.broken = fmt.Errorf("lane %d: %w", l.index, err)
		}
	}
	return l.broken
}

// Close releases the lane. What came after its last checkpoint will have to be replayed.
func (l *Lane) Close() error {
	l.saving.Lock()
	defer l.saving.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.broken = os.ErrClosed
	return l.store.Close()
}
