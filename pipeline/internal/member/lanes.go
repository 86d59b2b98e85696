package member

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/engine"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

const (
	// commitInterval is the least time from one round of commits to the next. A record waits for two or three rounds,
	// and each round adds about a hundred bytes to every lane's log.
	commitInterval = 4500 * time.Microsecond
	// backlogInterval takes its place while input is waiting, since larger rounds cost less per record.
	backlogInterval = 15 * time.Millisecond
	// engineTick is how often the engines are told the time if nothing else happens.
	engineTick = 250 * time.Millisecond
	// restingTick takes its place while the job rests.
	restingTick = 5 * time.Second
)

// lanes is the runners of one term. The set is fixed before any of them starts.
type lanes struct {
	all     []*runner
	byIndex []*runner // nil where another member runs the lane
	dirty   chan struct{}
}

func newLanes(count int32) *lanes {
	return &lanes{byIndex: make([]*runner, count), dirty: make(chan struct{}, 1)}
}

func (l *lanes) add(r *runner) { l.all, l.byIndex[r.index] = append(l.all, r), r }

func (l *lanes) start(tasks *tasks, logs *wire.Sender, behind *atomic.Bool) {
	for _, r := range l.all {
		tasks.run(r.run)
	}
	tasks.run(func(ctx context.Context) error { return l.pace(ctx, logs, behind) })
	tasks.run(func(ctx context.Context) error { return l.tick(ctx, logs.Client()) })
}

func (l *lanes) tick(ctx context.Context, client *wire.Client) error {
	for client.Doze(ctx, engineTick, restingTick) == nil {
		l.broadcast(engine.Tick{})
	}
	return nil
}

func (l *lanes) broadcast(event engine.Event) {
	for _, r := range l.all {
		r.mailbox.post(event)
	}
}

// pace has the lanes commit in rounds, so that their writes share one request to each broker.
func (l *lanes) pace(ctx context.Context, logs *wire.Sender, behind *atomic.Bool) error {
	var writes []wire.Write
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-l.dirty:
		}
		began := time.Now()
		for _, r := range l.all { // so that claims which are on their way between the lanes do not miss the round
			r.catchUp()
		}
		writes = writes[:0]
		for _, r := range l.all {
			writes = r.commit(writes)
		}
		if len(writes) == 0 {
			continue
		}
		logs.Send(writes...)
		interval := commitInterval
		if behind.Swap(false) {
			interval = backlogInterval
		}
		if err := wire.Sleep(ctx, interval-time.Since(began)); err != nil {
			return err
		}
	}
}

func (l *lanes) awaitReady(ctx context.Context) error {
	return l.await(ctx, func(r *runner) <-chan struct{} { return r.ready })
}

func (l *lanes) drain(ctx context.Context) error {
	l.broadcast(engine.Drain{})
	return l.await(ctx, func(r *runner) <-chan struct{} { return r.finished })
}

func (l *lanes) await(ctx context.Context, signal func(*runner) <-chan struct{}) error {
	for _, r := range l.all {
		select {
		case <-signal(r):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// close drops what is not committed, and keeps what the next term can use, once the runners have stopped.
func (l *lanes) close(legacies map[int32]*engine.Legacy) {
	for _, r := range l.all {
		legacies[r.index] = r.engine.Legacy(time.Now())
		if state := r.lane.Load(); state != nil {
			state.Rollback()
		}
	}
}
