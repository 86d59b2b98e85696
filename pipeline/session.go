package pipeline

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/identity"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/pool"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// Shares of Config.Memory, in eighths. There are two transactions: one fills while the other commits.
const (
	fetchShare       = 1
	stretchShare     = 3
	transactionShare = 2
)

// drainTimeout is how long the transaction in hand may take once its generation or the run has ended.
const drainTimeout = 5 * time.Second

// session is a member's work under one fencing of its lanes. Nothing that it has not committed outlives it.
type session struct {
	*member
	seat        wire.Member
	run, follow []int32 // sorted lanes

	indexes  []int32 // of all the input's partitions
	producer *wire.Producer
	lanes    []*lane.Lane // by index; nil where another member runs it
	workers  map[int32]*worker
	clocks   atomic.Pointer[dedup.Clocks] // nil until they are known
	limits   limits
	oldRule  *identity.Rule // of the run that is being repaired, if known

	committer *committer
	mail      *mail
	stretches *pool.Budget
	cores     chan struct{} // one for each stretch being made, whose size a budget only knows afterwards, or batch being compressed
}

func (s *session) work(ctx context.Context) error {
	inboxEnds, err := s.begin(ctx)
	if err == nil {
		err = s.restore(ctx)
	}
	if errors.Is(err, lane.ErrOtherEpoch) || (err == nil && slices.ContainsFunc(s.own(), func(l *lane.Lane) bool { return l.Stats().Rebuilding })) {
		return fmt.Errorf("a rebuild of group %q is unfinished, or ended while this member was away\n"+
			"if it was interrupted, run the same kdedup rebuild again; then start this member again", s.config.Group)
	} else if err != nil {
		return err
	}
	s.committer, s.mail = newCommitter(s), newMail(s)
	s.stretches, s.cores = pool.NewBudget(s.config.Memory/8*stretchShare), make(chan struct{}, runtime.GOMAXPROCS(0))
	s.workers = map[int32]*worker{}
	for _, index := range s.indexes {
		if home := s.lanes[s.definition.Home(index)]; home != nil {
			s.workers[index] = newWorker(s, index, home)
		}
	}
	defer s.rollBack()
	if err := s.checkMirror(ctx); err != nil {
		return err
	}
	if err := s.retractSkips(ctx); err != nil {
		return err
	}
	s.shelf.saveSoon()
	s.log.Info("lanes ready", "lanes", len(s.run), "of", s.definition.Lanes, "partitions", len(s.workers), "generation", s.seat.Generation)
	s.meter.update(func(stats *Stats) { stats.Ready, stats.Lanes = true, len(s.run) })
	defer s.meter.update(func(stats *Stats) { stats.Ready, stats.Lanes = false, 0 })
	return s.flow(ctx, inboxEnds)
}

// begin fences the lanes and learns what the group is. It returns where to read the inbox from.
func (s *session) begin(ctx context.Context) (inboxEnds map[int32]int64, err error) {
	// First of all, so that the claims of members that restore sooner are not missed.
	if inboxEnds, err = s.client.Offsets(ctx, s.config.inboxTopic(), s.run, wire.End); err != nil {
		return nil, err
	}
	if err := s.fence(ctx); err != nil {
		return nil, err
	}
	if s.definition == nil {
		if err := s.awaitDefinition(ctx); err != nil {
			return nil, err
		}
	}
	if slices.ContainsFunc(slices.Concat(s.run, s.follow), func(index int32) bool { return index >= s.definition.Lanes }) {
		return nil, errRejoin // the leader planned before it knew the group
	}
	input, err := s.client.Topic(ctx, s.config.Input)
	if err != nil {
		return nil, err
	}
	s.indexes = wire.Indexes(input.Partitions)
	if repair := s.definition.Repair; repair != nil && repair.ID != nil {
		if s.oldRule, err = identity.ParseStoredRule(repair.ID, s.config.Registry, s.log); err != nil {
			return nil, err
		}
	}
	if err := s.readLimits(ctx); err != nil {
		return nil, err
	}
	return inboxEnds, s.growOutput(ctx, input)
}

// flow runs the workers until ctx ends or something fails, and then commits what they have finished.
func (s *session) flow(ctx context.Context, inboxEnds map[int32]int64) error {
	tasks, flowing := errgroup.WithContext(ctx)
	draining, stopDraining := wire.Linger(flowing, drainTimeout)
	defer stopDraining()

	var commitErr error
	tasks.Go(func() error {
		commitErr = s.committer.run(flowing, draining)
		return commitErr
	})
	tasks.Go(func() error { return s.fetchInput(flowing) })
	for _, w := range s.workers {
		tasks.Go(func() error { return w.read(flowing) })
		if w.asks() {
			tasks.Go(func() error { return w.deliverHeld(flowing) })
		}
	}
	if !s.definition.PerPartition && len(s.run) < int(s.definition.Lanes) {
		tasks.Go(func() error { return s.mail.send(flowing) })
		tasks.Go(func() error { return s.mail.receive(flowing, inboxEnds) })
	}
	tasks.Go(func() error { return s.watch(flowing) })
	if s.config.UntilEnd {
		tasks.Go(func() error { return s.awaitEnd(flowing) })
	}
	if len(s.follow) > 0 {
		tasks.Go(func() error { return s.followLanes(flowing) })
	}
	err := tasks.Wait()
	if commitErr == nil && !errors.As(err, &doubtError{}) {
		commitErr = s.committer.finish(draining)
	}
	if commitErr != nil && (errors.Is(err, context.Canceled) || errors.Is(err, errDone)) {
		return commitErr
	}
	return err
}

func (s *session) fetchInput(ctx context.Context) error {
	from := map[int32]int64{}
	for index, w := range s.workers {
		from[index] = w.committed.Load()
	}
	return s.client.Read(ctx, wire.Reading{
		Topic: s.config.Input, From: from, Memory: s.config.Memory / 8 * fetchShare,
		// The partition that is furthest back holds up expiry, and so decides how much must be remembered.
		Rank:    func(index int32) int64 { return s.workers[index].reached.Load() },
		Deleted: func(index int32, gone wire.Span) error { return s.workers[index].passDeleted(gone) },
		Handle: func(chunk wire.Chunk) error {
			s.workers[chunk.Partition].chunks.Push(chunk)
			return nil
		},
	})
}

// own lists the lanes that the session runs.
func (s *session) own() []*lane.Lane {
	return slices.DeleteFunc(slices.Clone(s.lanes), func(l *lane.Lane) bool { return l == nil })
}

func (s *session) rollBack() {
	for _, l := range s.own() {
		l.Rollback()
	}
}
