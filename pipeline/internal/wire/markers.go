package wire

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// LastCommitted reports whether the last transaction under an id was committed. Fencing erases that, so ask before.
// It is false if the broker cannot say, as before Kafka 3.0.
func (c *Client) LastCommitted(ctx context.Context, id string) (committed bool) {
	request := kmsg.NewPtrDescribeTransactionsRequest()
	request.TransactionalIDs = []string{id}
	err := atCoordinator(ctx, c, transactionKey(id), worthRepeating, request, func(response *kmsg.DescribeTransactionsResponse) (err error) {
		for _, t := range response.TransactionStates {
			committed, err = t.State == "PrepareCommit" || t.State == "CompleteCommit", kerr.ErrorForCode(t.ErrorCode)
		}
		return err
	})
	return committed && err == nil
}

// Unstable returns the partitions of the topics in which some transaction is open.
func (c *Client) Unstable(ctx context.Context, names ...string) (open []Partition, err error) {
	topics, err := c.Topics(ctx, names...)
	if err != nil {
		return nil, err
	}
	for _, topic := range topics {
		ends, err := c.Offsets(ctx, topic.Name, Indexes(topic.Partitions), End)
		if err != nil {
			return nil, err
		}
		stable, err := c.Offsets(ctx, topic.Name, Indexes(topic.Partitions), Stable)
		if err != nil {
			return nil, err
		}
		for index, end := range ends {
			if stable[index] < end {
				open = append(open, Partition{topic.Name, index})
			}
		}
	}
	return open, nil
}

// RepeatMarkers has commit markers written again, to the partitions and the group's offsets, by committing an empty
// transaction. The producer must be new, and [Client.LastCommitted] must have held for its id.
//
// Kafka can drop the marker for a partition that is offline at that moment (KAFKA-20734). The committed records then
// stay open for good, or until a later abort under the same producer id takes them with it.
// Where the producer has nothing open, a marker does nothing.
func (p *Producer) RepeatMarkers(ctx context.Context, group string, partitions []Partition) error {
	if len(partitions) > 0 {
		if err := p.addPartitions(ctx, partitions); err != nil {
			return err
		}
	}
	if err := p.addGroup(ctx, group); err != nil {
		return err
	}
	return p.end(ctx, true)
}
