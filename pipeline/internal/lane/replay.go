package lane

import (
	"errors"
	"fmt"
	"maps"
)

// ErrOtherIncarnation reports a log that goes on under another definition.
var ErrOtherIncarnation = errors.New("the group's state was made anew there")

// Replay applies the log's next record, and returns how many ids that has added.
// Any work that is not committed is dropped first.
func (l *Lane) Replay(record Record) (ids int64, err error) {
	err = l.use(func() error {
		if record.Offset < l.next {
			return nil
		}
		l.rollback()
		before := l.store.Stats().Held
		if err := l.replay(record); err != nil {
			return fmt.Errorf("replay the record at offset %d: %w", record.Offset, err)
		}
		l.pass(record.Offset + 1)
		ids = max(l.store.Stats().Held-before, 0)
		return nil
	})
	return ids, err
}

func (l *Lane) replay(record Record) error {
	c, err := l.commits.read(record)
	if c == nil {
		return err
	}
	if err := l.committed.apply(c, laneReader{l, l.store.Replay}); err != nil {
		return err
	}
	after := l.store.Stats()
	if _, begun := l.committed.Snapshots[after.Newest]; !begun && len(l.committed.Snapshots) > 0 {
		return fmt.Errorf("generation %d has no snapshot", after.Newest)
	}
	l.settle(after.Total)
	return nil
}

// Pass notes that the log holds no more records below offset.
func (l *Lane) Pass(offset int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pass(offset)
}

func (l *Lane) pass(offset int64) {
	l.next = max(l.next, offset)
	if l.commits.unfinished == nil { // so that a checkpoint lies between commits
		l.committed.Offset = l.next
	}
}

func (l *Lane) settle(total int64) {
	oldest := l.store.Stats().Oldest
	maps.DeleteFunc(l.committed.Snapshots, func(generation uint64, _ int64) bool { return generation < oldest })
	l.committed.Total = total
}

// laneReader reads the log of one incarnation.
type laneReader struct {
	lane  *Lane
	store func(entry []byte) error
}

func (r laneReader) founded() bool { return len(r.lane.committed.Snapshots) > 0 }

func (r laneReader) journal(entry []byte) error { return r.store(entry) }

func (r laneReader) accept(s *snapshot, offset int64) (bool, error) {
	own := s.Definition.Equal(&r.lane.definition)
	switch {
	case !own && !r.founded(): // an earlier incarnation that is not trimmed away; after a later one the lane is never whole
		r.lane.sawOther = true
		return false, nil
	case !own:
		return false, ErrOtherIncarnation
	case s.Begin == nil && r.founded():
		return false, errors.New("it founds a lane that exists")
	}
	r.lane.committed.Snapshots[s.Generation] = offset
	return true, nil
}
