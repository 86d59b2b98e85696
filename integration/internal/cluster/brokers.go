package cluster

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kdedup/kdedup/integration/internal/await"
)

// Leader returns the broker that leads a partition.
func (c *Client) Leader(topic string, partition int32) (broker int32) {
	c.t.Helper()
	c.awaitEachPartition("a leader", func(p kadm.PartitionDetail) bool {
		if p.Topic == topic && p.Partition == partition {
			broker = p.Leader
		}
		return p.Leader >= 0
	})
	return broker
}

// AwaitLeadersOtherThan waits until Kafka has moved every partition off a broker.
func (c *Client) AwaitLeadersOtherThan(broker int32) {
	c.t.Helper()
	c.awaitEachPartition("a new leader", func(p kadm.PartitionDetail) bool { return p.Leader >= 0 && p.Leader != broker })
}

// AwaitReplicas waits until every replica is in sync, and then has the preferred ones lead.
func (c *Client) AwaitReplicas() {
	c.t.Helper()
	c.awaitEachPartition("its replicas", func(p kadm.PartitionDetail) bool { return p.Leader >= 0 && len(p.ISR) == len(p.Replicas) })
	await.Until(c.t, "an election of the preferred leaders", func() error {
		_, err := c.admin.ElectLeaders(c.context(), kadm.ElectPreferredReplica, nil)
		return err
	})
}

func (c *Client) awaitEachPartition(what string, ready func(kadm.PartitionDetail) bool) {
	c.t.Helper()
	await.Until(c.t, "each partition to have "+what, func() error {
		topics, err := c.admin.ListTopicsWithInternal(c.context())
		if err == nil && len(topics) == 0 {
			err = errors.New("the broker knows no topic")
		}
		topics.EachPartition(func(p kadm.PartitionDetail) {
			if !ready(p) {
				err = fmt.Errorf("partition %d of %s is led by %d, with %v in sync", p.Partition, p.Topic, p.Leader, p.ISR)
			}
		})
		return err
	})
}

// GroupCoordinator returns the broker that coordinates a group.
func (c *Client) GroupCoordinator(group string) int32 {
	c.t.Helper()
	return c.coordinator(func() kadm.FindCoordinatorResponses { return c.admin.FindGroupCoordinators(c.context(), group) })
}

// TransactionCoordinator returns the broker that coordinates a transactional id.
func (c *Client) TransactionCoordinator(id string) int32 {
	c.t.Helper()
	return c.coordinator(func() kadm.FindCoordinatorResponses { return c.admin.FindTxnCoordinators(c.context(), id) })
}

func (c *Client) coordinator(find func() kadm.FindCoordinatorResponses) (broker int32) {
	c.t.Helper()
	await.Until(c.t, "a coordinator", func() error {
		found := find().Sorted()[0]
		broker = found.NodeID
		return found.Err
	})
	return broker
}

// TransactionalIDs lists the ids that the coordinators remember; if states are given, those in one of them.
func (c *Client) TransactionalIDs(states ...string) (ids []string) {
	c.t.Helper()
	await.Until(c.t, "the transactional ids", func() error {
		listed, err := c.admin.ListTransactions(c.context(), nil, states)
		ids = listed.TransactionalIDs()
		return err
	})
	return ids
}

// Producers counts the producer ids that a topic's leaders remember, partition by partition.
func (c *Client) Producers(topic string) (count int) {
	c.t.Helper()
	await.Until(c.t, "the producers of "+topic, func() error {
		described, err := c.admin.DescribeProducers(c.context(), kadm.TopicsSet{topic: nil})
		count = 0
		described.EachPartition(func(p kadm.DescribedProducersPartition) {
			count, err = count+len(p.ActiveProducers), errors.Join(err, p.Err)
		})
		if err == nil && len(described) == 0 {
			err = kerr.UnknownTopicOrPartition
		}
		return err
	})
	return count
}

// ConfigureBrokers changes a dynamic setting of every broker. A nil value takes the change back.
func (c *Client) ConfigureBrokers(name string, value *string) {
	c.t.Helper()
	change := kadm.AlterConfig{Op: kadm.SetConfig, Name: name, Value: value}
	if value == nil {
		change.Op = kadm.DeleteConfig
	}
	altered, err := c.admin.AlterBrokerConfigs(c.context(), []kadm.AlterConfig{change})
	c.check(err)
	c.check(altered[0].Err)
}
