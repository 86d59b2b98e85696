package wire

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Partition names one partition of a topic.
type Partition struct {
	Topic string
	Index int32
}

func (p Partition) String() string { return fmt.Sprintf("topic %q partition %d", p.Topic, p.Index) }

// PartitionError is a broker's refusal for one partition.
type PartitionError struct {
	Partition Partition
	Cause     error
}

func (e *PartitionError) Error() string { return fmt.Sprintf("%v: %v", e.Partition, e.Cause) }
func (e *PartitionError) Unwrap() error { return e.Cause }

func partitionsOf(topic string, indexes []int32) []Partition {
	partitions := make([]Partition, len(indexes))
	for i, index := range indexes {
		partitions[i] = Partition{topic, index}
	}
	return partitions
}

func byTopic(partitions []Partition) map[string][]int32 {
	topics := map[string][]int32{}
	for _, p := range partitions {
		topics[p.Topic] = append(topics[p.Topic], p.Index)
	}
	return topics
}

// leaderRequest sends one request for a broker's partitions, and passes each one's outcome to report.
// It runs beside the requests to other brokers.
type leaderRequest func(address string, topics map[string][]int32, report func(Partition, error)) error

// atLeaders sends a request to the leaders of the partitions, and again for those that have not succeeded yet.
func (c *Client) atLeaders(ctx context.Context, what task, partitions []Partition, request leaderRequest) error {
	var mu sync.Mutex
	pending := map[Partition]error{}
	for _, p := range partitions {
		pending[p] = kerr.LeaderNotAvailable // also stands for a partition that a response leaves out
	}
	report := func(p Partition, err error) {
		mu.Lock()
		defer mu.Unlock()
		if _, asked := pending[p]; err == nil {
			delete(pending, p)
		} else if asked {
			pending[p] = err
		}
	}
	return c.retry(ctx, what, worthRepeating, func() error {
		leaders := map[string][]Partition{}
		for p := range pending {
			if address := c.Leader(p); address != "" {
				leaders[address] = append(leaders[address], p)
			}
		}
		var requests sync.WaitGroup
		for address, led := range leaders {
			requests.Go(func() {
				if err := request(address, byTopic(led), report); err != nil {
					for _, p := range led {
						report(p, err)
					}
				}
			})
		}
		requests.Wait()
		return c.triage(ctx, pending)
	})
}

// triage returns the worst of the partitions' errors, and refreshes their routes if all are worth another try.
func (c *Client) triage(ctx context.Context, failed map[Partition]error) (worst error) {
	for p, err := range failed {
		worst = &PartitionError{p, err}
		if !worthRepeating(err) {
			return worst
		}
	}
	if worst == nil {
		return nil
	}
	topics := slices.Collect(maps.Keys(byTopic(slices.Collect(maps.Keys(failed)))))
	return cmp.Or(c.reroute(ctx, topics...), worst)
}

// reroute refreshes the topics' routes after a failure. It returns only an error that waiting cannot cure.
func (c *Client) reroute(ctx context.Context, topics ...string) error {
	c.mu.Lock()
	c.cluster.source = "" // it may be the one that is out of date
	c.mu.Unlock()
	if err := c.refresh(ctx, topics...); !worthRepeating(err) {
		return err
	}
	return nil
}

type coordinatorKey struct {
	name string
	kind int8
}

func groupKey(group string) coordinatorKey    { return coordinatorKey{group, 0} }
func transactionKey(id string) coordinatorKey { return coordinatorKey{id, 1} }

// atCoordinator sends a request to a group's or a transaction's coordinator, until it succeeds or fails for good.
func atCoordinator[R kmsg.Response](ctx context.Context, c *Client, key coordinatorKey, request kmsg.Request, check func(R) error) error {
	what := task{kmsg.Key(request.Key()), fmt.Sprintf("%s for %q", kmsg.NameForKey(request.Key()), key.name)}
	return c.retry(ctx, what, worthRepeating, func() error {
		address, err := c.coordinator(ctx, key)
		if err != nil {
			return err
		}
		response, err := send[R](ctx, c, address, request)
		if err == nil {
			err = check(response)
		}
		if Unanswered(err) || isAny(err, kerr.NotCoordinator, kerr.CoordinatorNotAvailable) {
			c.mu.Lock()
			delete(c.coordinators, key)
			c.mu.Unlock()
		}
		return err
	})
}

func (c *Client) coordinator(ctx context.Context, key coordinatorKey) (address string, err error) {
	c.mu.Lock()
	address = c.coordinators[key]
	c.mu.Unlock()
	if address != "" {
		return address, nil
	}
	request := kmsg.NewPtrFindCoordinatorRequest()
	request.CoordinatorKey, request.CoordinatorType = key.name, key.kind
	err = c.atAnyBroker(ctx, func(ctx context.Context, broker string) error {
		response, err := send[*kmsg.FindCoordinatorResponse](ctx, c, broker, request)
		if err != nil {
			return err
		}
		address = joinAddress(response.Host, response.Port)
		return refusal(response.ErrorCode, response.ErrorMessage)
	})
	if err == nil {
		c.mu.Lock()
		c.coordinators[key] = address
		c.mu.Unlock()
	}
	return address, err
}
