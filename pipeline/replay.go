package pipeline

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// replay reads some lanes' logs, and keeps the member's Stats up to date with that.
type replay struct {
	*member
	lanes int
	began time.Time
	ids   atomic.Int64

	mu       sync.Mutex
	progress map[int32]Progress
}

func (m *member) newReplay(lanes int) *replay {
	return &replay{member: m, lanes: lanes, began: time.Now(), progress: map[int32]Progress{}}
}

// catchUp returns a lane that has applied its log up to an offset, at least.
func (r *replay) catchUp(ctx context.Context, index int32, until int64) (*lane.Lane, error) {
	l, err := r.open(ctx, index, until)
	if err != nil {
		return nil, err
	}
	span := wire.Span{From: l.Stats().Offset, To: until}
	r.note(index, Progress{Total: span.To - span.From})
	err = r.client.ReadPartition(ctx, r.logPartition(index), span, func(chunk wire.Chunk) error {
		var ids int64
		err := chunk.Each(func(record *batch.Record) error {
			added, err := l.Replay(record.Offset, record.Value)
			ids += added
			return err
		})
		if err != nil {
			return fmt.Errorf("topic %q: %w", r.config.logTopic(), err)
		}
		l.Pass(chunk.To)
		r.ids.Add(ids)
		r.meter.update(func(s *Stats) { s.Replayed += ids })
		r.note(index, Progress{Done: min(chunk.To, span.To) - chunk.From})
		return nil
	})
	if errors.As(err, new(*wire.OutOfRangeError)) {
		err = doubtError{err} // the log was trimmed under us; the next session starts from where it begins now
	}
	return l, err
}

// open returns a lane whose state the log continues.
func (r *replay) open(ctx context.Context, index int32, until int64) (*lane.Lane, error) {
	starts, err := r.client.Offsets(ctx, r.config.logTopic(), []int32{index}, wire.Start)
	if err != nil {
		return nil, err
	}
	l, err := r.shelf.open(index)
	if err != nil {
		return nil, err
	}
	if at := l.Stats().Offset; at > 0 && (at < starts[index] || at > until) {
		if l, err = r.shelf.reset(index, fmt.Errorf("they are as of offset %d, and the log holds %d-%d", at, starts[index], until-1)); err != nil {
			return nil, err
		}
	}
	l.Pass(starts[index])
	return l, nil
}

func (r *replay) note(index int32, more Progress) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.progress[index] = r.progress[index].plus(more)
	var sum Progress
	for _, p := range r.progress {
		sum = sum.plus(p)
	}
	sum.Total = sum.Total * int64(r.lanes) / int64(len(r.progress)) // lanes that have not begun are taken to be like the others
	r.meter.update(func(s *Stats) { s.Replay, s.Alive = sum, time.Now() })
}

func (r *replay) end() {
	r.meter.update(func(s *Stats) { s.Replay = Progress{} })
	if ids := r.ids.Load(); ids > 0 {
		r.log.Info("replayed the log", "ids", ids, "took", time.Since(r.began).Round(time.Millisecond))
	}
}
