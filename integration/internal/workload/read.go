package workload

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Reader returns a read_uncommitted consumer that also gets transaction markers.
func Reader(brokers []string, options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(options,
		kgo.SeedBrokers(brokers...),
		kgo.KeepControlRecords(), // a partition's last offset is often a transaction marker
		kgo.FetchMaxBytes(8<<20),
		kgo.FetchMaxWait(250*time.Millisecond),
		kgo.MetadataMinAge(retryPause),
	)...)
}

// CommittedReader is [Reader] with read_committed.
func CommittedReader(brokers []string, options ...kgo.Opt) (*kgo.Client, error) {
	return Reader(brokers, append(options, kgo.FetchIsolationLevel(kgo.ReadCommitted()))...)
}

// ReadUncommitted visits all that a topic holds at the time of the call, each
// partition in order: aborted records and transaction markers too.
func ReadUncommitted(ctx context.Context, brokers []string, topic string, visit func(*kgo.Record)) error {
	return read(ctx, brokers, topic, kgo.ReadUncommitted(), visit)
}

// ReadCommitted visits a topic's committed records, each partition in order, up
// to the topic's end at the time of the call. It waits for the outcome of any
// transaction that is open then, since committed records can lie behind it.
func ReadCommitted(ctx context.Context, brokers []string, topic string, visit func(*kgo.Record)) error {
	return read(ctx, brokers, topic, kgo.ReadCommitted(), func(r *kgo.Record) {
		if !r.Attrs.IsControl() {
			visit(r)
		}
	})
}

func read(ctx context.Context, brokers []string, topic string, level kgo.IsolationLevel, visit func(*kgo.Record)) error {
	client, err := Reader(brokers, kgo.FetchIsolationLevel(level))
	if err != nil {
		return err
	}
	defer client.Close()
	admin := kadm.NewClient(client)
	starts, err := listOffsets(ctx, admin.ListStartOffsets, topic)
	if err != nil {
		return err
	}
	ends, err := listOffsets(ctx, admin.ListEndOffsets, topic)
	if err != nil {
		return err
	}
	unread := map[int32]kgo.Offset{}
	for partition, end := range ends {
		if starts[partition].Offset < end.Offset {
			unread[partition] = kgo.NewOffset().AtStart()
		}
	}
	client.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: unread})

	for len(unread) > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("read %s, with %d partitions short of their end: %w", topic, len(unread), err)
		}
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			end := ends[p.Partition].Offset
			for _, r := range p.Records {
				if r.Offset < end {
					visit(r)
				}
				if r.Offset >= end-1 {
					delete(unread, p.Partition)
				}
			}
		})
	}
	return nil
}
