package provision

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/claim"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

const (
	// mostBreaches is how many trials must fail before a broker is refused. A sound one can fail one by chance,
	// if it forgets the producer or deletes the probes at that moment.
	mostBreaches = 3
	// trialTimeout ends a trial whose partition has lost its leader, so that another can be chosen.
	trialTimeout = 20 * time.Second
)

// errInterrupted marks a trial that a passing fault has spoiled. It says nothing about the broker.
var errInterrupted = errors.New("interrupted")

// breachError is something that Kafka never does.
type breachError struct{ broker, fault string }

func (e *breachError) Error() string {
	return fmt.Sprintf("the broker at %s cannot deliver each record exactly once: it %s\n"+
		"use Kafka 2.8 or later, or a broker that treats idempotent producers and OffsetForLeaderEpoch as Kafka does",
		e.broker, e.fault)
}

// checkBrokers tries, on the inbox, what delivery needs of a broker. Others speak Kafka's protocol without keeping
// these promises, and the cost would be silent repeats after a crash.
func (s Site) checkBrokers(ctx context.Context) error {
	inbox, err := s.Client.Topic(ctx, s.Job.InboxTopic())
	if err != nil {
		return err
	}
	other := s.Client.Another()
	defer other.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	first, second := s.Client.NewSender(ctx), other.NewSender(ctx)

	var pause wire.Backoff
	for breaches := 0; ; {
		id, err := s.Client.NewProducerID(ctx)
		if err != nil {
			return err
		}
		p := s.ledPartition(inbox)
		err = trial{s.Client, first, second, p, s.Client.Leader(p), id}.run(ctx)
		if errors.As(err, new(*breachError)) {
			breaches++
			if breaches == mostBreaches {
				return err
			}
		} else if !errors.Is(err, errInterrupted) {
			return err
		}
		if err := s.Client.Wait(ctx, &pause, "check the brokers", err); err != nil {
			return err
		}
	}
}

// ledPartition picks a partition at random, of those that have a leader if any has.
func (s Site) ledPartition(topic wire.Topic) (p wire.Partition) {
	for _, index := range rand.Perm(int(topic.Partitions)) {
		p = wire.Partition{Topic: topic.Name, Index: int32(index)}
		if s.Client.Leader(p) != "" {
			break
		}
	}
	return p
}

// trial plays a takeover with one new producer id. Its two senders share no connection.
type trial struct {
	client           *wire.Client
	owner, successor *wire.Sender
	partition        wire.Partition
	broker           string
	producer         int64
}

// probeRecords is the size of each batch of a trial.
const probeRecords = 2

func (t trial) run(ctx context.Context) error {
	brief, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	err := t.play(brief)
	switch {
	case err != nil && brief.Err() != nil:
		return fmt.Errorf("%w: %w", errInterrupted, err)
	case errors.Is(err, errors.ErrUnsupported):
		return &breachError{t.broker, fmt.Sprintf("lacks a request that is needed (%v)", err)}
	}
	return err
}

func (t trial) play(ctx context.Context) error {
	var written []spec.Seen
	for _, step := range []struct {
		sender   *wire.Sender
		epoch    int16
		sequence int32
		want     wire.Result
		fault    string
	}{
		{t.owner, 0, 0, wire.Written, "refuses a new producer's first batch"},
		// This overlaps the first batch. An exact repeat would rightly be answered with success.
		{t.successor, 0, probeRecords - 1, wire.OutOfOrder, "takes a stale sequence from a second connection"},
		{t.successor, 0, probeRecords, wire.Written, "refuses the next sequence from a second connection"},
		{t.successor, 1, 0, wire.Written, "refuses an epoch that the producer has raised"},
		{t.owner, 0, 2 * probeRecords, wire.OutOfOrder, "takes a batch of an old epoch after a newer one"},
	} {
		outcome, err := t.write(ctx, step.sender, step.epoch, step.sequence)
		if err != nil {
			return err
		}
		if outcome.Result != step.want {
			return &breachError{t.broker, step.fault}
		}
		if outcome.Result == wire.Written {
			span := spec.Span{From: outcome.Offset, To: outcome.Offset + probeRecords}
			written = append(written, spec.Seen{Span: span, Producer: t.producer, Epoch: step.epoch, Sequence: step.sequence})
		}
	}
	sight, err := t.client.Look(ctx, t.partition, written[0].From)
	if err != nil {
		return err
	}
	if !slices.Equal(t.records(sight.Batches), t.records(written)) {
		return &breachError{t.broker, "does not show a producer's batches with the offsets, epochs and sequences that it took"}
	}
	return nil
}

// write returns an outcome that is Written or OutOfOrder, or else an error.
func (t trial) write(ctx context.Context, sender *wire.Sender, epoch int16, sequence int32) (wire.Outcome, error) {
	probes := slices.Repeat([][]byte{claim.Probe()}, probeRecords)
	b := batch.OfValues(probes, time.Now().UnixMilli(), spec.InternalBatchLimit)[0]
	b.Sign(batch.Producer{ID: t.producer, Epoch: epoch}, sequence)
	done := make(chan wire.Outcome, 1)
	sender.Send(wire.Write{Partition: t.partition, Batch: b, Done: func(outcome wire.Outcome) { done <- outcome }})
	select {
	case <-ctx.Done():
		return wire.Outcome{}, ctx.Err()
	case outcome := <-done:
		switch {
		case outcome.Result == wire.Written || outcome.Result == wire.OutOfOrder:
			return outcome, nil
		case outcome.Result.Passing():
			return outcome, fmt.Errorf("%w: %w", errInterrupted, outcome.Err)
		}
		return outcome, fmt.Errorf("check the broker at %s: %w", t.broker, outcome.Err)
	}
}

// records lists the producer's records one by one, since a look may join batches.
func (t trial) records(batches []spec.Seen) (records []spec.Seen) {
	for _, b := range batches {
		for offset := b.From; offset < b.To && b.Producer == t.producer; offset++ {
			record := b
			record.Span = spec.Span{From: offset, To: offset + 1}
			record.Sequence += int32(offset - b.From)
			records = append(records, record)
		}
	}
	return records
}
