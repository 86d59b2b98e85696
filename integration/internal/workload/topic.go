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
