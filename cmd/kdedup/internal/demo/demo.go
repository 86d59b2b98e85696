// Package demo shows the real pipeline surviving a crash and a lost disk, on a broker that lives in this process.
// It needs no Kafka, only the kdedup command, and removes the files that it makes.
package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/kdedup/kdedup/internal/fakekafka"
)

const (
	input, output, group = "orders", "orders-unique", "demo"

	partitions = 4
	records    = 200_000
	perSend    = 2000
	// maxAhead is how far the sender may lead the group's offsets, which show a little after each delivery.
	maxAhead = 15 * perSend
)

type show struct {
	out      io.Writer
	program  string
	broker   string
	stateDir string
	client   *kafka.Client
	writer   *kafka.Writer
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
	address := broker.ListenAddrs()[0]
	transport := new(kafka.Transport)
	defer transport.CloseIdleConnections()
	s := &show{
		out: out, program: program, broker: address, shop: newShop(),
		client: &kafka.Client{Addr: kafka.TCP(address), Transport: transport},
		writer: &kafka.Writer{
			Addr: kafka.TCP(address), Transport: transport, Topic: input, RequiredAcks: kafka.RequireAll,
			BatchSize: perSend / partitions, BatchTimeout: 10 * time.Millisecond,
		},
	}
	defer func() { err = errors.Join(err, s.writer.Close()) }()
	s.stateDir, err = os.MkdirTemp("", "kdedup-demo-")
	if err != nil {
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
	return s.count(ctx)
}

func (s *show) member(ctx context.Context, flags ...string) (*exec.Cmd, *bytes.Buffer) {
	command := exec.CommandContext(ctx, s.program, append([]string{
		"run", "--brokers", s.broker, "--input", input, "--output", output, "--id", "json:id",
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
		if err != nil {
			return err
		}
		if s.shop.sent-int(committed) >= maxAhead {
			time.Sleep(5 * time.Millisecond)
			continue
		}
		if err := s.writer.WriteMessages(ctx, s.shop.next(perSend)...); err != nil {
			return err
		}
	}
	return nil
}

// committed adds up the group's offsets. A partition that has none yet counts as 0.
func (s *show) committed(ctx context.Context) (sum int64, err error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	fetched, err := s.client.OffsetFetch(ctx, &kafka.OffsetFetchRequest{GroupID: group})
	if err != nil {
		return 0, fmt.Errorf("fetch the group's offsets: %w", err)
	}
	for _, partition := range fetched.Topics[input] {
		sum += max(partition.CommittedOffset, 0)
	}
	return sum, nil
}

func (s *show) finish(ctx context.Context) error {
	if err := s.writer.WriteMessages(ctx, s.shop.next(records-s.shop.sent)...); err != nil {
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
