package lane

import (
	"errors"
	"fmt"
	"maps"
)

// ErrOtherEpoch reports a log that goes on under another definition.
var ErrOtherEpoch = errors.New("the group's state was made anew there")

// Replay applies a committed record of the log, and returns how many ids it held.
// Any work that is not committed is dropped first.
func (l *Lane) Replay(offset int64, record []byte) (ids int64, err error) {
	err = l.use(func() error {
		if offset < l.committed.Offset {
			return nil
		}
		l.rollback()
		before := l.store.Stats().Held
		if err := l.apply(offset, record, l.store.Replay); err != nil {
			return fmt.Errorf("replay the record at offset %d: %w", offset, err)
		}
		after := l.store.Stats()
		if _, begun := l.committed.Snapshots[after.Newest]; !begun && len(l.committed.Snapshots) > 0 {
			return fmt.Errorf("replay the record at offset %d: generation %d has no snapshot", offset, after.Newest)
		}
		l.settleCommitted(after.Total)
		ids = max(after.Held-before, 0)
		return nil
	})
	return ids, err
}

// Pass notes that the log holds no more committed records below offset.
func (l *Lane) Pass(offset int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.committed.Offset = max(l.committed.Offset, offset)
}

// Whole reports whether the lane, once replayed to the end of its log, has all that it should remember.
func (l *Lane) Whole() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.committed.Snapshots) > 0 && l.store.Whole()
}

// apply is the only way in which the committed state changes, so a lane that commits and one that replays cannot differ.
// The store's entries go to journal.
func (l *Lane) apply(offset int64, record []byte, journal func([]byte) error) error {
	k, body, err := splitRecord(record)
	if err != nil {
		return err
	}
	l.committed.Offset = offset + 1
	if len(l.committed.Snapshots) == 0 && k != kindSnapshot {
		return nil // of another epoch, or the rest of a generation whose beginning was deleted
	}
	switch k {
	case kindBarrier:
		return nil
	case kindRebuilt:
		l.committed.Rebuilding = false
		return nil
	case kindSnapshot:
		return l.applySnapshot(offset, body, journal)
	case kindPositions:
		return readPositions(body, l.committed.Positions)
	case kindAccounts:
		return readAccounts(body, l.committed.Accounts)
	case kindJournal:
		return journal(body)
	}
	return fmt.Errorf("its kind %q is unknown", k)
}

func (l *Lane) applySnapshot(offset int64, body []byte, journal func([]byte) error) error {
	s, err := parseSnapshot(body)
	switch {
	case err != nil:
		return err
	case !s.Definition.equal(&l.definition) && len(l.committed.Snapshots) == 0:
		return nil // an earlier epoch that is not trimmed away; after a later one the lane is never whole
	case !s.Definition.equal(&l.definition):
		return ErrOtherEpoch
	case s.Begin == nil && len(l.committed.Snapshots) > 0:
		return errors.New("it founds a lane that exists")
	}
	l.committed.Snapshots[s.Generation], l.committed.Rebuilding = offset, s.Rebuilding
	if s.Begin == nil {
		return nil
	}
	return journal(s.Begin)
}

func (l *Lane) settleCommitted(total int64) {
	oldest := l.store.Stats().Oldest
	maps.DeleteFunc(l.committed.Snapshots, func(generation uint64, _ int64) bool { return generation < oldest })
	l.committed.Total = total
}
