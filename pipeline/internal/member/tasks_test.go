package member

import (
	"context"
	"errors"
	"testing"

	"github.com/kdedup/kdedup/pipeline/internal/lane"
)

func TestWhyATermEnded(t *testing.T) {
	full, refused := errors.New("the disk is full"), errors.New("the log refuses the commit")
	for name, c := range map[string]struct {
		faults []error
		want   string
	}{
		"nothing went wrong":           {nil, ""},
		"the first of those that pass": {[]error{ErrDone, lane.ErrLost}, ErrDone.Error()},
		"the last commit failed":       {[]error{ErrDone, refused}, refused.Error()},
		"each lasting fault, once":     {[]error{lane.ErrLost, full, refused, full}, full.Error() + "\n" + refused.Error()},
	} {
		tasks := newTasks(t.Context())
		tasks.run(func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		})
		for _, fault := range c.faults {
			tasks.fail(fault)
		}
		if tasks.ctx.Err() != nil || (tasks.serving.Err() != nil) != (c.faults != nil) {
			t.Errorf("%s: a fault must end the serving, and not the tasks that the drain needs", name)
		}
		var got string
		if err := tasks.wait(); err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
