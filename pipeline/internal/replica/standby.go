package replica

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

const (
	// standbyInterval is how often a standby that has caught up reads on, and so about what a takeover must replay.
	// Reading each commit as it comes would take fifty times the requests.
	standbyInterval = 250 * time.Millisecond
	// restingStandby takes its place while the job rests.
	restingStandby = 10 * time.Second
	// standbyTurn ends a lane's part in a round, so that one which is far behind does not let the others go cold.
	standbyTurn = 500 * time.Millisecond
	// A lane that has failed rests for twice as long each time, since each attempt may replay its whole log.
	shortestRest, longestRest = time.Second, 10 * time.Minute
)

var errIncomplete = errors.New("its log lacks ids that it should remember, or the group has been rebuilt")

// Assign says which lanes the member needs from now on, and for which it stands by. None may be in use.
func (s *Set) Assign(needed, standbys []int32) {
	for _, index := range needed {
		if s.isOptional(index) {
			s.discardBroken(index)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, index := range needed {
		delete(s.optional, index)
	}
	for _, index := range standbys {
		s.optional[index] = true
	}
}

func (s *Set) isOptional(index int32) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.optional[index]
}

// unlessOptional hides a failure to save a standby. The lane stays broken, so whoever follows it reports that.
func (s *Set) unlessOptional(index int32, err error) error {
	if s.isOptional(index) {
		return nil
	}
	return err
}

// discardBroken lets a lane begin again, and meanwhile leaves its space to the lanes that the member runs.
func (s *Set) discardBroken(index int32) {
	if l := s.held()[index]; l != nil && l.Stats().Broken != nil {
		_ = s.discard(index) // files that stay are checked when they are opened
	}
}

// standby is a lane that is kept up to date while another member runs it.
type standby struct {
	index int32
	// warm says that its last turn reached the log's end, and behind that it was too short for that.
	warm, behind bool
	total        int64
	rest         time.Duration
	retry        time.Time
}

// StandBy keeps lanes close to the ends of their logs until ctx ends. After each round it reports those that are,
// with their totals.
// A lane that fails is logged and tried again, so that the member's own lanes go on.
func (s *Set) StandBy(ctx context.Context, client *wire.Client, lanes []int32, report func(warm map[int32]int64)) {
	replay := s.NewReplay(client, len(lanes), func(Progress) {})
	replay.cores = make(chan struct{}, max(runtime.GOMAXPROCS(0)/2, 1)) // the rest are for the member's own lanes
	standbys := make([]standby, len(lanes))
	for i, index := range lanes {
		standbys[i].index = index
	}
	pause := standbyInterval // so that the member's own lanes get going first
	for client.Doze(ctx, pause, restingStandby) == nil {
		began := time.Now()
		held, fault := replay.spans(ctx, lanes)
		var round sync.WaitGroup
		for i := range standbys {
			round.Go(func() { standbys[i].takeTurn(ctx, replay, held[lanes[i]], fault) })
		}
		round.Wait()
		if ctx.Err() != nil {
			return
		}
		warm := map[int32]int64{}
		pause = standbyInterval - time.Since(began)
		for _, each := range standbys {
			if each.warm {
				warm[each.index] = each.total
			}
			if each.behind {
				pause = 0
			}
		}
		report(warm)
	}
}

// spans returns the offsets that the logs hold. The starts come first, so that each span has the commit that allowed its trim.
func (r *Replay) spans(ctx context.Context, lanes []int32) (map[int32]spec.Span, error) {
	starts, err := r.client.Offsets(ctx, r.set.job.LogTopic(), lanes, wire.Start)
	if err != nil {
		return nil, err
	}
	ends, err := r.client.Offsets(ctx, r.set.job.LogTopic(), lanes, wire.End)
	spans := map[int32]spec.Span{}
	for index, end := range ends {
		spans[index] = spec.Span{From: starts[index], To: end}
	}
	return spans, err
}

// takeTurn reads on, unless the lane is resting, or the round has failed to learn what the log holds.
func (s *standby) takeTurn(ctx context.Context, replay *Replay, held spec.Span, fault error) {
	s.warm, s.behind = false, false
	if time.Now().Before(s.retry) {
		return
	}
	if fault == nil {
		fault = s.advance(ctx, replay, held)
	}
	if fault == nil || ctx.Err() != nil {
		return
	}
	if time.Since(s.retry) > longestRest {
		s.rest = 0
	}
	s.rest = min(max(2*s.rest, shortestRest), longestRest)
	s.retry = time.Now().Add(s.rest)
	if lane.Disposable(fault) { // the next turn says so, and begins again
		return
	}
	replay.set.log.Warn("cannot stand by for a lane; this member's own lanes go on",
		"lane", s.index, "retry_in", s.rest, "cause", fault.Error())
	replay.set.discardBroken(s.index)
}

func (s *standby) advance(ctx context.Context, replay *Replay, held spec.Span) error {
	l, err := replay.advance(ctx, s.index, held, standbyTurn)
	if err != nil {
		return err
	}
	stats := l.Stats()
	s.behind = stats.Offset < held.To
	s.warm, s.total = !s.behind && stats.Whole, stats.Total
	if !s.behind && !stats.Whole && !stats.Blank && stats.Broken == nil {
		return errIncomplete
	}
	return nil
}
