package broker

import (
	"bytes"
	"slices"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Match picks requests. Calls come one at a time.
type Match func(kmsg.Request) bool

// Kind matches the requests with a key.
func Kind(key kmsg.Key) Match {
	return func(request kmsg.Request) bool { return request.Key() == key.Int16() }
}

// WriteTo matches a Produce with a batch for the topic.
func (l *Lossy) WriteTo(topic string) Match {
	isTopic := func(t kmsg.ProduceRequestTopic) bool {
		info := l.TopicInfo(topic)
		return t.Topic == topic || info != nil && t.TopicID == info.TopicID
	}
	return func(request kmsg.Request) bool {
		produce, ok := request.(*kmsg.ProduceRequest)
		return ok && slices.ContainsFunc(produce.Topics, isTopic)
	}
}

// Carrying matches a Produce with the text in some record's value.
func Carrying(text string) Match {
	carries := func(record kmsg.Record) bool { return bytes.Contains(record.Value, []byte(text)) }
	return func(request kmsg.Request) bool {
		return slices.ContainsFunc(batchesOf(request), func(records []kmsg.Record) bool {
			return slices.ContainsFunc(records, carries)
		})
	}
}

// UnpackingOver matches a Produce with a batch whose records take more than that many bytes uncompressed.
func UnpackingOver(limit int) Match {
	return func(request kmsg.Request) bool {
		return slices.ContainsFunc(batchesOf(request), func(records []kmsg.Record) bool {
			size := 0
			for _, record := range records {
				size += int(record.Length)
			}
			return size > limit
		})
	}
}

// batchesOf leaves out a batch that cannot be read, which the broker will refuse.
func batchesOf(request kmsg.Request) (batches [][]kmsg.Record) {
	produce, ok := request.(*kmsg.ProduceRequest)
	if !ok {
		return nil
	}
	for _, topic := range produce.Topics {
		for _, partition := range topic.Partitions {
			var batch kmsg.RecordBatch
			if batch.ReadFrom(partition.Records) != nil {
				continue
			}
			if records, err := kfake.BatchRecords(batch); err == nil {
				batches = append(batches, records)
			}
		}
	}
	return batches
}

// And matches what both do.
func (m Match) And(other Match) Match {
	return func(request kmsg.Request) bool { return m(request) && other(request) }
}

// Nth matches only the nth of m's matches, counting from 1.
func (m Match) Nth(nth int) Match {
	return m.And(func(kmsg.Request) bool {
		nth--
		return nth == 0
	})
}
