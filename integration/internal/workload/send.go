package workload

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const chunkBytes = 8 << 20 // of values in memory at once

// Send sends the next count records as fast as Kafka takes them. It returns
// once they are acknowledged and no transaction is open.
func (w *Workload) Send(ctx context.Context, count int) error {
	if err := w.Err(); err != nil {
		return err
	}
	for count > 0 {
		from := w.Sent()
		next := span{from, from + count}
		var aborted bool
		var err error
		if w.spec.TransactionRecords > 0 {
			next.to = from + min(count, w.spec.TransactionRecords)
			d := newDice(w.spec.Seed, forAbort, from)
			aborted = d.chance(w.spec.Aborts)
			aborted, err = w.transact(ctx, next, aborted)
		} else {
			next.to = from + min(count, w.chunkRecords())
			_, err = w.produce(ctx, next)
		}
		if err := w.settle(next, aborted, err); err != nil {
			return err
		}
		count -= next.to - next.from
	}
	return nil
}

// Resend sends a new copy of each record in [from, to), as a producer that
// replays its past would. The copies take the next sequence numbers and timestamps.
func (w *Workload) Resend(ctx context.Context, from, to int) error {
	sent := w.Sent()
	if from < 0 || from > to || to > sent {
		return fmt.Errorf("resend [%d, %d): only [0, %d) was sent", from, to, sent)
	}
	w.mu.Lock()
	w.stream.resends = append(w.stream.resends, resend{span{sent, sent + to - from}, from})
	w.mu.Unlock()
	return w.Send(ctx, to-from)
}

// SendAtRate is Send at perSecond records a second. The i-th record is due
// i/perSecond seconds after the call, so it catches up after a stall.
func (w *Workload) SendAtRate(ctx context.Context, count, perSecond int) error {
	return w.pace(ctx, count, perSecond, nil)
}

// Flow is SendAtRate in the background and with no end. stop returns once
// everything sent is acknowledged, and may be called more than once.
func (w *Workload) Flow(ctx context.Context, perSecond int) (stop func() error) {
	stopped, result := make(chan struct{}), make(chan error, 1)
	go func() { result <- w.pace(ctx, math.MaxInt, perSecond, stopped) }()
	return sync.OnceValue(func() error {
		close(stopped)
		return <-result
	})
}

func (w *Workload) pace(ctx context.Context, count, perSecond int, stopped <-chan struct{}) error {
	if perSecond <= 0 {
		return fmt.Errorf("rate is %d, want at least 1 record a second", perSecond)
	}
	began := time.Now()
	ticker := time.NewTicker(w.spec.Linger)
	defer ticker.Stop()
	for sent := 0; sent < count; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-stopped:
			return nil
		case <-ticker.C:
		}
		// A second's worth at most, so that a stop is heard while catching up.
		due := min(count, sent+perSecond, 1+int(time.Since(began).Seconds()*float64(perSecond)))
		if err := w.Send(ctx, due-sent); err != nil {
			return err
		}
		sent = due
	}
	return nil
}

// settle notes the outcome of sending the next span.
func (w *Workload) settle(next span, aborted bool, err error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil {
		w.failed = fmt.Errorf("send records [%d, %d) to %s: %w", next.from, next.to, w.topic, err)
		return w.failed
	}
	w.stream.sent = next.to
	if aborted {
		w.stream.aborts = append(w.stream.aborts, next)
	}
	return nil
}

func (w *Workload) chunkRecords() int { return chunkBytes / w.spec.ValueSize }

// produce writes a chunk in rounds. A round flushes at most BatchRecords to
// each partition, which is the only way to bound a kgo batch by its count.
// It returns the first record, with its offset.
func (w *Workload) produce(ctx context.Context, chunk span) (*kgo.Record, error) {
	s := w.snapshot()
	records := make([]kgo.Record, chunk.to-chunk.from)
	queued := make([]int, w.spec.Partitions)
	var rounds [][]*kgo.Record
	for i := range records {
		r := &records[i]
		s.fill(r, chunk.from+i)
		round := 0
		if w.spec.BatchRecords > 0 {
			round = queued[r.Partition] / w.spec.BatchRecords
			queued[r.Partition]++
		}
		if round == len(rounds) {
			rounds = append(rounds, nil)
		}
		rounds[round] = append(rounds[round], r)
	}
	for _, round := range rounds {
		outcome := kgo.AbortingFirstErrPromise(w.producer)
		for _, r := range round {
			w.producer.Produce(ctx, r, outcome.Promise())
		}
		if err := w.producer.Flush(ctx); err != nil {
			return nil, err
		}
		if err := outcome.Err(); err != nil {
			return nil, err
		}
	}
	return &records[0], nil
}
