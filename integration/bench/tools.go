package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// tools times run, scan, verify and rebuild on one input, each as a whole process from its start to its exit.
type tools struct{ options }

func (s *tools) Validate() error {
	if slices.ContainsFunc(s.Contestants, func(name string) bool {
		return !contestants[name].loneKdedup()
	}) {
		return errors.New("tools can measure only kdedup-topic and kdedup-partition")
	}
	return nil
}

func (*tools) measure(ctx context.Context, t *trial) (figures []figure, err error) {
	stateDir := filepath.Join(t.stateRoot(), "0")
	brokers := []string{"--brokers", strings.Join(t.Brokers, ",")}
	audit := slices.Concat(brokers, []string{"--input", t.inputTopic(), "--id", t.ID, "--window", window.String(), "--scope", string(t.scope), "--temp-dir", t.dir})
	var runRate float64
	for _, command := range [][]string{
		append(t.command(stateDir), "--until-end"),
		slices.Concat([]string{t.binary, "scan"}, audit),
		slices.Concat([]string{t.binary, "verify", "--output", t.outputTopic(), "--complete"}, audit),
		slices.Concat([]string{t.binary, "rebuild", "--group", t.group, "--state-dir", stateDir}, brokers),
	} {
		verb := command[1]
		used, err := timeProcess(ctx, command)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", verb, err)
		}
		rate := float64(t.Records) / used.elapsed.Seconds()
		runRate = cmp.Or(runRate, rate)
		figures = append(figures,
			figure{name: verb + ": input records/s", value: rate},
			figure{name: "  × run", value: rate / runRate, decimals: 2},
			figure{name: "  CPU µs per record", value: used.cpu.Seconds() * 1e6 / float64(t.Records), decimals: 2},
			figure{name: "  peak memory, MiB", value: used.peakBytes / mebibyte},
		)
	}
	return figures, nil
}

// usage is what a process took.
type usage struct {
	elapsed, cpu time.Duration
	peakBytes    float64
}

// timeProcess polls for the peak of memory. The one in an exit status would count the benchmark's own, from before exec.
func timeProcess(ctx context.Context, command []string) (used usage, err error) {
	syscall.Sync() // or it pays for writing back the last one's output
	began := time.Now()
	m, err := startMember(command)
	if err != nil {
		return used, err
	}
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			if peak, err := memoryBytes(m.cmd.Process.Pid, peakResident); err == nil { // it fails once the process is exiting
				used.peakBytes = peak
			}
		case <-ctx.Done():
			return used, errors.Join(context.Cause(ctx), m.stop(context.WithoutCancel(ctx)))
		case <-m.exited:
			if m.status != nil {
				return used, fmt.Errorf("%w\n%s", m.status, m.log())
			}
			used.elapsed, used.cpu = time.Since(began), m.cmd.ProcessState.UserTime()+m.cmd.ProcessState.SystemTime()
			return used, nil
		}
	}
}
