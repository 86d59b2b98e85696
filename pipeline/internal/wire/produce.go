package wire

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/pool"
)

// brokerTimeoutMillis is below requestTimeout, so that a slow broker answers before we hang up.
const brokerTimeoutMillis = 10_000

// Writes holds batches to append, in order, by partition. Whoever sends them recycles them.
type Writes map[Partition][]batch.Batch

// Written says where the batches of a [Writes] went.
type Written map[Partition][]Span

// Span is a range of offsets, without its end.
type Span struct{ From, To int64 }

// RejectedError is a batch that the broker will never take.
type RejectedError struct {
	Partition Partition
	Batch     int // its index in the partition's writes
	Cause     error
}

func (e *RejectedError) Error() string { return e.Cause.Error() }
func (e *RejectedError) Unwrap() error { return e.Cause }

// Mistimed reports whether the batch has a timestamp too far from the broker's clock.
func (e *RejectedError) Mistimed() bool { return isAny(e.Cause, kerr.InvalidTimestamp) }

// Append writes outside any transaction. A retry may write a batch twice.
func (c *Client) Append(ctx context.Context, writes Writes) (Written, error) {
	for _, batches := range writes {
		for _, b := range batches {
			b.Sign(batch.NoProducer, -1)
		}
	}
	return c.produce(ctx, nil, writes)
}

// produce sends signed batches in rounds, since a request takes one batch per partition.
func (c *Client) produce(ctx context.Context, transactionalID *string, writes Writes) (Written, error) {
	written := Written{}
	for round := 0; ; round++ {
		batches := map[Partition]batch.Batch{}
		for p, queue := range writes {
			if round < len(queue) {
				batches[p] = queue[round]
			}
		}
		if len(batches) == 0 {
			return written, nil
		}
		err := c.produceRound(ctx, transactionalID, batches, written)
		if failed := new(PartitionError); errors.As(err, &failed) &&
			isAny(err, kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidTimestamp, kerr.InvalidRecord) {
			return nil, &RejectedError{Partition: failed.Partition, Batch: round, Cause: err}
		} else if err != nil {
			return nil, err
		}
		for _, b := range batches {
			pool.Put(b)
		}
	}
}

func (c *Client) produceRound(ctx context.Context, transactionalID *string, batches map[Partition]batch.Batch, written Written) error {
	var mu sync.Mutex
	return c.atLeaders(ctx, task{kmsg.Produce, "write"}, slices.Collect(maps.Keys(batches)), func(address string, topics map[string][]int32, report func(Partition, error)) error {
		for _, request := range produceRequests(topics, batches) {
			request.TransactionID = transactionalID
			response, _, err := sendSized[*kmsg.ProduceResponse](ctx, c, address, request.ProduceRequest, request.size)
			if err != nil {
				return err
			}
			mu.Lock()
			for _, t := range response.Topics {
				for _, result := range t.Partitions {
					p, err := Partition{t.Topic, result.Partition}, refusal(result.ErrorCode, result.ErrorMessage)
					if b, sent := batches[p]; err == nil && (!sent || result.BaseOffset < 0) {
						err = kerr.UnknownServerError
					} else if err == nil {
						written[p] = append(written[p], Span{result.BaseOffset, result.BaseOffset + int64(b.Count())})
					}
					report(p, err)
				}
			}
			mu.Unlock()
		}
		return nil
	})
}

type sizedRequest struct {
	*kmsg.ProduceRequest
	size int
}

// produceRequests keeps each request far below a broker's socket.request.max.bytes, unless one batch is not.
func produceRequests(topics map[string][]int32, batches map[Partition]batch.Batch) (requests []sizedRequest) {
	const usualLimit, perTopic, perPartition = 8 << 20, 512, 16
	for topic, indexes := range topics {
		for _, index := range indexes {
			b := batches[Partition{topic, index}]
			if len(requests) == 0 || requests[len(requests)-1].size+len(b) > usualLimit {
				fresh := kmsg.NewPtrProduceRequest()
				fresh.Acks, fresh.TimeoutMillis = -1, brokerTimeoutMillis
				requests = append(requests, sizedRequest{fresh, perTopic})
			}
			request := &requests[len(requests)-1]
			if count := len(request.Topics); count == 0 || request.Topics[count-1].Topic != topic {
				request.Topics = append(request.Topics, kmsg.ProduceRequestTopic{Topic: topic})
				request.size += perTopic
			}
			last := &request.Topics[len(request.Topics)-1]
			last.Partitions = append(last.Partitions, kmsg.ProduceRequestTopicPartition{Partition: index, Records: b})
			request.size += perPartition + len(b)
		}
	}
	return requests
}
