package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"
)

const (
	pollInterval = 20 * time.Millisecond
	maxLanes     = 32 // that kdedup gives a new group
)

// trial is one contestant's turn at the input, with a group and an output of its own.
type trial struct {
	*rig
	contestant
	group   string
	running []*member
	handled offsets // set while the members are stopped short of the input's end

	// kdedup's command line is launcher, binary, the usual arguments, flags.
	binary          string
	launcher, flags []string
}

func (t *trial) outputTopic() string { return t.group + "-output" }

func (t *trial) stateRoot() string { return filepath.Join(t.dir, t.group) }

// start starts all the contestant's members.
func (t *trial) start() error {
	t.handled = nil
	for range t.members {
		if err := t.addMember(); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) addMember() error {
	m, err := t.startMember(len(t.running))
	if err == nil {
		t.running = append(t.running, m)
	}
	return err
}

// restartMember stops a member and starts it again on the same state directory.
func (t *trial) restartMember(ctx context.Context, i int) error {
	if err := t.running[i].stop(ctx); err != nil {
		return err
	}
	m, err := t.startMember(i)
	if err == nil {
		t.running[i] = m
	}
	return err
}

func (t *trial) startMember(i int) (*member, error) {
	return startMember(t.command(filepath.Join(t.stateRoot(), strconv.Itoa(i))))
}

// stop stops all members at once.
func (t *trial) stop(ctx context.Context) error {
	var stops errgroup.Group
	for _, m := range t.running {
		stops.Go(func() error { return m.stop(ctx) })
	}
	err := stops.Wait()
	if err == nil {
		t.running = nil
	}
	return err
}

// stopShort stops the members, which have committed at least so many records, and notes how far they got.
func (t *trial) stopShort(ctx context.Context, atLeast int) error {
	if err := t.stop(ctx); err != nil {
		return err
	}
	return t.await(ctx, "the last commit to show", func() (_ bool, err error) {
		t.handled, err = t.committed(kadm.RequireStable(ctx))
		return t.handled.records() >= atLeast, err
	})
}

// close removes the trial's processes, files, topics and group, even if ctx is cancelled.
func (t *trial) close(ctx context.Context) error {
	ctx, cancel := cleanUpContext(ctx)
	defer cancel()
	errs := []error{t.stop(ctx), os.RemoveAll(t.stateRoot()), t.deleteTopics(ctx, t.group)}
	_, err := t.admin.DeleteGroup(ctx, t.group)
	if errors.Is(err, kerr.NonEmptyGroup) {
		slog.Warn("a member did not leave its group, which Kafka will expire", "group", t.group)
	} else if unlessGone(err) != nil {
		errs = append(errs, fmt.Errorf("delete the group %s: %w", t.group, err))
	}
	return errors.Join(errs...)
}

// logs is the end of every member's log.
func (t *trial) logs() (text string) {
	for i, m := range t.running {
		text += fmt.Sprintf("--- end of member %d's log\n%s", i, m.log())
	}
	return text
}

// await polls until a condition holds. It fails if a member exits meanwhile.
func (t *trial) await(ctx context.Context, what string, holds func() (bool, error)) error {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		done, err := holds()
		for i, m := range t.running {
			if !m.running() {
				err = fmt.Errorf("member %d ended: %v", i, m.cmd.ProcessState)
			}
		}
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		if err != nil {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
		if done {
			return nil
		}
		<-ticker.C
	}
}

// hold lets the members run for a while.
func (t *trial) hold(ctx context.Context, d time.Duration) error {
	began := time.Now()
	return t.await(ctx, d.String(), func() (bool, error) { return time.Since(began) >= d, nil })
}

// catchUp waits until the work is shared out and everything sent is committed.
func (t *trial) catchUp(ctx context.Context) error {
	return t.await(ctx, "the group to commit the whole input", func() (bool, error) {
		done, err := t.caughtUp(ctx)
		return done && t.balanced(), err
	})
}

func (t *trial) startAndCatchUp(ctx context.Context) error {
	if err := t.start(); err != nil {
		return err
	}
	return t.catchUp(ctx)
}

func (t *trial) caughtUp(ctx context.Context) (bool, error) {
	committed, err := t.committed(ctx)
	return committed.records() == t.input.Sent(), err
}

// offsets are committed input offsets, by partition. The input has no
// transaction markers, so they count records.
type offsets []int64

func (o offsets) records() (sum int) {
	for _, offset := range o {
		sum += int(offset)
	}
	return sum
}

// committed is all zero while the group or its coordinator is not there, or any offset is not to be had.
func (t *trial) committed(ctx context.Context) (offsets, error) {
	fetched, err := t.admin.FetchOffsets(ctx, t.group)
	if err == nil {
		err = fetched.Error()
	}
	if unlessGone(err) != nil && !kerr.IsRetriable(err) {
		return nil, fmt.Errorf("fetch the offsets of %s: %w", t.group, err)
	}
	committed := make(offsets, t.Partitions)
	if err != nil {
		return committed, nil //nolint:nilerr // the caller polls
	}
	for partition, offset := range fetched[t.inputTopic()] {
		committed[partition] = max(0, offset.At)
	}
	return committed, nil
}

// balanced reports whether every member is at work on its share of the lanes.
// A lone member needs no such proof.
func (t *trial) balanced() bool {
	if len(t.running) == 1 {
		return true
	}
	var shares []int
	unowned := min(int(t.Partitions), maxLanes)
	for _, m := range t.running {
		share := m.heldLanes()
		shares = append(shares, share)
		unowned -= share
	}
	return unowned == 0 && slices.Max(shares)-slices.Min(shares) <= 1
}

// cpu is the seconds that the running members have used together.
func (t *trial) cpu() (float64, error) { return t.total(cpuSeconds) }

// memory is the running members' bytes together.
func (t *trial) memory(kind string) (float64, error) {
	return t.total(func(pid int) (float64, error) { return memoryBytes(pid, kind) })
}

func (t *trial) total(of func(pid int) (float64, error)) (sum float64, err error) {
	for _, m := range t.running {
		value, err := of(m.cmd.Process.Pid)
		if err != nil {
			return 0, err
		}
		sum += value
	}
	return sum, nil
}
