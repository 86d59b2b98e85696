package lane

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/kdedup/kdedup/checkpoint"
	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// state is what a lane has committed, apart from its ids.
type state struct {
	// Offset is the first of the log that is not applied yet. It never lies within a commit.
	Offset int64 `json:"offset"`
	// Snapshots holds the log offset at which each held generation begins. It is empty until the lane is founded.
	Snapshots map[uint64]int64 `json:"snapshots"`
	// Total is the store's, so that it can be read without opening that.
	Total int64 `json:"total"`
	ledger
}

// meta is a lane's part of its store's checkpoint.
type meta struct {
	Definition spec.Definition `json:"definition"`
	Lane       int32           `json:"lane"`
	state
	// Positions is what version 1 has in place of Sources.
	Positions map[int32]spec.Position `json:"positions,omitempty"`
}

// ErrStale reports a checkpoint of another group, lane or incarnation.
var ErrStale = errors.New("the checkpoint belongs to another group or an earlier one")

func parseMeta(text []byte, index int32, d *spec.Definition) (state, error) {
	m := meta{state: state{Snapshots: map[uint64]int64{}, ledger: newLedger()}}
	if text == nil {
		return m.state, nil
	}
	if json.Unmarshal(text, &m) != nil || m.Lane != index || !m.Definition.Equal(d) {
		return state{}, ErrStale
	}
	if m.Snapshots == nil || m.Sources == nil || m.Accounts == nil || !m.Sources.Sound() || !m.Accounts.sound() {
		return state{}, fmt.Errorf("%w: the lane's plans or accounts are malformed", dedup.ErrCorrupt)
	}
	for source, at := range m.Positions {
		m.Sources[source] = &plan.Progress{Reached: at}
	}
	return m.state, nil
}

// Disposable reports an error that deleting the lane's directory cures, at the price of a replay.
func Disposable(err error) bool {
	return errors.Is(err, dedup.ErrCorrupt) || errors.Is(err, dedup.ErrOtherOptions) ||
		errors.Is(err, checkpoint.ErrOlder) || errors.Is(err, ErrStale)
}

// SavedTotal returns [Stats.Total] of the checkpoint in dir, if there is a usable one.
func SavedTotal(dir string, index int32, d spec.Definition) (total int64, ok bool) {
	text, err := dedup.ReadMeta(dir)
	if err != nil {
		return 0, false
	}
	saved, err := parseMeta(text, index, &d)
	return saved.Total, err == nil
}

// Checkpoint saves the committed state, if there is any and it has changed, while the lane goes on working.
func (l *Lane) Checkpoint() error {
	l.saving.Lock()
	defer l.saving.Unlock()
	var save func() error
	var offset int64
	err := l.use(func() error {
		offset = l.committed.Offset
		if offset == l.saved || len(l.committed.Snapshots) == 0 {
			return nil
		}
		text, err := json.Marshal(meta{Definition: l.definition, Lane: l.index, state: l.committed})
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
