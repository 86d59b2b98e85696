package wire

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// ErrNoTopic reports a topic that does not exist.
var ErrNoTopic = errors.New("no such topic")

// GoneError reports a topic that was deleted after this client had seen it.
type GoneError struct {
	Topic  string
	Remade bool // another has its name now
}

func (e *GoneError) Error() string {
	return fmt.Sprintf("topic %q was %s while in use", e.Topic, e.Fate())
}

// Fate says what was done to the topic.
func (e *GoneError) Fate() string {
	if e.Remade {
		return "deleted and made again"
	}
	return "deleted"
}

// Topic is what the cluster says of one topic.
type Topic struct {
	Name        string
	ID          string // as Kafka's tools print it
	Partitions  int32
	Replication int16
}

type cluster struct {
	id         string
	brokers    map[int32]string
	controller int32
	source     string // the address that answered last
	topics     map[string]*knownTopic
}

// knownTopic is a topic that this client has seen. Its id may never change: the same name would then mean other records.
type knownTopic struct {
	Topic
	id           [16]byte
	leaders      []leader // by partition
	missingSince time.Time
}

type leader struct{ broker, epoch int32 }

// ClusterID names the cluster.
func (c *Client) ClusterID() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.cluster.id
}

// addresses lists the broker that answered last, the others in no order, and then the seeds.
// Those that have fallen silent come last, since a broker that hangs costs a timeout.
func (c *Client) addresses() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var answering, silent []string
	for _, address := range slices.Concat([]string{c.cluster.source}, slices.Collect(maps.Values(c.cluster.brokers)), c.seeds) {
		switch {
		case address == "" || slices.Contains(answering, address) || slices.Contains(silent, address):
		case c.silent[address]:
			silent = append(silent, address)
		default:
			answering = append(answering, address)
		}
	}
	return append(answering, silent...)
}

// atAnyBroker tries the brokers in turn until one answers.
func (c *Client) atAnyBroker(ctx context.Context, attempt func(ctx context.Context, address string) error) (err error) {
	for _, address := range c.addresses() {
		brief, cancel := context.WithTimeout(ctx, 2*dialTimeout)
		err = attempt(brief, address)
		cancel()
		if !Unanswered(err) || ctx.Err() != nil {
			break
		}
	}
	return err
}

// Topic returns fresh facts about a topic, or ErrNoTopic if it has never been seen.
// One that is deleted after it was seen is a *[GoneError].
func (c *Client) Topic(ctx context.Context, name string) (Topic, error) {
	topics, err := c.Topics(ctx, name)
	return topics[0], err
}

// Topics is Topic for several, in one request.
func (c *Client) Topics(ctx context.Context, names ...string) ([]Topic, error) {
	topics := make([]Topic, len(names))
	return topics, c.retry(ctx, task{kmsg.Metadata, "look up topics"}, worthRepeating, func() error {
		if err := c.refresh(ctx, names...); err != nil {
			return err
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		for i, name := range names {
			switch known := c.cluster.topics[name]; {
			case known == nil:
				return fmt.Errorf("%w: %q", ErrNoTopic, name)
			case !known.missingSince.IsZero():
				return fmt.Errorf("topic %q: %w", name, kerr.UnknownTopicOrPartition)
			default:
				topics[i] = known.Topic
			}
		}
		return nil
	})
}

func (c *Client) refresh(ctx context.Context, topics ...string) error {
	return c.atAnyBroker(ctx, func(ctx context.Context, address string) error { return c.refreshFrom(ctx, address, topics) })
}

func (c *Client) refreshFrom(ctx context.Context, address string, topics []string) error {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{} // nil would ask for all
	for _, name := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	response, err := send[*kmsg.MetadataResponse](ctx, c, address, request)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if id := response.ClusterID; id != nil {
		if c.cluster.id != "" && c.cluster.id != *id {
			return fmt.Errorf("the broker at %s belongs to cluster %q, not %q: check --brokers", address, *id, c.cluster.id)
		}
		c.cluster.id = *id
	}
	c.cluster.source, c.cluster.controller, c.cluster.brokers = address, response.ControllerID, map[int32]string{}
	for _, broker := range response.Brokers {
		c.cluster.brokers[broker.NodeID] = joinAddress(broker.Host, broker.Port)
	}
	for _, topic := range response.Topics {
		if topic.Topic != nil {
			err = errors.Join(err, c.cluster.learn(*topic.Topic, topic))
		}
	}
	return err
}

func joinAddress(host string, port int32) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

func (c *cluster) learn(name string, topic kmsg.MetadataResponseTopic) error {
	// A broker that has just started, or is behind on metadata, also calls a topic unknown.
	const patience = 10 * time.Second
	known := c.topics[name]
	switch err := kerr.ErrorForCode(topic.ErrorCode); {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		c.source = "" // so that another is asked next
		if known != nil && known.missingSince.IsZero() {
			known.missingSince = time.Now()
		} else if known != nil && time.Since(known.missingSince) > patience {
			return &GoneError{Topic: name}
		}
		return nil
	case err != nil:
		return fmt.Errorf("topic %q: %w", name, err)
	case len(topic.Partitions) == 0:
		return kerr.LeaderNotAvailable
	case known != nil && known.id != topic.TopicID:
		return &GoneError{Topic: name, Remade: true}
	}
	fresh := &knownTopic{id: topic.TopicID, leaders: make([]leader, len(topic.Partitions))}
	for _, p := range topic.Partitions {
		if p.Partition < 0 || int(p.Partition) >= len(fresh.leaders) {
			return kerr.LeaderNotAvailable
		}
		fresh.leaders[p.Partition] = leader{p.Leader, p.LeaderEpoch}
	}
	if known != nil && len(known.leaders) > len(fresh.leaders) { // from a broker that is behind
		fresh.leaders = append(fresh.leaders, known.leaders[len(fresh.leaders):]...)
	}
	fresh.Topic = Topic{
		Name: name, ID: base64.RawURLEncoding.EncodeToString(topic.TopicID[:]),
		Partitions: int32(len(fresh.leaders)), Replication: int16(len(topic.Partitions[0].Replicas)),
	}
	c.topics[name] = fresh
	return nil
}

// route is where a partition's requests go, as last heard. Its address is empty if there is no leader.
type route struct {
	address string
	epoch   int32
	topicID [16]byte
}

// Leader returns the address of a partition's leader when its topic was last looked up, or "" if it had none.
func (c *Client) Leader(p Partition) string { return c.route(p).address }

func (c *Client) route(p Partition) route {
	c.mu.Lock()
	defer c.mu.Unlock()
	topic := c.cluster.topics[p.Topic]
	if topic == nil || int(p.Index) >= len(topic.leaders) {
		return route{}
	}
	leader := topic.leaders[p.Index]
	return route{address: c.cluster.brokers[leader.broker], epoch: leader.epoch, topicID: topic.id}
}
