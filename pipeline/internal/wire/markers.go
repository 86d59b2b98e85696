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
	if err := p.pollMarkers(ctx); !errors.Is(err, errUnmarked) {
		return err
	}
	if err := p.end(ctx, true, inFlux); err != nil {
		return err
	}
	return p.pollMarkers(ctx)
}

func (p *Producer) pollMarkers(ctx context.Context) error {
	// Markers usually take a millisecond or two. Past this, the coordinator is asked whether it has finished.
	const patience = time.Second
	began := time.Now()
	again := func(err error) bool { return errors.Is(err, errUnmarked) && time.Since(began) < patience }
	return p.client.retry(ctx, task{kmsg.ListOffsets, "see a commit through"}, again, func() error {
		stable, err := p.client.listOffsets(ctx, slices.Collect(maps.Keys(p.unmarked)), Stable)
		if err != nil {
			return err
		}
		var hidden []Partition // behind an open transaction that began before ours
		for partition, offset := range stable {
			if first := p.unmarked[partition][0].From; offset < first {
				hidden = append(hidden, partition)
			} else if offset > first {
				delete(p.unmarked, partition)
			}
		}
		if err := p.lookBehind(ctx, hidden); err != nil {
			return err
		}
		for partition := range p.unmarked {
			return &PartitionError{partition, errUnmarked}
		}
		return nil
	})
}

// lookBehind finds the markers that the last stable offset cannot show. Where the open transactions cannot be
// listed, a record after ours must do as the sign.
func (p *Producer) lookBehind(ctx context.Context, hidden []Partition) error {
	open, unseen, err := p.client.openIn(ctx, hidden)
	if err != nil {
		return err
	}
	ends, err := p.client.listOffsets(ctx, unseen, End)
	if err != nil {
		return err
	}
	for _, partition := range hidden {
		spans := p.unmarked[partition]
		marked := !slices.ContainsFunc(open[p.identity.ID], func(o openRecords) bool { return o.Partition == partition })
		if end, guess := ends[partition]; guess {
			marked = end > spans[len(spans)-1].To
		}
		if marked {
			delete(p.unmarked, partition)
		}
	}
	return nil
}

// endsOf returns the end of each partition of the topics. It waits until all have leaders.
func (c *Client) endsOf(ctx context.Context, names []string) (map[Partition]int64, error) {
	topics, err := c.Topics(ctx, names...)
	if err != nil {
		return nil, err
	}
	var all []Partition
	for _, topic := range topics {
		all = append(all, partitionsOf(topic.Name, Indexes(topic.Partitions))...)
	}
	return c.listOffsets(ctx, all, End)
}

// unstable returns the partitions of the topics in which some transaction is open.
func (c *Client) unstable(ctx context.Context, names []string) ([]Partition, error) {
	ends, err := c.endsOf(ctx, names)
	if err != nil {
		return nil, err
	}
	all := slices.Collect(maps.Keys(ends))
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
// unseen are the partitions that this principal may not read, or all if the broker cannot say.
func (c *Client) openIn(ctx context.Context, partitions []Partition) (open map[int64][]openRecords, unseen []Partition, err error) {
	var mu sync.Mutex
	var readable []Partition
	for _, p := range partitions {
		if _, refused := c.unreadable.Load(p.Topic); refused {
			unseen = append(unseen, p)
		} else {
			readable = append(readable, p)
		}
	}
	open = map[int64][]openRecords{}
	err = c.atLeaders(ctx, task{kmsg.DescribeProducers, "look for open transactions"}, readable, func(address string, topics map[string][]int32, report func(Partition, error)) error {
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
					c.unreadable.Store(p.Topic, true)
					unseen, err = append(unseen, p), nil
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
		return nil, partitions, nil
	}
	return open, unseen, err
}

// repeatMarkers has markers written to the partitions and the group's offsets, by ending an empty transaction.
// Where the producer has nothing open, they do nothing. It returns once the coordinator has written them.
//
// If that transaction aborted, it would take the records with it. So lost requests are repeated, the partitions
// are added last, and the producer is not fit for use afterwards.
func (p *Producer) repeatMarkers(ctx context.Context, group string, partitions []Partition, commit bool) error {
	if err := p.addGroup(ctx, group, worthRepeating); err != nil {
		return err
	}
	if len(partitions) > 0 {
		if err := p.addPartitions(ctx, partitions, worthRepeating); err != nil {
			return err
		}
	}
	if err := p.end(ctx, commit, worthRepeating); err != nil {
		return err
	}
	return p.end(ctx, commit, worthRepeating)
}

// StrandedError is records that Kafka has left open, and that cannot be given their outcome for certain.
type StrandedError struct {
	Partition Partition
	Offset    int64
	// Interruption is why a commit could not be marked again. It is nil if the outcome is not known at all.
	// It is not unwrapped, so that nothing takes it for a passing fault.
	Interruption error
}

func (e *StrandedError) Error() string {
	text := fmt.Sprintf("Kafka has lost the marker of the transaction at offset %d of %v (KAFKA-20734)", e.Offset, e.Partition)
	if e.Interruption != nil {
		return fmt.Sprintf("%s, and having it written again failed: %v", text, e.Interruption)
	}
	return text
}
