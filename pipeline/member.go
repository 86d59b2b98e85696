package pipeline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// pollInterval is how often a member looks for something that it is waiting for.
const pollInterval = 50 * time.Millisecond

// member is one call of Run. It lives through the group's generations, and each of those through sessions.
type member struct {
	*Pipeline
	client *wire.Client
	group  group.Group
	log    *slog.Logger
	shelf  *shelf

	// These are set before the member joins.
	wanted      lane.Definition // what it would make the group with
	starts      map[int32]int64 // where a new group would begin
	endsAtStart map[int32]int64

	// These are learnt from the output's refusals, by one session for the next.
	suspects []Skip // input among which it refused a record
	refused  map[dedup.Origin]bool

	transactionBytes atomic.Int64 // at which one is full

	mu sync.Mutex
	// definition is nil until the group is made. A session sets it before it starts goroutines, which read it without the lock.
	definition *lane.Definition
	partitions int32 // of the input, that the output has too
	ran        []int32
	followed   []int32
	setbacks   int // sessions that have failed in a row with nothing committed
}

// errRejoin ends a generation from inside, so that the group's leader makes a new plan.
var errRejoin = errors.New("the lanes should be shared anew")

// attend is [wire.Client.Attend], with checkpoints saved meanwhile.
func (m *member) attend(ctx context.Context, balancer wire.Balancer, occupied string, work func(context.Context, wire.Generation) error) error {
	if dead := m.shelf.predecessor(); dead != "" {
		if err := m.client.Evict(ctx, m.config.Group, dead); err != nil {
			m.log.Debug("could not remove the last member that had this directory", "cause", err.Error())
		}
	}
	membership := wire.Membership{
		Group: m.config.Group, Topics: []string{m.config.Input, m.config.logTopic(), m.config.inboxTopic()},
		Balancer: balancer, SessionTimeout: m.config.SessionTimeout, Occupied: occupied,
		Heard: func() { m.meter.noteSeat(m.config.SessionTimeout) },
	}
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return m.shelf.keep(ctx) })
	tasks.Go(func() error {
		return m.client.Attend(ctx, membership, func(ctx context.Context, g wire.Generation) error {
			err := m.shelf.noteMember(g.Member)
			if err == nil {
				err = work(ctx, g)
			}
			if errors.Is(err, errRejoin) {
				return nil
			}
			return err
		})
	})
	return tasks.Wait()
}

func (m *member) generation(ctx context.Context, g wire.Generation) error {
	run, follow := m.share(g)
	m.mu.Lock()
	m.ran, m.followed = run, nil
	m.mu.Unlock()
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return m.shelf.releaseOthers(slices.Concat(run, follow)) })
	tasks.Go(func() error {
		return m.recoverSessions(ctx, func() error { return (&session{member: m, seat: g.Member, run: run, follow: follow}).work(ctx) })
	})
	return tasks.Wait()
}

func (m *member) noteCommit(counts *Counts, took time.Duration) {
	m.meter.update(func(s *Stats) {
		s.add(counts)
		s.Commits, s.CommitTime, s.Alive = s.Commits+1, s.CommitTime+took, time.Now()
	})
	m.noteProgress()
}

// command returns the line that runs another of kdedup's commands on this group.
func (m *member) command(verb string) string {
	return fmt.Sprintf("kdedup %s --brokers %s --group %s", verb, m.config.Brokers[0], m.config.Group)
}

func (m *member) inputPartition(index int32) wire.Partition {
	return wire.Partition{Topic: m.config.Input, Index: index}
}

func (m *member) logPartition(index int32) wire.Partition {
	return wire.Partition{Topic: m.config.logTopic(), Index: index}
}
