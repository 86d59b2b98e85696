package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Settings returns a topic's settings, defaults included.
func (c *Client) Settings(ctx context.Context, topic string) (map[string]string, error) {
	settings, err := c.SettingsOf(ctx, topic)
	return settings[topic], err
}

// SettingsOf is Settings for several topics, in one request.
func (c *Client) SettingsOf(ctx context.Context, topics ...string) (map[string]map[string]string, error) {
	request := kmsg.NewPtrDescribeConfigsRequest()
	settings := map[string]map[string]string{}
	for _, topic := range topics {
		settings[topic] = map[string]string{}
		request.Resources = append(request.Resources,
			kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic})
	}
	describe := func(ctx context.Context, address string) error {
		response, err := send[*kmsg.DescribeConfigsResponse](ctx, c, address, request)
		if err != nil {
			return err
		}
		for _, resource := range response.Resources {
			if err := refusal(resource.ErrorCode, resource.ErrorMessage); err != nil {
				return fmt.Errorf("topic %q: %w", resource.ResourceName, err)
			}
			named := map[string]string{}
			for _, setting := range resource.Configs {
				named[setting.Name] = valueOf(setting.Value)
			}
			settings[resource.ResourceName] = named
		}
		return nil
	}
	return settings, c.retry(ctx, task{kmsg.DescribeConfigs, "read the settings"}, worthRepeating, func() error {
		err := c.atAnyBroker(ctx, describe)
		if worthRepeating(err) {
			return cmp.Or(c.reroute(ctx, topics...), err)
		}
		return err
	})
}

// Compacts reports whether a topic with these settings is compacted.
func Compacts(settings map[string]string) bool {
	return strings.Contains(settings["cleanup.policy"], "compact")
}

// CreateTopic makes a topic, unless another client just has, and returns it as it then is.
func (c *Client) CreateTopic(ctx context.Context, topic Topic, settings map[string]string) (Topic, error) {
	wanted := kmsg.CreateTopicsRequestTopic{Topic: topic.Name, NumPartitions: topic.Partitions, ReplicationFactor: topic.Replication}
	for name, value := range settings {
		wanted.Configs = append(wanted.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	request.TimeoutMillis, request.Topics = brokerTimeoutMillis, []kmsg.CreateTopicsRequestTopic{wanted}
	err := atController(ctx, c, fmt.Sprintf("create topic %q", topic.Name), request, func(response *kmsg.CreateTopicsResponse) (err error) {
		for _, result := range response.Topics {
			err = errors.Join(err, refusal(result.ErrorCode, result.ErrorMessage))
		}
		return err
	})
	if err != nil && !isAny(err, kerr.TopicAlreadyExists) {
		return Topic{}, err
	}
	return c.awaitTopic(ctx, topic.Name, 1)
}

// GrowTopic gives a topic at least count partitions.
func (c *Client) GrowTopic(ctx context.Context, name string, count int32) (Topic, error) {
	request := kmsg.NewPtrCreatePartitionsRequest()
	request.TimeoutMillis, request.Topics = brokerTimeoutMillis, []kmsg.CreatePartitionsRequestTopic{{Topic: name, Count: count}}
	err := atController(ctx, c, fmt.Sprintf("add partitions to topic %q", name), request, func(response *kmsg.CreatePartitionsResponse) (err error) {
		for _, result := range response.Topics {
			err = errors.Join(err, refusal(result.ErrorCode, result.ErrorMessage))
		}
		return err
	})
	if err != nil && !isAny(err, kerr.InvalidPartitions) { // which says that it has that many already
		return Topic{}, err
	}
	return c.awaitTopic(ctx, name, count)
}

// awaitTopic waits until a change to a topic has reached the broker that we ask.
func (c *Client) awaitTopic(ctx context.Context, name string, partitions int32) (topic Topic, err error) {
	err = c.retry(ctx, task{kmsg.Metadata, fmt.Sprintf("wait for topic %q", name)}, func(err error) bool { return errors.Is(err, ErrNoTopic) }, func() error {
		if topic, err = c.Topic(ctx, name); err == nil && topic.Partitions < partitions {
			return ErrNoTopic
		}
		return err
	})
	return topic, err
}

func atController[R kmsg.Response](ctx context.Context, c *Client, what string, request kmsg.Request, check func(R) error) error {
	return c.retry(ctx, task{kmsg.Key(request.Key()), what}, worthRepeating, func() error {
		if err := c.refresh(ctx); err != nil {
			return err
		}
		c.mu.Lock()
		address, known := c.cluster.brokers[c.cluster.controller]
		c.mu.Unlock()
		if !known {
			return kerr.NotController
		}
		response, err := send[R](ctx, c, address, request)
		if err != nil {
			return err
		}
		return check(response)
	})
}

// DeleteTopic deletes a topic, if it exists.
func (c *Client) DeleteTopic(ctx context.Context, name string) error {
	request := kmsg.NewPtrDeleteTopicsRequest()
	request.TimeoutMillis, request.TopicNames = brokerTimeoutMillis, []string{name}
	return atController(ctx, c, fmt.Sprintf("delete topic %q", name), request, func(response *kmsg.DeleteTopicsResponse) (err error) {
		for _, result := range response.Topics {
			if result.ErrorCode != kerr.UnknownTopicOrPartition.Code {
				err = errors.Join(err, refusal(result.ErrorCode, result.ErrorMessage))
			}
		}
		return err
	})
}
