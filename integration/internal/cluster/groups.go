package cluster

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdedup/kdedup/integration/internal/await"
)

// Committed returns a group's offsets in a topic.
func (c *Client) Committed(group, topic string) Offsets {
	c.t.Helper()
	offsets := Offsets{}
	await.Until(c.t, "the offsets of group "+group, func() error {
		fetched, err := c.admin.FetchOffsets(c.context(), group)
		if errors.Is(err, kerr.GroupIDNotFound) {
			return nil
		}
		for partition, committed := range fetched[topic] {
			offsets[partition] = max(committed.At, 0)
		}
		return errors.Join(err, fetched.Error())
	})
	return offsets
}

// Commit sets a stopped group's offsets, as kafka-consumer-groups --reset-offsets does.
func (c *Client) Commit(group, topic string, to Offsets) {
	c.t.Helper()
	var offsets kadm.Offsets
	for partition, offset := range to {
		offsets.AddOffset(topic, partition, offset, -1)
	}
	c.check(c.admin.CommitAllOffsets(c.context(), group, offsets))
}

// DeleteGroup removes a stopped group and its offsets, as their expiry would.
func (c *Client) DeleteGroup(group string) {
	c.t.Helper()
	// The group counts as busy until the markers of its last transaction arrive.
	await.Until(c.t, "group "+group+" to be deleted", func() error {
		deleted, err := c.admin.DeleteGroup(c.context(), group)
		return errors.Join(err, deleted.Err)
	})
}

// HasGroup reports whether Kafka's tools would list a group.
func (c *Client) HasGroup(group string) bool {
	c.t.Helper()
	groups, err := c.admin.ListGroups(c.context())
	c.check(err)
	_, listed := groups[group]
	return listed
}

// Join adds a plain consumer of a topic to a group, until leave is called. It commits nothing.
func (c *Client) Join(group, topic string) (leave func()) {
	c.t.Helper()
	consumer := c.connect(kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit())
	await.Until(c.t, "a consumer to join group "+group, func() error {
		if _, owners := c.Members(group, topic); owners == 0 {
			return errors.New("nobody owns a partition")
		}
		return nil
	})
	return func() {
		c.t.Helper()
		c.check(consumer.LeaveGroupContext(c.context()))
	}
}

// Members counts a group's members, and those of them that Kafka's tools would show as owning partitions of the topic.
// Nobody owns any during a rebalance.
func (c *Client) Members(group, topic string) (members, owners int) {
	c.t.Helper()
	described := c.describe(group)
	for _, member := range described.Members {
		if assignment, ok := member.Assigned.AsConsumer(); ok && described.State == "Stable" {
			for _, assigned := range assignment.Topics {
				if assigned.Topic == topic && len(assigned.Partitions) > 0 {
					owners++
				}
			}
		}
	}
	return len(described.Members), owners
}

// Expel removes a group's members, as the end of their sessions would.
func (c *Client) Expel(group string) {
	c.t.Helper()
	client := c.connect()
	for _, member := range c.describe(group).Members {
		request := &kmsg.LeaveGroupRequest{Group: group, Members: []kmsg.LeaveGroupRequestMember{{MemberID: member.MemberID}}}
		response, err := request.RequestWith(c.context(), client)
		c.check(err)
		c.check(kerr.ErrorForCode(response.ErrorCode))
	}
}

func (c *Client) describe(group string) (described kadm.DescribedGroup) {
	c.t.Helper()
	await.Until(c.t, "a description of group "+group, func() error {
		groups, err := c.admin.DescribeGroups(c.context(), group)
		described = groups[group]
		if err == nil && !errors.Is(described.Err, kerr.GroupIDNotFound) {
			err = described.Err
		}
		return err
	})
	return described
}
