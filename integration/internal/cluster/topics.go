package cluster

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kdedup/kdedup/integration/internal/await"
)

// Config is a topic's settings, under Kafka's names.
type Config map[string]string

// CreateTopic returns once every partition can be used.
func (c *Client) CreateTopic(topic string, partitions int, config Config) {
	c.t.Helper()
	settings := map[string]*string{}
	for name, value := range config {
		settings[name] = &value
	}
	_, err := c.admin.CreateTopic(c.context(), int32(partitions), -1, settings, topic)
	c.check(err)
	c.awaitPartitions(topic, partitions)
}

// GrowTopic raises a topic's partition count to the one given.
func (c *Client) GrowTopic(topic string, partitions int) {
	c.t.Helper()
	grown, err := c.admin.UpdatePartitions(c.context(), partitions, topic)
	c.check(err, grown.Error())
	c.awaitPartitions(topic, partitions)
}

func (c *Client) awaitPartitions(topic string, partitions int) {
	c.t.Helper()
	await.Until(c.t, "the partitions of "+topic, func() error {
		if got := len(c.Ends(topic)); got != partitions {
			return fmt.Errorf("it has %d, want %d", got, partitions)
		}
		return nil
	})
}

// TopicID returns the id by which a fetch names a topic.
func (c *Client) TopicID(topic string) [16]byte {
	c.t.Helper()
	topics, err := c.admin.ListTopics(c.context(), topic)
	c.check(err, topics.Error())
	return topics[topic].ID
}

// HasTopic reports whether a topic exists.
func (c *Client) HasTopic(topic string) bool {
	c.t.Helper()
	return len(c.Existing(topic)) > 0
}

// Existing returns those of the topics that exist.
func (c *Client) Existing(topics ...string) []string {
	c.t.Helper()
	listed, err := c.admin.ListTopics(c.context())
	c.check(err)
	return slices.DeleteFunc(slices.Clone(topics), func(topic string) bool { return !listed.Has(topic) })
}

// DeleteTopics deletes those of the topics that exist, and returns once they are gone.
func (c *Client) DeleteTopics(topics ...string) {
	c.t.Helper()
	deleted, err := c.admin.DeleteTopics(c.context(), topics...)
	c.check(err)
	for _, topic := range deleted {
		if !errors.Is(topic.Err, kerr.UnknownTopicOrPartition) {
			c.check(topic.Err)
		}
	}
	await.Until(c.t, "topics to be deleted", func() error {
		if left := c.Existing(topics...); len(left) > 0 {
			return fmt.Errorf("%v are still there", left)
		}
		return nil
	})
}

// Config returns all of a topic's settings, defaults included.
func (c *Client) Config(topic string) Config {
	c.t.Helper()
	described, err := c.admin.DescribeTopicConfigs(c.context(), topic)
	c.check(err)
	resource, err := described.On(topic, nil)
	c.check(err, resource.Err)
	config := Config{}
	for _, setting := range resource.Configs {
		config[setting.Key] = setting.MaybeValue()
	}
	return config
}

// Configure changes one of a topic's settings, and returns once the broker shows it.
func (c *Client) Configure(topic, name, value string) {
	c.t.Helper()
	altered, err := c.admin.AlterTopicConfigs(c.context(), []kadm.AlterConfig{{Op: kadm.SetConfig, Name: name, Value: &value}}, topic)
	c.check(err)
	resource, err := altered.On(topic, nil)
	c.check(err, resource.Err)
	await.Until(c.t, "the new "+name+" of "+topic, func() error {
		if got := c.Config(topic)[name]; got != value {
			return fmt.Errorf("it is %q, want %q", got, value)
		}
		return nil
	})
}

// DeleteRecords deletes what lies before an offset, as retention would.
func (c *Client) DeleteRecords(topic string, partition int32, before int64) {
	c.t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, partition, before, -1)
	deleted, err := c.admin.DeleteRecords(c.context(), offsets)
	c.check(err, deleted.Error())
}
