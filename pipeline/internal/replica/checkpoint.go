package replica

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/pool"
)

// keepUnused is how long the files of a lane that has moved away are kept, in case it comes back.
const keepUnused = time.Hour

// save leaves damage for whoever next uses the lane to find, since the lane stays broken.
func save(l *lane.Lane) error {
	if err := l.Checkpoint(); !lane.Disposable(err) && !errors.Is(err, os.ErrClosed) {
		return err
	}
	return nil
}

// SaveSoon asks for checkpoints now, which also finds a disk that takes no writes before much work is done.
func (s *Set) SaveSoon() { pool.Signal(s.wake) }

// Keep saves checkpoints at intervals, and deletes the files of lanes that have long been elsewhere.
func (s *Set) Keep(ctx context.Context) error {
	ticker := time.NewTicker(s.job.CheckpointInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		case <-s.wake:
		}
		for index, l := range s.held() {
			if err := s.unlessOptional(index, save(l)); err != nil {
				return err
			}
		}
		if err := s.deleteUnused(); err != nil {
			return err
		}
	}
}

func (s *Set) deleteUnused() (err error) {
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
