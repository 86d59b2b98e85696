package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/integration/internal/workload"
)

// Produce writes records to the partitions that they name, in one batch per partition.
func (c *Client) Produce(topic string, records ...*kgo.Record) {
	c.t.Helper()
	producer := c.producer(topic)
	defer producer.Close()
	c.flush(producer, records)
}

// ProduceZstd is Produce in zstd batches, each of up to so many bytes before compression.
func (c *Client) ProduceZstd(topic string, batchBytes int32, records ...*kgo.Record) {
	c.t.Helper()
	producer := c.producer(topic, kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerBatchMaxBytes(batchBytes))
	defer producer.Close()
	c.flush(producer, records)
}

// Begin is Produce in a transaction, which stays open until end is called.
func (c *Client) Begin(topic string, records ...*kgo.Record) (end func(kgo.TransactionEndTry)) {
	c.t.Helper()
	producer := c.producer(topic, kgo.TransactionalID("test-"+rand.Text()))
	c.check(producer.BeginTransaction())
	c.flush(producer, records)
	return func(outcome kgo.TransactionEndTry) {
		c.t.Helper()
		c.check(producer.EndTransaction(c.context(), outcome))
		written := Offsets{} // another transaction may be open elsewhere in the topic
		for _, record := range records {
			written[record.Partition] = record.Offset + 1
		}
		c.awaitStableUpTo(topic, written)
	}
}

func (c *Client) producer(topic string, options ...kgo.Opt) *kgo.Client {
	c.t.Helper()
	return c.connect(append(options,
		kgo.DefaultProduceTopic(topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ManualFlushing(),
		kgo.MaxBufferedRecords(1<<20),
		kgo.UnknownTopicRetries(-1),
	)...)
}

func (c *Client) flush(producer *kgo.Client, records []*kgo.Record) {
	c.t.Helper()
	ctx := c.context()
	outcome := kgo.AbortingFirstErrPromise(producer)
	for _, record := range records {
		producer.Produce(ctx, record, outcome.Promise())
	}
	c.check(producer.Flush(ctx))
	c.check(outcome.Err())
}

// Read returns a topic's committed records, by partition and offset.
func (c *Client) Read(topic string) []*kgo.Record {
	c.t.Helper()
	return c.collect(workload.ReadCommitted, topic)
}

// ReadUncommitted is Read with aborted records and markers.
func (c *Client) ReadUncommitted(topic string) []*kgo.Record {
	c.t.Helper()
	return c.collect(workload.ReadUncommitted, topic)
}

type reader func(ctx context.Context, brokers []string, topic string, visit func(*kgo.Record)) error

func (c *Client) collect(read reader, topic string) (records []*kgo.Record) {
	c.t.Helper()
	c.check(read(c.context(), c.brokers, topic, func(r *kgo.Record) { records = append(records, r) }))
	slices.SortStableFunc(records, func(a, b *kgo.Record) int { return cmp.Compare(a.Partition, b.Partition) })
	return records
}
