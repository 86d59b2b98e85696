package member

import (
	"context"
	"errors"
	"slices"
	"sync"
)

// tasks runs the goroutines of a term. The first failure ends the term, but not the other goroutines,
// which the lanes need in order to deliver what they have planned.
type tasks struct {
	// ctx lasts until the lanes have drained, and serving until they should begin to.
	ctx, serving context.Context
	stop, end    context.CancelFunc
	running      sync.WaitGroup

	mu     sync.Mutex
	faults []error
}

func newTasks(ctx context.Context) *tasks {
	t := new(tasks)
	t.ctx, t.stop = context.WithCancel(context.WithoutCancel(ctx))
	t.serving, t.end = context.WithCancel(ctx)
	return t
}

// run starts a task that works until the lanes have drained. Only the term and its tasks may call it.
func (t *tasks) run(task func(context.Context) error) { t.runUnder(t.ctx, task) }

// serve starts a task that is of no use once the lanes begin to drain.
func (t *tasks) serve(task func(context.Context) error) { t.runUnder(t.serving, task) }

func (t *tasks) runUnder(ctx context.Context, task func(context.Context) error) {
	t.running.Go(func() {
		if err := task(ctx); err != nil && (ctx.Err() == nil || !errors.Is(err, ctx.Err())) {
			t.fail(err)
		}
	})
}

// fail ends the term. It may be called from anywhere.
func (t *tasks) fail(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !slices.ContainsFunc(t.faults, func(known error) bool { return known.Error() == err.Error() }) {
		t.faults = append(t.faults, err)
	}
	t.end()
}

// wait stops all the tasks, and returns why the term ended. A fault that needs the operator counts
// even if it came last, as that of the last commit does.
func (t *tasks) wait() error {
	const mostShown = 3
	t.end()
	t.stop()
	t.running.Wait()
	t.mu.Lock()
	defer t.mu.Unlock()
	lasting := slices.DeleteFunc(slices.Clone(t.faults), func(err error) bool {
		return recoverable(err) || errors.Is(err, errRejoin) || errors.Is(err, ErrDone)
	})
	if len(lasting) == 0 && len(t.faults) > 0 {
		return t.faults[0]
	}
	return errors.Join(lasting[:min(len(lasting), mostShown)]...)
}
