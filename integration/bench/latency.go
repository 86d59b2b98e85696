package main

import (
	"context"
	"errors"
	"math"
	"time"
)

// latency measures the delay from the moment a record is due to be sent until
// a consumer has it, read_committed if the contestant needs that. Counting from the
// schedule keeps a stall from hiding the records that it held up. It includes up to 5 ms in the producer.
type latency struct {
	options
	Rate     int           `default:"5000" help:"Records per second."`
	WarmUp   time.Duration `default:"15s" help:"Time at that rate before measuring."`
	Duration time.Duration `default:"30s" help:"Time to measure."`
}

func (l *latency) measure(ctx context.Context, t *trial) ([]figure, error) {
	if err := t.startAndCatchUp(ctx); err != nil {
		return nil, err
	}
	output, err := t.watch(ctx)
	if err != nil {
		return nil, err
	}
	defer output.close()

	stateBefore, err := t.stateTopicBytes(ctx)
	if err != nil {
		return nil, err
	}
	firstSeq, began := t.input.Sent(), time.Now()
	stopFlow := t.input.Flow(ctx, l.Rate)
	err = t.hold(ctx, l.WarmUp+l.Duration)
	if err := errors.Join(err, stopFlow()); err != nil {
		return nil, err
	}
	if err := t.catchUp(ctx); err != nil {
		return nil, err
	}
	// A transaction's markers reach the output a little after its offsets show.
	if err := t.hold(ctx, time.Second); err != nil {
		return nil, err
	}
	seen, err := output.seen()
	if err != nil {
		return nil, err
	}

	stateAfter, err := t.stateTopicBytes(ctx)
	if err != nil {
		return nil, err
	}
	statePerRecord := (stateAfter - stateBefore) / float64(t.input.Sent()-firstSeq)

	var delays []float64
	for _, a := range seen {
		if due := time.Duration(a.seq-firstSeq) * time.Second / time.Duration(l.Rate); due >= l.WarmUp {
			delays = append(delays, (a.at.Sub(began)-due).Seconds()*1000)
		}
	}
	return []figure{
		{name: "latency p50, ms", value: quantile(delays, 0.5), decimals: 1, compared: true},
		{name: "latency p99, ms", value: quantile(delays, 0.99), decimals: 1, compared: true},
		{name: "latency max, ms", value: quantile(delays, 1), decimals: 1},
		{name: "records measured", value: float64(len(delays))},
		{name: "state topic, B per record", value: statePerRecord, decimals: 1},
		{name: "state topic, B per second", value: statePerRecord * float64(l.Rate)},
	}, nil
}

// stateTopicBytes is one replica's size on the broker, markers and batch headers included. The copy's is NaN.
func (t *trial) stateTopicBytes(ctx context.Context) (float64, error) {
	if t.program == copyProgram {
		return math.NaN(), nil
	}
	return t.topicBytes(ctx, t.stateTopic())
}
