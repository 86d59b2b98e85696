// Package wire is the part of Kafka's protocol that an exactly-once copy needs and kafka-go lacks: read_committed
// fetches of raw batches, writes whose sequences and retries are the caller's, a look at what a partition really holds,
// and a membership of a group that outlasts its coordinator.
//
// kafka-go's Transport supplies the connections, and never repeats a request. Requests are kmsg's types, sent through
// its RawExchanger. Calls wait for brokers that are away, until their context ends. Only a [Sender] tries just once.
package wire

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdedup/kdedup/pipeline/security"
)

const (
	clientID       = "kdedup"
	dialTimeout    = 3 * time.Second
	requestTimeout = 15 * time.Second
	// brokerTimeoutMillis is below requestTimeout and security.SendTimeout, so that a slow broker answers before we hang up.
	brokerTimeoutMillis = 8_000
)

// Client talks to one cluster. It is safe for concurrent use.
type Client struct {
	dialer    *security.Dialer
	transport *kafka.Transport
	log       *slog.Logger
	// These are nil unless the client is one of a [Crowd].
	pulse *pulse
	vigil *vigil

	mu           sync.Mutex
	seeds        []string
	versions     map[string]map[int16]kmsg.ApiVersionsResponseApiKey // by address
	silent       map[string]bool                                     // the addresses whose last request got no answer
	coordinators map[coordinatorKey]string
	cluster      cluster
	warned       time.Time
}

// Connect returns a client once one of the brokers has answered. Unlike later calls, it does not wait long.
func Connect(ctx context.Context, brokers []string, secured security.Config, log *slog.Logger) (*Client, error) {
	dialer, err := security.NewDialer(secured)
	if err != nil {
		return nil, err
	}
	c := newClient(dialer, brokers, log)
	if err := c.greetAny(ctx, brokers); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Another returns a client for the same cluster that shares no connection with this one.
func (c *Client) Another() *Client { return newClient(c.dialer, c.addresses(), c.log) }

func newClient(dialer *security.Dialer, seeds []string, log *slog.Logger) *Client {
	return &Client{
		dialer: dialer,
		transport: &kafka.Transport{
			ClientID: clientID, DialTimeout: dialTimeout, Dial: dialer.DialContext,
			// Requests go straight to an address, so the transport's own view of the cluster is unused.
			MetadataTopics: []string{}, MetadataTTL: requestTimeout,
		},
		log: log, seeds: seeds,
		versions:     map[string]map[int16]kmsg.ApiVersionsResponseApiKey{},
		silent:       map[string]bool{},
		coordinators: map[coordinatorKey]string{},
		cluster:      cluster{topics: map[string]*knownTopic{}},
	}
}

func (c *Client) greetAny(ctx context.Context, brokers []string) error {
	const patience = 5 * time.Second
	brief, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	results := make(chan error, len(brokers))
	for _, address := range brokers {
		go func() { results <- c.refreshFrom(brief, address, nil) }()
	}
	var faults []error
	for range brokers {
		err := <-results
		if err == nil {
			return nil
		}
		faults = append(faults, err)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return fmt.Errorf("cannot reach Kafka: %w\n%s", errors.Join(faults...), c.dialer.Advice())
}

// Close closes the connections, unless they are a crowd's.
func (c *Client) Close() {
	if c.pulse == nil {
		c.transport.CloseIdleConnections()
	}
}

// versionRange is what we can speak of each request. Produce has one version, because encodeProduce writes it by hand.
var versionRange = map[kmsg.Key][2]int16{
	kmsg.Produce: {8, 8}, kmsg.InitProducerID: {3, 4}, kmsg.Fetch: {11, 13}, kmsg.ListOffsets: {4, 5},
	kmsg.OffsetForLeaderEpoch: {3, 4}, kmsg.Metadata: {8, 12}, kmsg.FindCoordinator: {1, 2},
	kmsg.JoinGroup: {4, 5}, kmsg.SyncGroup: {1, 3}, kmsg.Heartbeat: {1, 3}, kmsg.LeaveGroup: {1, 2},
	kmsg.OffsetFetch: {7, 7}, kmsg.OffsetCommit: {6, 8}, kmsg.DescribeGroups: {1, 4}, kmsg.DeleteGroups: {1, 2},
	kmsg.CreateTopics: {4, 5}, kmsg.CreatePartitions: {1, 2}, kmsg.DescribeConfigs: {1, 4},
	kmsg.DeleteRecords: {1, 2}, kmsg.DeleteTopics: {1, 5},
}

func (c *Client) negotiate(ctx context.Context, address string, request kmsg.Request) error {
	c.mu.Lock()
	offered := c.versions[address]
	c.mu.Unlock()
	if offered == nil {
		response := kmsg.NewPtrApiVersionsResponse()
		if _, err := c.ask(ctx, address, kmsg.NewPtrApiVersionsRequest(), response); err != nil {
			return err
		}
		offered = map[int16]kmsg.ApiVersionsResponseApiKey{}
		for _, key := range response.ApiKeys {
			offered[key.ApiKey] = key
		}
		c.mu.Lock()
		c.versions[address] = offered
		c.mu.Unlock()
	}
	ours := versionRange[kmsg.Key(request.Key())]
	if fetch, ok := request.(*kmsg.FetchRequest); ok && fetch.Topics[0].TopicID == [16]byte{} {
		ours[1] = firstWithTopicIDs - 1 // a cluster with an old inter.broker.protocol.version has no ids
	}
	theirs, known := offered[request.Key()]
	version := min(ours[1], theirs.MaxVersion)
	if !known || version < max(ours[0], theirs.MinVersion) {
		return fmt.Errorf("%w: the broker at %s speaks none of the versions %d-%d of %s; use Kafka 2.8 or later",
			errors.ErrUnsupported, address, ours[0], ours[1], kmsg.NameForKey(request.Key()))
	}
	request.SetVersion(version)
	return nil
}

// sendFramed also returns the pooled frame into which the response points.
func sendFramed[R kmsg.Response](ctx context.Context, c *Client, address string, request kmsg.Request) (R, []byte, error) {
	if err := c.negotiate(ctx, address, request); err != nil {
		var none R
		return none, nil, err
	}
	response := request.ResponseKind().(R)
	frame, err := c.ask(ctx, address, request, response)
	return response, frame, err
}

func send[R kmsg.Response](ctx context.Context, c *Client, address string, request kmsg.Request) (R, error) {
	response, _, err := sendFramed[R](ctx, c, address, request)
	return response, err
}

// noteAnswer remembers whether a broker has answered.
func (c *Client) noteAnswer(address string, answered bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if answered {
		delete(c.silent, address)
		return
	}
	c.silent[address] = true
	delete(c.versions, address) // the broker may come back as another release
}
