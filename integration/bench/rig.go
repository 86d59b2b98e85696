package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/integration/internal/workload"
)

const cleanUpTimeout = time.Minute

// rig is what the trials share: the programs, the cluster and the input.
type rig struct {
	*options
	*workshop
	classPath string
	broker    *broker // nil if the cluster is somebody else's
	admin     *kadm.Client
	input     *workload.Workload
	inputs    int
	trials    int
}

// withRig builds the programs and starts the broker, and removes it all afterwards.
func withRig(ctx context.Context, o *options, use func(*rig) error) error {
	if err := o.validate(); err != nil {
		return err
	}
	return withWorkshop(ctx, func(w *workshop) (err error) {
		r := &rig{options: o, workshop: w}
		defer func() { err = errors.Join(err, r.close(ctx)) }()
		if err := r.build(ctx); err != nil {
			return err
		}
		if len(r.Brokers) == 0 {
			slog.Info("starting Kafka", "port", r.Port)
			if err := r.startBroker(ctx); err != nil {
				return err
			}
		}
		if r.admin, err = kadm.NewOptClient(kgo.SeedBrokers(r.Brokers...), kgo.MetadataMinAge(pollInterval)); err != nil {
			return err
		}
		return use(r)
	})
}

func (r *rig) inputTopic() string { return fmt.Sprintf("%sinput-%d", r.prefix, r.inputs) }

// fill replaces the input by one that is made to the options. It leaves the broker warm.
func (r *rig) fill(ctx context.Context) (err error) {
	if err := r.dropInput(ctx); err != nil {
		return err
	}
	r.inputs++
	slog.Info("filling the input", "workload", r.describe())
	if r.input, err = workload.Open(ctx, r.Brokers, r.inputTopic(), r.spec()); err != nil {
		return err
	}
	if err := r.input.Send(ctx, r.Records); err != nil || r.inputs > 1 {
		return err
	}
	slog.Info("warming the broker")
	return r.warmBroker(ctx)
}

func (r *rig) dropInput(ctx context.Context) error {
	if r.input == nil {
		return nil
	}
	r.input.Close()
	r.input = nil
	return r.deleteTopics(ctx, r.prefix)
}

// compare fills an input, and gives it to each contestant in turn.
func (r *rig) compare(ctx context.Context, s scenario) (*table, error) {
	if err := r.fill(ctx); err != nil {
		return nil, err
	}
	// Rounds are the outer loop, so that a slow spell of the machine hits everyone.
	results := newTable(streams)
	for round := range r.Rounds {
		for name, c := range r.lineUp() {
			slog.Info("measuring", "contestant", name, "round", round+1)
			err := r.checkedTrial(ctx, c, func(ctx context.Context, t *trial) error {
				figures, err := s.measure(ctx, t)
				results.add(name, figures)
				return err
			})
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return results, nil
}

// checkedTrial runs a trial, and checks its output.
func (r *rig) checkedTrial(ctx context.Context, c contestant, use func(context.Context, *trial) error) error {
	return r.withTrial(ctx, c, func(ctx context.Context, t *trial) error {
		syscall.Sync() // or this trial pays for writing back the last one's output
		if err := touchFreeMemory(); err != nil {
			return err
		}
		if err := use(ctx, t); err != nil {
			return err
		}
		if err := t.stop(ctx); err != nil {
			return err
		}
		report, err := t.check(ctx)
		if err == nil {
			slog.Info("output checked", "in", report.Input, "out", report.Output)
		}
		return err
	})
}

func (r *rig) withTrial(ctx context.Context, c contestant, use func(context.Context, *trial) error) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, r.Timeout, fmt.Errorf("the trial outlasted --timeout %v", r.Timeout))
	defer cancel()
	r.trials++
	t := &trial{rig: r, contestant: c, binary: r.Binary, group: fmt.Sprintf("%s%d-group", r.prefix, r.trials)}
	if c.baseline {
		t.binary = r.Baseline
	}
	defer func() { err = errors.Join(err, t.close(ctx)) }()
	if err := workload.CreateTopic(ctx, r.Brokers, t.outputTopic(), r.Partitions); err != nil {
		return err
	}
	if err = use(ctx, t); err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		fmt.Fprint(os.Stderr, t.logs())
	}
	return err
}

// close removes whatever the rig got as far as making, even if ctx is cancelled.
func (r *rig) close(ctx context.Context) error {
	ctx, cancel := cleanUpContext(ctx)
	defer cancel()
	errs := []error{r.dropInput(ctx)}
	if r.admin != nil {
		r.admin.Close()
	}
	if r.broker != nil {
		errs = append(errs, r.stopBroker(ctx))
	}
	return errors.Join(errs...)
}

func cleanUpContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
}

func (r *rig) deleteTopics(ctx context.Context, prefix string) error {
	topics, err := r.admin.ListTopics(ctx)
	if err != nil {
		return fmt.Errorf("list the topics %s* to delete them: %w", prefix, err)
	}
	ours := slices.DeleteFunc(topics.Names(), func(name string) bool { return !strings.HasPrefix(name, prefix) })
	deleted, err := r.admin.DeleteTopics(ctx, ours...)
	for _, topic := range deleted {
		err = errors.Join(err, unlessGone(topic.Err))
	}
	if err != nil {
		return fmt.Errorf("delete the topics %s*: %w", prefix, err)
	}
	return nil
}

// unlessGone forgives an error that says a topic or group is not there.
func unlessGone(err error) error {
	if errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.GroupIDNotFound) {
		return nil
	}
	return err
}
