// Package member has the goroutines of one member of a group. It keeps the member's place in the group, gives each
// of its lanes an engine, and carries out what the engines ask for. docs/design.md lists the goroutines and locks.
package member

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/identity"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/provision"
	"github.com/kdedup/kdedup/pipeline/internal/replica"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// pollInterval is how often a member looks for something that it is waiting for.
const pollInterval = 50 * time.Millisecond

// Env is what a process has for as long as it takes part in a group, to run it or to rebuild it.
type Env struct {
	Job      *spec.Job
	Rule     *identity.Rule
	Log      *slog.Logger
	Client   *wire.Client
	Replicas *replica.Set
	Meter    *Meter
}

// Site is the job on its cluster.
func (e Env) Site() provision.Site {
	return provision.Site{Client: e.Client, Job: e.Job, Rule: e.Rule, Log: e.Log}
}

func (e Env) group() group.Group { return group.Group{Client: e.Client, Name: e.Job.Group} }

var (
	// ErrDone ends [Env.Attend] when the work is done.
	ErrDone = errors.New("done")
	// errRejoin ends a generation from inside, so that the group's leader shares the lanes anew.
	errRejoin = errors.New("the lanes should be shared anew")
)

type doubtError struct{ error }

func (e doubtError) Unwrap() error { return e.error }

// Doubt marks an error as one after which the work should begin again.
func Doubt(err error) error { return doubtError{err} }

// recoverable reports an error with one answer: drop what is not committed, and take the lanes again.
func recoverable(err error) bool {
	doubt := errors.As(err, &doubtError{}) || wire.Refused(err)
	return (doubt && !wire.Forbidden(err)) || lane.Disposable(err) || errors.Is(err, lane.ErrLost) || errors.Is(err, plan.ErrOvertaken)
}

// Attend is [wire.Client.Attend], with checkpoints saved meanwhile. It calls work again after an error that may pass.
func (e Env) Attend(ctx context.Context, balancer wire.Balancer, occupied string, work func(context.Context, wire.Generation) error) error {
	if dead := e.Replicas.Predecessor(); dead != "" {
		if err := e.Client.Evict(ctx, e.Job.Group, dead); err != nil {
			e.Log.Debug("could not remove the last member that had this directory", "cause", err.Error())
		}
	}
	membership := wire.Membership{
		Group: e.Job.Group, Topics: []string{e.Job.Input, e.Job.LogTopic(), e.Job.InboxTopic()},
		Balancer: balancer, SessionTimeout: e.Job.SessionTimeout, Occupied: occupied,
		Heard: func() { e.Meter.noteHeard(e.Job.SessionTimeout) },
	}
	attempts := retrier{log: e.Log, meter: e.Meter}
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return e.Replicas.Keep(ctx) })
	tasks.Go(func() error {
		return e.Client.Attend(ctx, membership, func(ctx context.Context, g wire.Generation) error {
			if err := e.Replicas.NoteMember(g.ID); err != nil {
				return err
			}
			return attempts.run(ctx, func() error { return work(ctx, g) })
		})
	})
	return tasks.Wait()
}

// retrier counts the attempts that have failed in a row with nothing read, through all generations.
type retrier struct {
	log      *slog.Logger
	meter    *Meter
	setbacks int
}

// run makes attempts until the generation ends, or one fails in a way that another would too.
func (r *retrier) run(ctx context.Context, attempt func() error) error {
	const mostSetbacks = 20
	for {
		began, read := time.Now(), r.meter.Stats().Read
		err := attempt()
		if r.meter.Stats().Read > read || time.Since(began) > time.Minute { // an idle member must not add up the faults of weeks
			r.setbacks = 0
		}
		switch {
		case wire.Evicted(err) || errors.Is(err, errRejoin):
			return nil
		case ctx.Err() != nil && (recoverable(err) || errors.Is(err, ctx.Err())):
			return nil
		case !recoverable(err):
			return err
		case !wire.Unanswered(err):
			r.setbacks++
		}
		if r.setbacks > mostSetbacks {
			return fmt.Errorf("gave up after %d attempts in a row: %w", r.setbacks, err)
		}
		r.meter.update(func(s *Stats) { s.Recoveries++ })
		r.log.Warn("dropping uncommitted work and restoring the lanes; nothing is lost", "cause", err.Error())
		// The jitter keeps two processes that take a lane from each other from doing so in step.
		_ = wire.Sleep(ctx, time.Duration(1+r.setbacks)*(pollInterval+rand.N(pollInterval))) // the next attempt sees ctx end
	}
}
