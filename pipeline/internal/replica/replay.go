package replica

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// Progress says how far a replay has come.
type Progress struct {
	// Done and Total are in offsets of the log.
	Done, Total int64
	// IDs counts those that were read since the last report.
	IDs int64
}

// Replay brings some lanes up to their logs. It is safe for concurrent use, with one caller for a lane.
type Replay struct {
	set    *Set
	client *wire.Client
	lanes  int
	report func(Progress)
	began  time.Time
	// turns bounds the lanes that are being read, and cores those that are applying what they have read.
	turns, cores chan struct{}

	mu       sync.Mutex
	progress map[int32]Progress
}

// NewReplay returns a replay of so many lanes. Calls of report do not overlap.
func (s *Set) NewReplay(client *wire.Client, lanes int, report func(Progress)) *Replay {
	turns := runtime.GOMAXPROCS(0) + 3 // some are always waiting for Kafka
	return &Replay{
		set: s, client: client, lanes: lanes, report: report, began: time.Now(),
		turns: make(chan struct{}, turns), cores: make(chan struct{}, turns), progress: map[int32]Progress{},
	}
}

// CatchUp returns a lane that has read its log up to an offset at least, and the first offset that the log holds.
func (r *Replay) CatchUp(ctx context.Context, index int32, until int64) (_ *lane.Lane, logStart int64, err error) {
	starts, err := r.client.Offsets(ctx, r.set.job.LogTopic(), []int32{index}, wire.Start)
	if err != nil {
		return nil, 0, err
	}
	l, err := r.advance(ctx, index, spec.Span{From: starts[index], To: until}, math.MaxInt64)
	return l, starts[index], err
}

// advance reads a log that holds these offsets, until its end or until the lane has had a turn of some length.
func (r *Replay) advance(ctx context.Context, index int32, held spec.Span, turn time.Duration) (*lane.Lane, error) {
	select {
	case r.turns <- struct{}{}:
		defer func() { <-r.turns }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	l, err := r.open(index, held)
	if err != nil {
		return nil, err
	}
	log := wire.Partition{Topic: r.set.job.LogTopic(), Index: index}
	span, began := spec.Span{From: l.Stats().Offset, To: held.To}, time.Now()
	r.note(index, Progress{Total: max(span.To-span.From, 0)})
	err = r.client.ReadPartition(ctx, log, span, func(chunk wire.Chunk) error {
		r.cores <- struct{}{}
		ids, err := replayChunk(l, chunk)
		<-r.cores
		if err != nil {
			return fmt.Errorf("topic %q: %w", log.Topic, err)
		}
		r.note(index, Progress{Done: min(chunk.To, span.To) - chunk.From, IDs: ids})
		if time.Since(began) > turn {
			return wire.ErrEnough
		}
		return nil
	})
	if errors.As(err, new(*wire.OutOfRangeError)) { // the next attempt starts from where the log begins now
		err = fmt.Errorf("%w, and has trimmed its log: %w", lane.ErrLost, err)
	}
	return l, err
}

func replayChunk(l *lane.Lane, chunk wire.Chunk) (ids int64, err error) {
	err = chunk.Each(func(record *batch.Record) error {
		added, err := l.Replay(lane.Record{Offset: record.Offset, Value: record.Value})
		ids += added
		return err
	})
	if err == nil {
		l.Pass(chunk.To)
	}
	return ids, err
}

// open returns a lane whose state a log with these offsets continues.
func (r *Replay) open(index int32, log spec.Span) (*lane.Lane, error) {
	l, err := r.set.Lane(index)
	if err != nil {
		return nil, err
	}
	if at := l.Stats().Offset; at > 0 && (at < log.From || at > log.To) {
		l, err = r.set.reset(index, fmt.Errorf("they are as of offset %d, and the log holds %d-%d", at, log.From, log.To-1))
		if err != nil {
			return nil, err
		}
	}
	l.Pass(log.From)
	return l, nil
}

func (r *Replay) note(index int32, more Progress) {
	r.mu.Lock()
	defer r.mu.Unlock()
	own := r.progress[index]
	r.progress[index] = Progress{own.Done + more.Done, own.Total + more.Total, own.IDs + more.IDs}
	sum := r.sum()
	sum.Total = sum.Total * int64(r.lanes) / int64(len(r.progress)) // lanes that have not begun are taken to be like the others
	sum.IDs = more.IDs
	r.report(sum)
}

func (r *Replay) sum() (sum Progress) {
	for _, p := range r.progress {
		sum = Progress{sum.Done + p.Done, sum.Total + p.Total, sum.IDs + p.IDs}
	}
	return sum
}

// End says what has been replayed since the last call, and reports that nothing is under way.
func (r *Replay) End() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if ids := r.sum().IDs; ids > 0 {
		r.set.log.Info("replayed the log", "ids", ids, "took", time.Since(r.began).Round(time.Millisecond))
	}
	clear(r.progress)
	r.report(Progress{})
}

// Follow replays lanes while their owners go on, until it is close to the ends of their logs.
func (r *Replay) Follow(ctx context.Context, lanes []int32) error {
	// The owners have moved on during a round, but each round is shorter than the one before.
	const closeEnough, mostRounds = 500 * time.Millisecond, 10
	for range mostRounds {
		began := time.Now()
		ends, err := r.client.Offsets(ctx, r.set.job.LogTopic(), lanes, wire.End)
		if err != nil {
			return err
		}
		for _, index := range lanes {
			if _, _, err := r.CatchUp(ctx, index, ends[index]); err != nil {
				return err
			}
		}
		if time.Since(began) < closeEnough {
			break
		}
	}
	return nil
}
