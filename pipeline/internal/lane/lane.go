// Package lane is one share of a group's state: a store of ids, the positions of its own input partitions,
// and an account of what it has decided for every partition. It turns changes into records for its log, and
// records back into state, but leaves Kafka to its caller.
//
// A lane's committed state is always what the log's committed records below one offset add up to.
package lane

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/claim"
)

// Lane is safe for concurrent use.
type Lane struct {
	index      int32
	definition Definition

	saving sync.Mutex // held from capturing a checkpoint until it is saved; taken before mu
	saved  int64      // the log offset of the last checkpoint

	mu        sync.Mutex
	store     *dedup.Store
	broken    error // once set, nothing more is decided or committed
	committed state
	work      *work // nil when there is none
	prepared  *prepared
}

// state is what a lane has committed, apart from its ids.
type state struct {
	// Offset is the first of the log that is not applied yet.
	Offset int64 `json:"offset"`
	// Snapshots holds the log offset at which each held generation begins. It is empty until the lane is founded.
	Snapshots map[uint64]int64   `json:"snapshots"`
	Positions map[int32]Position `json:"positions"`
	Accounts  ledger             `json:"accounts"`
	// Rebuilding says that the lane does not yet hold all that was delivered, and must decide nothing.
	Rebuilding bool `json:"rebuilding,omitempty"`
	// Total is the store's, so that it can be read without opening that.
	Total int64 `json:"total"`
}

func (s *state) sound() bool {
	for _, account := range s.Accounts {
		if account == nil || !account.Sound() {
			return false
		}
	}
	return s.Snapshots != nil && s.Positions != nil && s.Accounts != nil
}

type ledger map[int32]*claim.Account

func (l ledger) of(partition int32) *claim.Account {
	if l[partition] == nil {
		l[partition] = new(claim.Account)
	}
	return l[partition]
}

// meta is a lane's part of its store's checkpoint.
type meta struct {
	Definition Definition `json:"definition"`
	Lane       int32      `json:"lane"`
	state
}

// ErrStale reports a checkpoint of another group, lane or epoch.
var ErrStale = errors.New("the checkpoint belongs to another group or an earlier one")

func parseMeta(text []byte, index int32, d *Definition) (state, error) {
	m := meta{state: state{Snapshots: map[uint64]int64{}, Positions: map[int32]Position{}, Accounts: ledger{}}}
	if text == nil {
		return m.state, nil
	}
	if json.Unmarshal(text, &m) != nil || m.Lane != index || !m.Definition.equal(d) {
		return state{}, ErrStale
	}
	if !m.sound() {
		return state{}, fmt.Errorf("%w: the lane's positions or accounts are malformed", dedup.ErrCorrupt)
	}
	return m.state, nil
}

// Open returns the lane as of the checkpoint in dir, or empty if there is none. buffer is the store's.
func Open(dir string, index int32, d Definition, buffer int) (*Lane, error) {
	store, err := dedup.Open(dir, dedup.Options{Window: d.Window, PerPartition: d.PerPartition, Journal: true, Buffer: buffer})
	if err != nil {
		return nil, err
	}
	committed, err := parseMeta(store.Meta(), index, &d)
	if err != nil {
		return nil, errors.Join(err, store.Close())
	}
	return &Lane{index: index, definition: d, store: store, committed: committed, saved: committed.Offset}, nil
}

// Disposable reports an error that deleting the lane's directory cures, at the price of a replay.
func Disposable(err error) bool {
	return errors.Is(err, dedup.ErrCorrupt) || errors.Is(err, dedup.ErrOtherOptions) || errors.Is(err, ErrStale)
}

// SavedTotal returns [Stats.Total] of the checkpoint in dir, if there is a usable one.
func SavedTotal(dir string, index int32, d Definition) (total int64, ok bool) {
	text, err := dedup.ReadMeta(dir)
	if err != nil {
		return 0, false
	}
	saved, err := parseMeta(text, index, &d)
	return saved.Total, err == nil
}

// Index is the lane's number, and its partition of the internal topics.
func (l *Lane) Index() int32 { return l.index }

// Stats describes a lane.
type Stats struct {
	// Held counts the ids and tombstones in the store, and Total all that have ever been committed to it.
	Held, Total int64
	// Offset is the first of the log that is not applied yet, and Needed the first that a replay from nothing needs.
	Offset, Needed int64
	Rebuilding     bool
	// Broken is why the lane cannot go on, or nil.
	Broken error
}

// Stats describes the lane as it is now.
func (l *Lane) Stats() Stats {
	l.mu.Lock()
	defer l.mu.Unlock()
	stats := Stats{Total: l.committed.Total, Offset: l.committed.Offset, Rebuilding: l.committed.Rebuilding, Broken: l.broken}
	if l.broken == nil {
		held := l.store.Stats()
		if stats.Held = held.Held; held.Oldest > 0 || l.definition.Rebuilt {
			stats.Needed = l.committed.Snapshots[held.Oldest]
		}
	}
	return stats
}

// Position returns an own partition's committed position.
func (l *Lane) Position(partition int32) (at Position, known bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	at, known = l.committed.Positions[partition]
	return at, known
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

// Checkpoint saves the committed state, if it has changed, while the lane goes on working.
func (l *Lane) Checkpoint() error {
	l.saving.Lock()
	defer l.saving.Unlock()
	var save func() error
	offset := l.saved
	err := l.use(func() error {
		if offset = l.committed.Offset; offset == l.saved {
			return nil
		}
		text, err := json.Marshal(meta{l.definition, l.index, l.committed})
		save = l.store.Checkpoint(text)
		return err
	})
	if err != nil || save == nil {
		return err
	}
	if err := save(); err != nil {
		return l.use(func() error { return fmt.Errorf("save a checkpoint: %w", err) })
	}
	l.saved = offset
	return nil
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
