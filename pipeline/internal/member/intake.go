package member

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/engine"
	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/pool"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// Shares of the job's memory, in eighths. The rest is for batches that are packed and not delivered yet.
const (
	fetchShare   = 1
	stretchShare = 4
)

// intake fetches the input for a term's sources, and gives each a worker that decodes it.
type intake struct {
	env      Env
	tasks    *tasks
	rules    decode.Rules
	settings *settings
	memory   *memory
	sources  int
	// changed says that the sources to fetch, or their offsets, are not the present fetch's any more.
	changed chan struct{}
	// behind is set whenever a stretch is decoded with more input waiting after it.
	behind atomic.Bool

	mu      sync.Mutex
	workers map[int32]*worker
}

func newIntake(env Env, tasks *tasks, rules decode.Rules, settings *settings, sources int) *intake {
	limit := func() int { return env.Client.Portion(env.Job.Memory / 8 * stretchShare) }
	return &intake{
		env: env, tasks: tasks, rules: rules, settings: settings, memory: newMemory(limit),
		sources: sources, changed: make(chan struct{}, 1), workers: map[int32]*worker{},
	}
}

// read starts a worker, in place of the source's last.
func (in *intake) read(q engine.Read, to mailbox) {
	ctx, stop := context.WithCancel(in.tasks.ctx)
	from := group.MarkOf(q.From)
	w := &worker{
		read: q, to: to, stop: stop, decoder: decode.NewDecoder(ctx, in.rules, q.Source),
		settings: in.settings, memory: in.memory, behind: &in.behind, wall: &in.env.Meter.wall, feed: newFeed(from, in.changed), decoded: from,
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if last := in.workers[q.Number]; last != nil {
		last.stop()
	}
	in.workers[q.Number] = w
	in.tasks.runUnder(ctx, w.run)
	if q.From.Next < q.Boundary.Next {
		in.tasks.runUnder(ctx, func(ctx context.Context) error { return in.guardPlan(ctx, w) })
	}
	pool.Signal(in.changed)
}

// guardPlan tells the engine if the input loses planned records that are still to be fetched again.
// The fetch would only wait at the partition's new end.
func (in *intake) guardPlan(ctx context.Context, w *worker) error {
	source, planned := w.read.Number, w.read.Boundary
	for {
		if err := wire.Sleep(ctx, watchInterval); err != nil {
			return err
		}
		if fetched, _ := w.feed.wanted(); fetched.Next >= planned.Next {
			return nil
		}
		diverged, err := in.env.group().Diverged(ctx, in.env.Job.Input, map[int32]spec.Position{source: planned})
		if err != nil {
			return err
		}
		if at, truncated := diverged[source]; truncated {
			w.to.post(engine.Truncated{Source: source, Attempt: w.read.Attempt, At: at})
			return nil
		}
	}
}

func (in *intake) release(q engine.Release) {
	in.memory.adjust(q.Source, -q.Stretch.Size())
	if q.Unused {
		q.Stretch.Recycle()
	}
}

// fetch reads for all the workers, and begins again whenever those have changed.
func (in *intake) fetch(ctx context.Context) error {
	in.awaitWorkers(ctx)
	for ctx.Err() == nil {
		select {
		case <-in.changed:
		default:
		}
		round, end := context.WithCancel(ctx)
		go func() {
			defer end()
			select {
			case <-in.changed:
			case <-round.Done():
			}
		}()
		if err := in.env.Client.Read(round, in.reading()); err != nil && !errors.Is(err, context.Canceled) {
			end()
			return err
		}
		<-round.Done()
	}
	return nil
}

// awaitWorkers gives lanes that are ready at about the same time one fetch, and not one each.
func (in *intake) awaitWorkers(ctx context.Context) {
	var patience <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-patience:
			return
		case <-in.changed:
		}
		in.mu.Lock()
		all := len(in.workers) == in.sources
		in.mu.Unlock()
		if all {
			return
		}
		patience = time.After(pollInterval)
	}
}

func (in *intake) reading() wire.Reading {
	in.mu.Lock()
	defer in.mu.Unlock()
	from, epochs, workers := map[int32]int64{}, map[int32]int32{}, map[int32]*worker{}
	for source, w := range in.workers {
		if next, wanted := w.feed.wanted(); wanted {
			from[source], epochs[source], workers[source] = next.Next, next.Epoch, w
		}
	}
	return wire.Reading{
		Topic: in.env.Job.Input, From: from, Epochs: epochs, Memory: in.env.Job.Memory / 8 * fetchShare,
		// The partition that is furthest back holds up expiry, and so decides how much must be remembered.
		Rank:    func(source int32) int64 { return workers[source].reached.Load() },
		Deleted: func(source int32, gone spec.Span) error { return in.passDeleted(&workers[source].read.Source, gone) },
		Diverged: func(source int32, at int64) error {
			workers[source].feed.truncate(at)
			return nil
		},
		Handle: func(chunk wire.Chunk) error { return workers[chunk.Partition].feed.push(chunk) },
	}
}

// passDeleted lets reading go on past deleted input only if the operator has named it.
func (in *intake) passDeleted(source *decode.Source, gone spec.Span) error {
	gone.From = source.Past(gone.From)
	if gone.Empty() {
		return nil
	}
	partition := wire.Partition{Topic: in.env.Job.Input, Index: source.Number}
	return fmt.Errorf("%w\ntheir events are lost unless the producer sends them again; to go on without them, pass --skip %v",
		&wire.OutOfRangeError{Partition: partition, Offset: gone.From, Held: spec.Span{From: gone.To}}, spec.SkipOf(source.Number, gone))
}
