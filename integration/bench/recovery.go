package main

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"
)

// recovery measures how long a contestant takes to get back to work. It was
// stopped cleanly, so no session or transaction is left to time out.
type recovery struct {
	options
	Restarts int `default:"3" help:"Restarts of each kind; the table gives medians."`
}

func (r *recovery) Validate() error { return r.wantIDsHeld() }

func (r *recovery) measure(ctx context.Context, t *trial) (figures []figure, err error) {
	if err := t.startAndCatchUp(ctx); err != nil {
		return nil, err
	}
	for _, disk := range []struct {
		name string
		lost bool
	}{{"disk kept", false}, {"disk lost", true}} {
		var first, all, cpu []float64
		for range r.Restarts {
			err := t.stop(ctx)
			if err == nil && disk.lost {
				err = os.RemoveAll(t.stateRoot())
			}
			if err != nil {
				return nil, err
			}
			took, err := resume(ctx, t)
			if err != nil {
				return nil, err
			}
			first, all, cpu = append(first, took.first.Seconds()), append(all, took.all.Seconds()), append(cpu, took.cpu)
		}
		figures = append(figures,
			figure{name: disk.name + ": start to first output, s", value: quantile(first, 0.5), decimals: 2, compared: true},
			figure{name: disk.name + ": to output on every partition, s", value: quantile(all, 0.5), decimals: 2, compared: true},
			figure{name: disk.name + ": CPU until then, s", value: quantile(cpu, 0.5), decimals: 2},
		)
	}
	return figures, nil
}

// resumption is the time from a start until the first partition has new output, and until all have.
type resumption struct {
	first, all time.Duration
	cpu        float64 // seconds, which tell work from waiting
}

// resume starts a stopped contestant on some new records, and lets it catch up.
func resume(ctx context.Context, t *trial) (took resumption, err error) {
	const recordsPerPartition = 400 // leaves a new event on each, even at 95 % duplicates
	if err := t.input.Send(ctx, recordsPerPartition*int(t.Partitions)); err != nil {
		return took, err
	}
	// A member that had not left would hold up the next one until its session ended.
	err = t.await(ctx, "the group to be empty", func() (bool, error) {
		groups, err := t.admin.DescribeGroups(ctx, t.group)
		return groups[t.group].State == "Empty", err
	})
	if err != nil {
		return took, err
	}
	output, err := t.watch(ctx)
	if err != nil {
		return took, err
	}
	defer output.close()
	syscall.Sync()
	began := time.Now()
	if err := t.start(); err != nil {
		return took, err
	}
	flowing, err := output.awaitFlow(ctx, began)
	if err != nil {
		return took, err
	}
	cpu, cpuErr := t.cpu()
	seen, err := output.seen()
	if err := errors.Join(err, cpuErr); err != nil {
		return took, err
	}
	return resumption{seen.since(began)[0].at.Sub(began), flowing.Sub(began), cpu}, t.catchUp(ctx)
}
