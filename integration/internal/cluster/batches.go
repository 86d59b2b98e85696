package cluster

import (
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdedup/kdedup/integration/internal/await"
)

// Batch is the header of a batch as the broker stores it.
type Batch struct {
	Partition int32
	From, To  int64 // the first offset, and the one after the last
	Records   int
	// Transactional holds for a transaction's records and for its marker.
	Transactional, Marker bool
}

// Batches lists all that a topic holds, each partition in order. It decodes no record, so it suits a large topic.
func (c *Client) Batches(topic string) (batches []Batch) {
	c.t.Helper()
	detail := c.detail(topic)
	starts := c.Starts(topic)
	for partition, end := range c.Ends(topic) {
		batches = append(batches, c.batchesBetween(detail, partition, starts[partition], end)...)
	}
	return batches
}

// HasEmptyBatch reports whether compaction has left a batch without records among some offsets of a partition.
func (c *Client) HasEmptyBatch(topic string, partition int32, from, to int64) bool {
	c.t.Helper()
	for _, batch := range c.batchesBetween(c.detail(topic), partition, from, to) {
		if batch.Records == 0 {
			return true
		}
	}
	return false
}

func (c *Client) detail(topic string) (detail kadm.TopicDetail) {
	c.t.Helper()
	await.Until(c.t, "a description of "+topic, func() error {
		topics, err := c.admin.ListTopics(c.context(), topic)
		if err != nil {
			return err
		}
		detail = topics[topic]
		return detail.Err
	})
	return detail
}

func (c *Client) batchesBetween(topic kadm.TopicDetail, partition int32, from, to int64) (batches []Batch) {
	c.t.Helper()
	const (
		framing                      = 12 // the first offset and the length
		transactionalBit, controlBit = 0x10, 0x20
	)
	for asked := int64(-1); asked < from && from < to; { // a fetch ends with its segment
		asked = from
		var stored kmsg.RecordBatch
		for data := c.fetch(topic, partition, from); stored.ReadFrom(data) == nil; data = data[framing+stored.Length:] {
			from = stored.FirstOffset + int64(stored.LastOffsetDelta) + 1
			batches = append(batches, Batch{
				Partition: partition, From: stored.FirstOffset, To: from, Records: int(stored.NumRecords),
				Transactional: stored.Attributes&transactionalBit != 0, Marker: stored.Attributes&controlBit != 0,
			})
		}
	}
	return batches
}

func (c *Client) fetch(topic kadm.TopicDetail, partition int32, from int64) (batches []byte) {
	c.t.Helper()
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = partition, from, 4<<20
	request := kmsg.NewPtrFetchRequest()
	request.Topics = []kmsg.FetchRequestTopic{
		{Topic: topic.Topic, Partitions: []kmsg.FetchRequestTopicPartition{wanted}},
	}
	response, err := request.RequestWith(c.context(), c.byName.Broker(int(topic.Partitions[partition].Leader)))
	c.check(err)
	c.check(kerr.ErrorForCode(response.ErrorCode))
	for _, fetched := range response.Topics {
		c.check(kerr.ErrorForCode(fetched.Partitions[0].ErrorCode))
		batches = fetched.Partitions[0].RecordBatches
	}
	return batches
}
