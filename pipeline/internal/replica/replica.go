// Package replica keeps a member's copies of lanes on disk: it opens them, brings them up to their logs, and saves them.
// They outlast the group's generations, so a rebalance neither reloads one nor loses the progress of a replay.
package replica

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// indexBuffer is how many ids a group's lanes index in memory between them.
const indexBuffer = 2_000_000

// Set is a member's directory, and the lanes that are open in it. It is safe for concurrent use.
type Set struct {
	job     *spec.Job
	log     *slog.Logger
	dir     string
	lock    *flock.Flock
	wake    chan struct{}
	emptied chan int32

	mu         sync.Mutex
	definition *spec.Definition
	lanes      map[int32]*lane.Lane
	lastUsed   map[int32]time.Time
	// optional has the lanes that were last held as standbys. The member can do without those.
	optional map[int32]bool
}

// Open takes the first directory of the group that no other process has, so a restarted member finds its own.
func Open(job *spec.Job, log *slog.Logger) (*Set, error) {
	for number := 0; ; number++ {
		dir := filepath.Join(job.StateDir, job.Group, fmt.Sprintf("member-%d", number))
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		lock := flock.New(filepath.Join(dir, "lock"))
		if locked, err := lock.TryLock(); err != nil {
			return nil, err
		} else if locked {
			return &Set{
				job: job, log: log, dir: dir, lock: lock, wake: make(chan struct{}, 1), emptied: make(chan int32, spec.MaxLanes),
				lanes: map[int32]*lane.Lane{}, lastUsed: map[int32]time.Time{}, optional: map[int32]bool{},
			}, nil
		}
	}
}

func (s *Set) laneDir(index int32) string {
	return filepath.Join(s.dir, fmt.Sprintf("lane-%d", index))
}

// Define says whose lanes these are. It comes before any is opened.
func (s *Set) Define(d *spec.Definition) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.definition = d
	for index := range d.Lanes {
		s.lastUsed[index] = time.Now()
	}
}

// held returns the lanes that are open.
func (s *Set) held() map[int32]*lane.Lane {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.lanes)
}

// Totals says how far this member's copy of each lane has come, open or not.
func (s *Set) Totals(d *spec.Definition) map[int32]int64 {
	totals, held := map[int32]int64{}, s.held()
	for index := range d.Lanes {
		if l := held[index]; l != nil {
			if stats := l.Stats(); stats.Broken == nil {
				totals[index] = stats.Total
			}
		} else if total, ok := lane.SavedTotal(s.laneDir(index), index, *d); ok {
			totals[index] = total
		}
	}
	return totals
}

// Lane returns a lane as it was left, or as of its checkpoint, or empty. A lane has one caller at a time.
func (s *Set) Lane(index int32) (*lane.Lane, error) {
	if l := s.held()[index]; l != nil {
		if broken := l.Stats().Broken; lane.Disposable(broken) {
			return s.reset(index, broken)
		} else if broken != nil {
			return nil, broken
		}
		return l, nil
	}
	l, err := s.load(index)
	if lane.Disposable(err) {
		return s.reset(index, err)
	}
	return l, err
}

func (s *Set) load(index int32) (*lane.Lane, error) {
	s.mu.Lock()
	d := *s.definition
	s.lastUsed[index] = time.Now()
	s.mu.Unlock()
	l, err := lane.Open(s.laneDir(index), index, d, min(indexBuffer/int(d.Lanes), 250_000))
	if err != nil {
		return nil, fmt.Errorf("lane %d: %w", index, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lanes[index] = l
	return l, nil
}

// reset throws a lane's files away, and returns it empty.
func (s *Set) reset(index int32, why error) (*lane.Lane, error) {
	s.log.Warn("discarding the lane's files and replaying its log; nothing is lost", "lane", index, "cause", why.Error())
	if err := s.discard(index); err != nil {
		return nil, err
	}
	return s.load(index)
}

// Emptied yields each lane whose files have been thrown away, so that it must be replayed from the start.
func (s *Set) Emptied() <-chan int32 { return s.emptied }

func (s *Set) discard(index int32) error {
	select {
	case s.emptied <- index:
	default: // nobody is listening
	}
	return errors.Join(s.drop(index), os.RemoveAll(s.laneDir(index)))
}

func (s *Set) drop(index int32) error {
	s.mu.Lock()
	l := s.lanes[index]
	delete(s.lanes, index)
	s.lastUsed[index] = time.Now()
	s.mu.Unlock()
	if l == nil {
		return nil
	}
	return l.Close()
}

// Clear throws away every lane's files, since a new incarnation is about to begin.
func (s *Set) Clear() (err error) {
	for index := range int32(spec.MaxLanes) {
		err = errors.Join(err, s.discard(index))
	}
	return err
}

// ReleaseOthers saves and closes every lane but the wanted ones.
func (s *Set) ReleaseOthers(wanted []int32) (err error) {
	for index, l := range s.held() {
		if !slices.Contains(wanted, index) {
			err = errors.Join(err, s.unlessOptional(index, errors.Join(save(l), s.drop(index))))
		}
	}
	return err
}

// Close saves every lane, and gives the directory up.
func (s *Set) Close() error { return errors.Join(s.ReleaseOthers(nil), s.lock.Close()) }
