// Plaincopy is the benchmark's yardstick for the cost of moving the records:
// an exactly-once copy of a topic with franz-go, which deduplicates nothing.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/integration/internal/workload"
)

type copier struct {
	Brokers        []string       `required:""`
	Input          string         `required:""`
	Output         string         `required:""`
	Group          string         `required:""`
	Codec          workload.Codec `required:""`
	CommitInterval time.Duration  `required:""`
}

func main() {
	// Nearly all of the heap is short-lived, so a little memory saves many collections.
	debug.SetGCPercent(400)
	var c copier
	parsed := kong.Parse(&c)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := c.run(ctx)
	stop()
	parsed.FatalIfErrorf(err)
}

func (c *copier) run(ctx context.Context) error {
	compressor, err := c.Codec.Compressor()
	if err != nil {
		return err
	}
	session, err := kgo.NewGroupTransactSession(
		kgo.SeedBrokers(c.Brokers...),
		kgo.ConsumerGroup(c.Group),
		kgo.ConsumeTopics(c.Input),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.FetchMaxBytes(8<<20),
		kgo.TransactionalID(c.Group),
		kgo.DefaultProduceTopic(c.Output),
		kgo.DefaultProduceTopicAlways(),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.WithCompressor(compressor),
		kgo.MaxBufferedRecords(200_000),
		kgo.MaxBufferedBytes(32<<20),
		kgo.WithPools(new(pools)),
	)
	if err != nil {
		return err
	}
	defer session.Close()
	for ctx.Err() == nil {
		if err := c.transact(ctx, session); err != nil {
			return err
		}
	}
	return nil
}

// transact copies for one commit interval, or until ctx ends, and commits.
func (c *copier) transact(ctx context.Context, session *kgo.GroupTransactSession) error {
	if err := session.Begin(); err != nil {
		return err
	}
	interval, cancel := context.WithTimeout(ctx, c.CommitInterval)
	defer cancel()
	ctx = context.WithoutCancel(ctx)

	failed := make(chan error, 1)
	produced := func(r *kgo.Record, err error) {
		r.Recycle()
		if err != nil {
			select {
			case failed <- err:
			default:
			}
		}
	}
	for interval.Err() == nil {
		fetches := session.PollFetches(interval)
		if err := fetches.Err(); err != nil && !errors.Is(err, interval.Err()) {
			return err
		}
		for r := range fetches.RecordsAll() {
			session.Produce(ctx, r, produced)
		}
	}
	if err := session.Client().Flush(ctx); err != nil {
		return err
	}
	if len(failed) > 0 {
		return <-failed
	}
	// After an abort the session rewinds to the last commit.
	_, err := session.End(ctx, kgo.TryCommit)
	return err
}
