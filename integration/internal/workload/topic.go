package workload

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const retryPause = 50 * time.Millisecond

// CreateTopic makes a topic that keeps records of any age, with the cluster's
// default replication, and waits until every partition has a leader.
func CreateTopic(ctx context.Context, brokers []string, topic string, partitions int32) error {
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(brokers...), kgo.MetadataMinAge(retryPause))
	if err != nil {
		return err
	}
	defer admin.Close()
	if _, err := admin.CreateTopic(ctx, partitions, -1, map[string]*string{"retention.ms": new("-1")}, topic); err != nil {
		return fmt.Errorf("create topic %s: %w", topic, err)
	}
	for {
		ends, err := listOffsets(ctx, admin.ListEndOffsets, topic)
		if err == nil && len(ends) == int(partitions) {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("wait for the leaders of %s: %w", topic, errors.Join(context.Cause(ctx), err))
		case <-time.After(retryPause):
		}
	}
}

type offsetLister func(context.Context, ...string) (kadm.ListedOffsets, error)

func listOffsets(ctx context.Context, list offsetLister, topic string) (map[int32]kadm.ListedOffset, error) {
	listed, err := list(ctx, topic)
	if err == nil {
		err = listed.Error()
	}
	if err == nil && len(listed[topic]) == 0 {
		err = kerr.UnknownTopicOrPartition
	}
	if err != nil {
		return nil, fmt.Errorf("list offsets of %s: %w", topic, err)
	}
	return listed[topic], nil
}

// CommittedReader returns a read_committed consumer that also gets transaction markers.
func CommittedReader(brokers []string, options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(options,
		kgo.SeedBrokers(brokers...),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), // a partition's last offset is often a transaction marker
		kgo.FetchMaxBytes(8<<20),
		kgo.FetchMaxWait(250*time.Millisecond),
		kgo.MetadataMinAge(retryPause),
	)...)
}

// ReadCommitted visits a topic's committed records, each partition in order, up
// to the topic's end at the time of the call. It waits for the outcome of any
// transaction that is open then, since committed records can lie behind it.
func ReadCommitted(ctx context.Context, brokers []string, topic string, visit func(*kgo.Record)) error {
	client, err := CommittedReader(brokers)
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
				if r.Offset < end && !r.Attrs.IsControl() {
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
