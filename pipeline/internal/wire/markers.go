package wire

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Kafka can drop a transaction's marker for a partition that has no leader at that moment (KAFKA-20734). The records
// then stay open, until the same producer's next marker there commits or aborts them, rightly or not.
//
// Invariant: a producer begins no transaction before it has seen the last one's markers. So whatever is left open
// belongs to the last transaction, whose outcome the coordinator knows, and [Client.Fence] can have it marked again.

var errUnmarked = errors.New("the last transaction's marker has not arrived")

// AwaitMarkers returns once readers can see the last commit in every partition that it wrote to.
func (p *Producer) AwaitMarkers(ctx context.Context) error {
	// Markers usually take a millisecond or two. Past this, the coordinator is asked whether it has finished.
	const usual = time.Second
	if err := p.pollMarkers(ctx, usual); !errors.Is(err, errUnmarked) {
		return err
	}
	if err := p.end(ctx, true, inFlux); err != nil {
		return err
	}
	return p.pollMarkers(ctx, usual)
}

func (p *Producer) pollMarkers(ctx context.Context, patience time.Duration) error {
	began := time.Now()
	again := func(err error) bool { return errors.Is(err, errUnmarked) && time.Since(began) < patience }
	return p.client.retry(ctx, task{kmsg.ListOffsets, "see a commit through"}, again, func() error {
		stable, err := p.client.listOffsets(ctx, slices.Collect(maps.Keys(p.unmarked)), Stable)
		if err != nil {
			return err
		}
		var hidden []Partition // behind another producer's open transaction, where a record after ours must do as the sign
		for partition, offset := range stable {
			if spans := p.unmarked[partition]; offset < spans[0].From {
				hidden = append(hidden, partition)
			} else if offset >= spans[len(spans)-1].To {
				delete(p.unmarked, partition)
			}
		}
		ends, err := p.client.listOffsets(ctx, hidden, End)
		if err != nil {
			return err
		}
		for partition, spans := range p.unmarked {
			if ends[partition] <= spans[len(spans)-1].To {
				return &PartitionError{partition, errUnmarked}
			}
			delete(p.unmarked, partition)
		}
		return nil
	})
}

// unstable returns the partitions of the topics in which some transaction is open. It waits until all have leaders.
func (c *Client) unstable(ctx context.Context, names []string) ([]Partition, error) {
	topics, err := c.Topics(ctx, names...)
	if err != nil {
		return nil, err
	}
	var all []Partition
	for _, topic := range topics {
		all = append(all, partitionsOf(topic.Name, Indexes(topic.Partitions))...)
	}
	ends, err := c.listOffsets(ctx, all, End)
	if err != nil {
		return nil, err
	}
	stable, err := c.listOffsets(ctx, all, Stable)
	return slices.DeleteFunc(all, func(p Partition) bool { return stable[p] >= ends[p] }), err
}

// openRecords is a transaction that one partition holds open.
type openRecords struct {
	Partition
	epoch int32
	from  int64
}

// openIn returns the transactions that are open in the partitions, by producer id.
// It leaves out those that this principal may not read, and all if the broker cannot say.
func (c *Client) openIn(ctx context.Context, partitions []Partition) (map[int64][]openRecords, error) {
	var mu sync.Mutex
	open := map[int64][]openRecords{}
	err := c.atLeaders(ctx, task{kmsg.DescribeProducers, "look for open transactions"}, partitions, func(address string, topics map[string][]int32, report func(Partition, error)) error {
		request := kmsg.NewPtrDescribeProducersRequest()
		for topic, indexes := range topics {
			request.Topics = append(request.Topics, kmsg.DescribeProducersRequestTopic{Topic: topic, Partitions: indexes})
		}
		response, err := send[*kmsg.DescribeProducersResponse](ctx, c, address, request)
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		for _, t := range response.Topics {
			for _, result := range t.Partitions {
				p, err := Partition{t.Topic, result.Partition}, refusal(result.ErrorCode, result.ErrorMessage)
				if Forbidden(err) {
					err = nil
				}
				report(p, err)
				for _, producer := range result.ActiveProducers {
					if producer.CurrentTxnStartOffset >= 0 {
						open[producer.ProducerID] = append(open[producer.ProducerID], openRecords{p, producer.ProducerEpoch, producer.CurrentTxnStartOffset})
					}
				}
			}
		}
		return nil
	})
	if errors.Is(err, errors.ErrUnsupported) {
		return nil, nil
	}
	return open, err
}

// repeatMarkers has markers written to the partitions and the group's offsets, by ending an empty transaction.
// Where the producer has nothing open, they do nothing. It returns once the coordinator has written them.
//
// A fence in the middle would abort that transaction, and the records with it. So lost requests are repeated,
// and the producer is not fit for use afterwards.
func (p *Producer) repeatMarkers(ctx context.Context, group string, partitions []Partition, commit bool) error {
	if len(partitions) > 0 {
		if err := p.addPartitions(ctx, partitions, worthRepeating); err != nil {
			return err
		}
	}
	if err := p.addGroup(ctx, group, worthRepeating); err != nil {
		return err
	}
	if err := p.end(ctx, commit, worthRepeating); err != nil {
		return err
	}
	return p.end(ctx, commit, worthRepeating)
}

// StrandedError is records that Kafka has left open, when it no longer knows whether they were committed.
type StrandedError struct {
	Partition Partition
	Offset    int64
}

func (e *StrandedError) Error() string {
	return fmt.Sprintf("Kafka has lost the marker of the transaction at offset %d of %v (KAFKA-20734)", e.Offset, e.Partition)
}
