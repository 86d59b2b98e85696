package pipeline

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// doubtError is any failure of a transaction. It has one answer: drop what is not committed, fence, restore.
type doubtError struct{ error }

func (e doubtError) Unwrap() error { return e.error }

// recoverSessions runs sessions until the generation ends, or one fails in a way that another would too.
func (m *member) recoverSessions(ctx context.Context, session func() error) error {
	const mostSetbacks = 20
	for {
		began := time.Now()
		err := session()
		if time.Since(began) > time.Minute {
			m.noteProgress() // an idle member commits nothing, and must not add up the faults of weeks
		}
		doubt := (errors.As(err, &doubtError{}) || wire.Refused(err)) && !wire.Forbidden(err)
		switch {
		case wire.Evicted(err):
			return errRejoin
		case ctx.Err() != nil && (doubt || lane.Disposable(err) || errors.Is(err, ctx.Err())):
			return nil
		case !doubt && !lane.Disposable(err):
			return err
		}
		m.mu.Lock()
		if !wire.Unanswered(err) {
			m.setbacks++
		}
		setbacks := m.setbacks
		m.mu.Unlock()
		if setbacks > mostSetbacks && wire.Fenced(err) {
			return fmt.Errorf("fenced again and again: %w\nsomething else may be using transactional ids that begin with %q", err, m.config.Group+".")
		} else if setbacks > mostSetbacks {
			return fmt.Errorf("gave up after %d attempts in a row: %w", setbacks, err)
		}
		m.meter.update(func(s *Stats) { s.Recoveries++ })
		m.log.Warn("dropping uncommitted work and restoring the lanes; nothing is lost", "cause", err.Error())
		// The jitter keeps two processes that fence each other from doing so in step.
		select {
		case <-time.After(time.Duration(1+setbacks) * (pollInterval + rand.N(pollInterval))):
		case <-ctx.Done():
			return nil
		}
	}
}

func (m *member) noteProgress() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.setbacks = 0
}
