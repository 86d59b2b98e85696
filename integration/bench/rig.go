package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/integration/internal/workload"
)

const (
	brokerWarmUp   = 15 * time.Second
	cleanUpTimeout = time.Minute
)

// rig is what the trials share: the programs, the cluster and the input.
type rig struct {
	*options
	root      string // of the repository
	dir       string // holds every file that the benchmark makes
	prefix    string // begins the name of every topic and group that it makes
	classPath string
	broker    *broker // nil if the cluster is somebody else's
	admin     *kadm.Client
	input     *workload.Workload
	trials    int
}

func (r *rig) inputTopic() string { return r.prefix + "input" }

// prepare leaves a warm broker with a full input. Call close even if it fails.
func (r *rig) prepare(ctx context.Context) (err error) {
	if err := r.validate(); err != nil {
		return err
	}
	if r.root, err = r.tool(ctx, "go", "list", "-m", "-f", "{{.Dir}}"); err != nil {
		return err
	}
	r.prefix = "kdedup-bench-" + strings.ToLower(rand.Text()[:8]) + "-"
	if r.dir, err = os.MkdirTemp("", r.prefix); err != nil {
		return err
	}
	slog.Info("building", "dir", r.dir)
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
	slog.Info("filling the input", "records", r.Records)
	if r.input, err = workload.Open(ctx, r.Brokers, r.inputTopic(), r.spec()); err != nil {
		return err
	}
	if err := r.input.Send(ctx, r.Records); err != nil {
		return err
	}
	slog.Info("warming the broker")
	return r.withTrial(ctx, contestants["copy"], warmBroker)
}

// warmBroker has the broker compile its fetch and transaction paths, which
// would otherwise be the first contestant's burden.
func warmBroker(ctx context.Context, t *trial) error {
	if err := t.start(); err != nil {
		return err
	}
	began := time.Now()
	return t.await(ctx, "the broker to warm up", func() (bool, error) {
		done, err := t.caughtUp(ctx)
		return done || time.Since(began) > brokerWarmUp, err
	})
}

// measure runs one trial of a scenario, and checks its output.
func (r *rig) measure(ctx context.Context, s scenario, c contestant) (figures []figure, err error) {
	err = r.withTrial(ctx, c, func(ctx context.Context, t *trial) error {
		syscall.Sync() // or this trial pays for writing back the last one's output
		if figures, err = s.measure(ctx, t); err != nil {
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
	return figures, err
}

func (r *rig) withTrial(ctx context.Context, c contestant, use func(context.Context, *trial) error) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, r.Timeout, fmt.Errorf("the trial outlasted --timeout %v", r.Timeout))
	defer cancel()
	r.trials++
	t := &trial{rig: r, contestant: c, group: fmt.Sprintf("%s%d-group", r.prefix, r.trials)}
	defer func() { err = errors.Join(err, t.close(ctx)) }()
	if err := workload.CreateTopic(ctx, r.Brokers, t.outputTopic(), r.Partitions); err != nil {
		return err
	}
	if err = use(ctx, t); err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		fmt.Fprint(os.Stderr, t.logs())
	}
	return err
}

// close removes whatever prepare got as far as making, even if ctx is cancelled.
func (r *rig) close(ctx context.Context) error {
	ctx, cancel := cleanUpContext(ctx)
	defer cancel()
	var errs []error
	if r.input != nil {
		r.input.Close()
		errs = append(errs, r.deleteTopics(ctx, r.prefix))
	}
	if r.admin != nil {
		r.admin.Close()
	}
	if r.broker != nil {
		errs = append(errs, r.stopBroker(ctx))
	}
	return errors.Join(append(errs, os.RemoveAll(r.dir))...)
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

// tool runs a command to its end in the repository's root, and returns what it printed.
func (r *rig) tool(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Stderr = r.root, os.Stderr
	// A group of its own, so that its children end with it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", strings.Join(args, " "), cmp.Or(context.Cause(ctx), err))
	}
	return strings.TrimSpace(string(out)), nil
}

// unlessGone forgives an error that says a topic or group is not there.
func unlessGone(err error) error {
	if errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.GroupIDNotFound) {
		return nil
	}
	return err
}
