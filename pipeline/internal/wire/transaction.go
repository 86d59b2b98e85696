package wire

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
)

// Producer writes transactions under one transactional id and epoch, one at a time.
//
// After any error it must be thrown away. In this protocol only the epoch ties a request to its transaction,
// so one that went unanswered could still arrive, and end or alter the next.
type Producer struct {
	client    *Client
	id        string
	identity  batch.Producer
	sequences map[Partition]int32
	unmarked  Written // by the last transaction, where its marker has not been seen
}

// Write begins a transaction with these batches, and returns once every one is acknowledged.
func (p *Producer) Write(ctx context.Context, writes Writes) (Written, error) {
	for partition, batches := range writes {
		for _, b := range batches {
			b.Sign(p.identity, p.sequences[partition])
			p.sequences[partition] = (p.sequences[partition] + int32(b.Count())) & math.MaxInt32
		}
	}
	if err := p.AwaitMarkers(ctx); err != nil {
		return nil, err
	}
	if err := p.addPartitions(ctx, slices.Collect(maps.Keys(writes)), inFlux); err != nil {
		return nil, err
	}
	written, err := p.client.produce(ctx, &p.id, writes)
	p.unmarked = maps.Clone(written)
	return written, err
}

func (p *Producer) addPartitions(ctx context.Context, partitions []Partition, again func(error) bool) error {
	request := kmsg.NewPtrAddPartitionsToTxnRequest()
	request.TransactionalID, request.ProducerID, request.ProducerEpoch = p.id, p.identity.ID, p.identity.Epoch
	for topic, indexes := range byTopic(partitions) {
		request.Topics = append(request.Topics, kmsg.AddPartitionsToTxnRequestTopic{Topic: topic, Partitions: indexes})
	}
	return atCoordinator(ctx, p.client, transactionKey(p.id), again, request, func(response *kmsg.AddPartitionsToTxnResponse) (err error) {
		for _, t := range response.Topics {
			for _, result := range t.Partitions {
				if result.ErrorCode != 0 && (err == nil || isAny(err, kerr.OperationNotAttempted)) {
					err = &PartitionError{Partition{t.Topic, result.Partition}, kerr.ErrorForCode(result.ErrorCode)}
				}
			}
		}
		return err
	})
}

func (p *Producer) addGroup(ctx context.Context, group string, again func(error) bool) error {
	request := kmsg.NewPtrAddOffsetsToTxnRequest()
	request.TransactionalID, request.ProducerID, request.ProducerEpoch, request.Group = p.id, p.identity.ID, p.identity.Epoch, group
	return atCoordinator(ctx, p.client, transactionKey(p.id), again, request, func(response *kmsg.AddOffsetsToTxnResponse) error {
		return kerr.ErrorForCode(response.ErrorCode)
	})
}

// Commit adds the offsets, which must not be empty, and commits the transaction.
// The coordinator takes offsets from the group's current generation only. That is what stops a zombie.
func (p *Producer) Commit(ctx context.Context, member Member, offsets map[Partition]Committed) error {
	if len(offsets) == 0 {
		return errors.New("a commit with no offsets would not be checked against the group")
	}
	err := p.addGroup(ctx, member.Group, inFlux)
	if err == nil {
		err = p.commitOffsets(ctx, member, offsets)
	}
	if Evicted(err) {
		p.Abort(ctx)
	}
	if err != nil {
		return err
	}
	return p.end(ctx, true, inFlux)
}

// Abort spares readers the wait for the next owner's fence, or for the timeout, which end the transaction if this fails.
// It must not follow an attempt to commit whose outcome is unknown.
func (p *Producer) Abort(ctx context.Context) { p.tryToEnd(ctx, false) }

// Retire waits briefly until the last commit shows, in the group's offsets too, and uses up the producer.
// The coordinator answers a commit before it writes the markers, but a repeated one only after.
func (p *Producer) Retire(ctx context.Context) { p.tryToEnd(ctx, true) }

func (p *Producer) tryToEnd(ctx context.Context, commit bool) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_ = p.end(ctx, commit, inFlux)
}

func (p *Producer) commitOffsets(ctx context.Context, member Member, offsets map[Partition]Committed) error {
	request := kmsg.NewPtrTxnOffsetCommitRequest()
	request.TransactionalID, request.ProducerID, request.ProducerEpoch = p.id, p.identity.ID, p.identity.Epoch
	request.Group, request.Generation, request.MemberID = member.Group, member.Generation, member.ID
	for topic, indexes := range byTopic(slices.Collect(maps.Keys(offsets))) {
		t := kmsg.TxnOffsetCommitRequestTopic{Topic: topic}
		for _, index := range indexes {
			offset := offsets[Partition{topic, index}]
			t.Partitions = append(t.Partitions, kmsg.TxnOffsetCommitRequestTopicPartition{
				Partition: index, Offset: offset.Offset, LeaderEpoch: -1, Metadata: &offset.Metadata,
			})
		}
		request.Topics = append(request.Topics, t)
	}
	return atCoordinator(ctx, p.client, groupKey(member.Group), inFlux, request, func(response *kmsg.TxnOffsetCommitResponse) error {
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

func (p *Producer) end(ctx context.Context, commit bool, again func(error) bool) error {
	request := kmsg.NewPtrEndTxnRequest()
	request.TransactionalID, request.ProducerID, request.ProducerEpoch, request.Commit = p.id, p.identity.ID, p.identity.Epoch, commit
	return atCoordinator(ctx, p.client, transactionKey(p.id), again, request, func(response *kmsg.EndTxnResponse) error {
		return kerr.ErrorForCode(response.ErrorCode)
	})
}
