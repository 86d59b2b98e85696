package cluster

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// ProduceAnyTime is Produce for timestamps that franz-go cannot write, which are those past the year 2262.
func (c *Client) ProduceAnyTime(topic string, records ...*kgo.Record) {
	c.t.Helper()
	byPartition := map[int32][]*kgo.Record{}
	for _, record := range records {
		byPartition[record.Partition] = append(byPartition[record.Partition], record)
	}
	detail := c.detail(topic)
	for partition, own := range byPartition {
		request := kmsg.NewPtrProduceRequest()
		request.Acks = -1
		request.Topics = []kmsg.ProduceRequestTopic{{
			Topic: topic, TopicID: detail.ID,
			Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: encodeBatch(own)}},
		}}
		response, err := request.RequestWith(c.context(), c.byName.Broker(int(detail.Partitions[partition].Leader)))
		c.check(err)
		c.check(kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode))
	}
}

func encodeBatch(records []*kgo.Record) []byte {
	first := records[0].Timestamp.UnixMilli()
	batch := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		FirstTimestamp: first, MaxTimestamp: first, NumRecords: int32(len(records)), LastOffsetDelta: int32(len(records) - 1),
	}
	for i, r := range records {
		millis := r.Timestamp.UnixMilli()
		batch.MaxTimestamp = max(batch.MaxTimestamp, millis)
		record := kmsg.Record{TimestampDelta64: millis - first, OffsetDelta: int32(i), Key: r.Key, Value: r.Value}
		for _, header := range r.Headers {
			record.Headers = append(record.Headers, kmsg.Header{Key: header.Key, Value: header.Value})
		}
		record.Length = int32(len(record.AppendTo(nil)) - 1) // a length of zero takes one byte
		batch.Records = record.AppendTo(batch.Records)
	}
	const lengthAt, lengthEnd, checksumAt, checksumEnd = 8, 12, 17, 21
	data := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(data[lengthAt:], uint32(len(data)-lengthEnd))
	binary.BigEndian.PutUint32(data[checksumAt:], crc32.Checksum(data[checksumEnd:], crc32.MakeTable(crc32.Castagnoli)))
	return data
}
