package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/pool"
)

const (
	// keepUnused is how long the files of a lane that has moved away are kept, in case it comes back.
	keepUnused = time.Hour
	// indexBuffer is how many ids a group's lanes index in memory between them.
	indexBuffer = 2_000_000
)

// shelf is a member's directory, and the lanes that are open in it. Lanes outlast generations,
// so a rebalance neither reloads one nor loses the progress of a replay.
type shelf struct {
	config *Config
	dir    string
	lock   *flock.Flock
	wake   chan struct{}

	mu         sync.Mutex
	definition *lane.Definition
	lanes      map[int32]*lane.Lane
	lastUsed   map[int32]time.Time
}

// openShelf takes the first directory of the group that no other process has, so a restarted member finds its own.
func openShelf(config *Config) (*shelf, error) {
	for number := 0; ; number++ {
		dir := filepath.Join(config.StateDir, config.Group, fmt.Sprintf("member-%d", number))
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		lock := flock.New(filepath.Join(dir, "lock"))
		if locked, err := lock.TryLock(); err != nil {
			return nil, err
		} else if locked {
			return &shelf{
				config: config, dir: dir, lock: lock, wake: make(chan struct{}, 1),
				lanes: map[int32]*lane.Lane{}, lastUsed: map[int32]time.Time{},
			}, nil
		}
	}
}

func (s *shelf) laneDir(index int32) string {
	return filepath.Join(s.dir, fmt.Sprintf("lane-%d", index))
}

// define says whose lanes these are. It comes before any is opened.
func (s *shelf) define(d *lane.Definition) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.definition = d
	for index := range d.Lanes {
		s.lastUsed[index] = time.Now()
	}
}

// held returns the lanes that are open.
func (s *shelf) held() map[int32]*lane.Lane {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.lanes)
}

// totals says how far this member's copy of each lane has come, open or not.
func (s *shelf) totals(d *lane.Definition) map[int32]int64 {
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

// open returns a lane as it was left, or as of its checkpoint, or empty. A lane has one caller at a time.
func (s *shelf) open(index int32) (*lane.Lane, error) {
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

func (s *shelf) load(index int32) (*lane.Lane, error) {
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
func (s *shelf) reset(index int32, why error) (*lane.Lane, error) {
	s.config.Logger.Warn("discarding the lane's files and replaying its log; nothing is lost", "lane", index, "cause", why.Error())
	if err := errors.Join(s.drop(index), os.RemoveAll(s.laneDir(index))); err != nil {
		return nil, err
	}
	return s.load(index)
}

func (s *shelf) drop(index int32) error {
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

// clear throws away every lane's files, since a new epoch is about to begin.
func (s *shelf) clear() (err error) {
	for index := range int32(maxLanes) {
		err = errors.Join(err, s.drop(index), os.RemoveAll(s.laneDir(index)))
	}
	return err
}

// releaseOthers saves and closes every lane but the wanted ones.
func (s *shelf) releaseOthers(wanted []int32) (err error) {
	for index, l := range s.held() {
		if !slices.Contains(wanted, index) {
			err = errors.Join(err, save(l), s.drop(index))
		}
	}
	return err
}

// save leaves damage for whoever next uses the lane to find, since the lane stays broken.
func save(l *lane.Lane) error {
	if err := l.Checkpoint(); !lane.Disposable(err) && !errors.Is(err, os.ErrClosed) {
		return err
	}
	return nil
}

// saveSoon asks for checkpoints now, which also finds a disk that takes no writes before much work is done.
func (s *shelf) saveSoon() { pool.Signal(s.wake) }

// keep saves checkpoints at intervals, and deletes the files of lanes that have long been elsewhere.
func (s *shelf) keep(ctx context.Context) error {
	ticker := time.NewTicker(s.config.CheckpointInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		case <-s.wake:
		}
		for _, l := range s.held() {
			if err := save(l); err != nil {
				return err
			}
		}
		if err := s.deleteUnused(); err != nil {
			return err
		}
	}
}

func (s *shelf) deleteUnused() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for index, used := range s.lastUsed {
		if s.lanes[index] == nil && time.Since(used) > keepUnused {
			delete(s.lastUsed, index)
			err = errors.Join(err, os.RemoveAll(s.laneDir(index)))
		}
	}
	return err
}

func (s *shelf) close() error { return errors.Join(s.releaseOthers(nil), s.lock.Close()) }
