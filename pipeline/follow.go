package pipeline

import (
	"context"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// followLanes replays the lanes that this member is to take over, while their owners go on, and then asks for them.
func (s *session) followLanes(ctx context.Context) error {
	s.log.Info("replaying lanes in the background, to take them over", "following", len(s.follow))
	progress := s.newReplay(len(s.follow))
	defer progress.end()
	// The owners have moved on during a round, but each round is shorter than the one before.
	const closeEnough, mostRounds = 500 * time.Millisecond, 10
	for range mostRounds {
		began := time.Now()
		ends, err := s.client.Offsets(ctx, s.config.logTopic(), s.follow, wire.End)
		if err != nil {
			return err
		}
		for _, index := range s.follow {
			if _, err := progress.catchUp(ctx, index, ends[index]); err != nil {
				return err
			}
		}
		if time.Since(began) < closeEnough {
			break
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.followed = s.follow
	return errRejoin
}
