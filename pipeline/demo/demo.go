// Package demo shows the real pipeline surviving a crash and a lost disk, on a broker that lives in this process.
// It needs no Kafka, only the kdedup command, and removes the files that it makes.
package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/kdedup/kdedup/internal/fakekafka"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
	"github.com/kdedup/kdedup/pipeline/security"
)

const (
	input, output, group = "orders", "orders-unique", "demo"

	partitions = 4
	records    = 200_000
	perSend    = 2000
)

type show struct {
	out      io.Writer
	program  string
	brokers  string
	stateDir string
	client   *wire.Client
	shop     shop
}

// Run tells the story on out, and fails if the output is not what it should be.
// program is the kdedup command, which is run as the members so that one can really be killed.
func Run(ctx context.Context, program string, out io.Writer) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	broker, err := fakekafka.Start(kfake.NumBrokers(1), kfake.SeedTopics(partitions, input), kfake.GroupMinSessionTimeout(time.Second))
	if err != nil {
		return fmt.Errorf("start the embedded broker: %w", err)
	}
	defer broker.Close()
	s := &show{out: out, program: program, brokers: broker.ListenAddrs()[0], shop: newShop()}
	if s.client, err = wire.Connect(ctx, broker.ListenAddrs(), security.Config{}, slog.New(slog.DiscardHandler)); err != nil {
		return err
	}
	defer s.client.Close()
	if s.stateDir, err = os.MkdirTemp("", "kdedup-demo-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(s.stateDir)) }()

	fmt.Fprintf(out, "1. Started an embedded broker. Sending %s records to %q; one in five repeats an earlier event, on any partition.\n",
		humanize.Comma(records), input)
	if err := s.crashHalfWay(ctx); err != nil {
		return err
	}
	if err := s.finish(ctx); err != nil {
		return err
	}
	return s.audit(ctx)
}

func (s *show) member(ctx context.Context, flags ...string) (*exec.Cmd, *bytes.Buffer) {
	command := exec.CommandContext(ctx, s.program, append([]string{
		"run", "--brokers", s.brokers, "--input", input, "--output", output, "--id", "json:id",
		"--group", group, "--state-dir", s.stateDir, "--session-timeout", "1s",
	}, flags...)...)
	command.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool { return strings.HasPrefix(setting, "KDEDUP_") })
	log := new(bytes.Buffer)
	command.Stderr = log
	return command, log
}

func (s *show) crashHalfWay(ctx context.Context) error {
	member, log := s.member(ctx)
	if err := member.Start(); err != nil {
		return err
	}
	fmt.Fprintf(s.out, "2. Running: kdedup run --input %s --output %s --id json:id\n", input, output)
	flowing, stop := context.WithCancel(ctx)
	defer stop()
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		defer stop()
		_ = member.Wait() // an early exit shows below, and a kill is the plan
	}()
	err := s.sendInStep(flowing, records/2)
	_ = member.Process.Kill()
	<-exited
	if err != nil {
		return fmt.Errorf("the first member stopped: %w\n%s", err, log)
	}
	committed, err := s.committed(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(s.out, "3. Killed it with SIGKILL, when it had committed %s of the %s records sent, and deleted its state directory.\n",
		humanize.Comma(committed), humanize.Comma(int64(s.shop.sent)))
	return os.RemoveAll(s.stateDir)
}

// sendInStep sends records up to a count, never far ahead of the member, so that it is at work when the last one goes.
func (s *show) sendInStep(ctx context.Context, count int) error {
	for s.shop.sent < count {
		committed, err := s.committed(ctx)
		if err == nil && s.shop.sent-int(committed) < 5*perSend {
			_, err = s.client.Append(ctx, s.shop.next(perSend))
		} else if err == nil {
			err = wire.Sleep(ctx, 5*time.Millisecond)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *show) committed(ctx context.Context) (sum int64, err error) {
	offsets, err := s.client.Committed(ctx, group, input, wire.Indexes(partitions), false)
	for _, offset := range offsets {
		sum += offset.Offset
	}
	return sum, err
}

func (s *show) finish(ctx context.Context) error {
	if _, err := s.client.Append(ctx, s.shop.next(records-s.shop.sent)); err != nil {
		return err
	}
	fmt.Fprintln(s.out, "4. Sent the rest, with copies of events from before the crash. Running a new member, with an empty disk.")
	member, log := s.member(ctx, "--until-end")
	summary, err := member.Output()
	if err != nil {
		return fmt.Errorf("the second member failed: %w\n%s", err, log)
	}
	fmt.Fprintf(s.out, "   It says: %s", summary)
	return nil
}
