package wire

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Points in a partition, for [Client.Offsets]. Any other value is a time in milliseconds.
const (
	Start = -2
	End   = -1 // the high watermark
	// Stable is where the first open transaction begins, or End if there is none.
	Stable = math.MinInt64
)

// Indexes lists the partitions of a topic that has count of them.
func Indexes(count int32) []int32 {
	indexes := make([]int32, count)
	for i := range indexes {
		indexes[i] = int32(i)
	}
	return indexes
}

// Offsets returns each partition's offset at a point. For a time past its last record that is -1.
func (c *Client) Offsets(ctx context.Context, topic string, indexes []int32, point int64) (map[int32]int64, error) {
	listed, err := c.listOffsets(ctx, partitionsOf(topic, indexes), point)
	offsets := make(map[int32]int64, len(listed))
	for p, offset := range listed {
		offsets[p.Index] = offset
	}
	return offsets, err
}

func (c *Client) listOffsets(ctx context.Context, partitions []Partition, point int64) (map[Partition]int64, error) {
	offsets := make(map[Partition]int64, len(partitions))
	return offsets, c.eachOffset(ctx, partitions, point, func(p Partition, found Dated) { offsets[p] = found.Offset })
}

// eachOffset calls take serially, and again for a partition that it has had to ask about again.
func (c *Client) eachOffset(ctx context.Context, partitions []Partition, point int64, take func(Partition, Dated)) error {
	var mu sync.Mutex
	var isolation int8
	if point == Stable {
		point, isolation = End, readCommitted
	}
	return c.atLeaders(ctx, task{kmsg.ListOffsets, "list offsets"}, partitions, func(address string, topics map[string][]int32, report func(Partition, error)) error {
		request := kmsg.NewPtrListOffsetsRequest()
		request.IsolationLevel = isolation
		for topic, indexes := range topics {
			asked := kmsg.ListOffsetsRequestTopic{Topic: topic}
			for _, index := range indexes {
				asked.Partitions = append(asked.Partitions, kmsg.ListOffsetsRequestTopicPartition{
					Partition: index, Timestamp: point, CurrentLeaderEpoch: c.route(Partition{topic, index}).epoch,
				})
			}
			request.Topics = append(request.Topics, asked)
		}
		response, err := send[*kmsg.ListOffsetsResponse](ctx, c, address, request)
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		for _, t := range response.Topics {
			for _, result := range t.Partitions {
				p := Partition{t.Topic, result.Partition}
				take(p, Dated{result.Offset, result.Timestamp})
				report(p, kerr.ErrorForCode(result.ErrorCode))
			}
		}
		return nil
	})
}

// Committed is a group's offset for one partition.
type Committed struct {
	Offset   int64
	Metadata string
}

// Committed returns a group's offsets, leaving out the partitions that have none.
// With stable, it first waits for transactions that are about to change them.
func (c *Client) Committed(ctx context.Context, group, topic string, indexes []int32, stable bool) (map[int32]Committed, error) {
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Group, request.RequireStable = group, stable
	request.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: topic, Partitions: indexes}}
	offsets := map[int32]Committed{}
	err := atCoordinator(ctx, c, groupKey(group), request, func(response *kmsg.OffsetFetchResponse) error {
		clear(offsets)
		err := kerr.ErrorForCode(response.ErrorCode)
		if isAny(err, kerr.GroupIDNotFound) {
			return nil
		}
		for _, t := range response.Topics {
			for _, p := range t.Partitions {
				if p.ErrorCode != 0 {
					return &PartitionError{Partition{topic, p.Partition}, kerr.ErrorForCode(p.ErrorCode)}
				}
				if p.Offset >= 0 {
					offsets[p.Partition] = Committed{Offset: p.Offset, Metadata: valueOf(p.Metadata)}
				}
			}
		}
		return err
	})
	return offsets, err
}

// Commit sets a group's offsets. The coordinator takes them only from its present generation: see [Evicted].
func (c *Client) Commit(ctx context.Context, m Member, offsets map[Partition]Committed) error {
	if len(offsets) == 0 {
		return nil
	}
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group, request.Generation, request.MemberID = m.Group, m.Generation, m.ID
	for topic, indexes := range byTopic(slices.Collect(maps.Keys(offsets))) {
		t := kmsg.OffsetCommitRequestTopic{Topic: topic}
		for _, index := range indexes {
			offset := offsets[Partition{topic, index}]
			t.Partitions = append(t.Partitions, kmsg.OffsetCommitRequestTopicPartition{
				Partition: index, Offset: offset.Offset, LeaderEpoch: -1, Metadata: &offset.Metadata,
			})
		}
		request.Topics = append(request.Topics, t)
	}
	return atCoordinator(ctx, c, groupKey(m.Group), request, func(response *kmsg.OffsetCommitResponse) error {
		accepted := 0
		for _, t := range response.Topics {
			for _, result := range t.Partitions {
				if result.ErrorCode != 0 {
					return &PartitionError{Partition{t.Topic, result.Partition}, kerr.ErrorForCode(result.ErrorCode)}
				}
				accepted++
			}
		}
		if accepted != len(offsets) {
			return kerr.UnknownServerError
		}
		return nil
	})
}

func valueOf(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}

// Trim deletes a partition's records below an offset.
func (c *Client) Trim(ctx context.Context, p Partition, below int64) error {
	request := kmsg.NewPtrDeleteRecordsRequest()
	request.TimeoutMillis = brokerTimeoutMillis
	request.Topics = []kmsg.DeleteRecordsRequestTopic{{
		Topic: p.Topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: p.Index, Offset: below}},
	}}
	return c.atLeaders(ctx, task{kmsg.DeleteRecords, fmt.Sprintf("delete records below offset %d", below)}, []Partition{p}, func(address string, _ map[string][]int32, report func(Partition, error)) error {
		response, err := send[*kmsg.DeleteRecordsResponse](ctx, c, address, request)
		if err != nil {
			return err
		}
		for _, t := range response.Topics {
			for _, result := range t.Partitions {
				report(p, kerr.ErrorForCode(result.ErrorCode))
			}
		}
		return nil
	})
}
