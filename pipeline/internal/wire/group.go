package wire

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// HeartbeatInterval is short because it is also how soon a member hears of a rebalance, during which nothing is committed.
const HeartbeatInterval = 250 * time.Millisecond

// Member is a place in one generation of a consumer group.
type Member struct {
	Group, ID  string
	Generation int32
}

// Membership says how to take part in a consumer group.
type Membership struct {
	Group          string
	Topics         []string
	Balancer       kafka.GroupBalancer
	SessionTimeout time.Duration
	// Occupied says what to do about members that speak another protocol.
	Occupied string
}

// Generation is one member's share of the partitions, between two rebalances.
type Generation struct {
	Member
	Assigned map[string][]int32
}

// Attend joins a group, and calls work once per generation with a context that ends when the generation does.
// When work returns nil the member joins again. Attend leaves the group when ctx ends or work fails.
func (c *Client) Attend(ctx context.Context, m Membership, work func(context.Context, Generation) error) error {
	group, err := kafka.NewConsumerGroup(kafka.ConsumerGroupConfig{
		ID: m.Group, Brokers: c.addresses(), Topics: m.Topics, GroupBalancers: []kafka.GroupBalancer{m.Balancer},
		Dialer:            &kafka.Dialer{ClientID: clientID, Timeout: dialTimeout, DialFunc: c.dialer.DialContext},
		HeartbeatInterval: HeartbeatInterval, JoinGroupBackoff: HeartbeatInterval,
		SessionTimeout: m.SessionTimeout, RebalanceTimeout: max(m.SessionTimeout, 30*time.Second),
	})
	if err != nil {
		return err
	}
	defer leave(group)
	for ctx.Err() == nil {
		var joined *kafka.Generation
		began, warned := time.Now(), false
		err := c.retry(ctx, task{kmsg.JoinGroup, fmt.Sprintf("join group %q", m.Group)}, func(err error) bool { return !errors.As(err, new(joinRefusedError)) }, func() (err error) {
			joined, err = group.Next(ctx)
			if errors.Is(err, kafka.InconsistentGroupProtocol) && !warned {
				c.log.Warn("the group is in use; waiting one session timeout, in case its members are dead", "group", m.Group, "otherwise", m.Occupied)
				warned = true
			}
			return explainJoin(err, m, time.Since(began))
		})
		if err == nil {
			err = runGeneration(ctx, joined, work)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// leave does not wait out a join that is under way; the session timeout then does the leaving.
func leave(group *kafka.ConsumerGroup) {
	left := make(chan struct{})
	go func() {
		defer close(left)
		_ = group.Close() // always nil
	}()
	select {
	case <-left:
	case <-time.After(2 * time.Second):
	}
}

type joinRefusedError struct{ error }

func (e joinRefusedError) Unwrap() error { return e.error }

func explainJoin(err error, m Membership, waited time.Duration) error {
	switch {
	case errors.Is(err, kafka.InvalidSessionTimeout):
		return joinRefusedError{fmt.Errorf("the broker refuses a --session-timeout of %v: choose one between its "+
			"group.min.session.timeout.ms (6s by default) and group.max.session.timeout.ms", m.SessionTimeout)}
	case errors.Is(err, kafka.InconsistentGroupProtocol) && waited > m.SessionTimeout+time.Second:
		return joinRefusedError{errors.New(m.Occupied)}
	case errors.Is(err, kafka.InconsistentGroupProtocol):
		return errors.New("it has members of another kind, which will time out if they are dead")
	case errors.Is(err, kafka.GroupAuthorizationFailed):
		return joinRefusedError{kerr.GroupAuthorizationFailed}
	case errors.Is(err, kafka.TopicAuthorizationFailed):
		return joinRefusedError{kerr.TopicAuthorizationFailed}
	case errors.Is(err, kafka.InvalidGroupId):
		return joinRefusedError{err}
	}
	return err
}

func runGeneration(ctx context.Context, joined *kafka.Generation, work func(context.Context, Generation) error) error {
	generation := Generation{Member{joined.GroupID, joined.MemberID, joined.ID}, map[string][]int32{}}
	for topic, partitions := range joined.Assignments {
		for _, p := range partitions {
			generation.Assigned[topic] = append(generation.Assigned[topic], int32(p.ID))
		}
	}
	ctx, end := context.WithCancel(ctx)
	defer end()
	// kafka-go joins again only once this function has returned, and stops the heartbeats as soon as it does.
	worked := make(chan struct{})
	defer close(worked)
	joined.Start(func(generation context.Context) {
		select {
		case <-generation.Done():
			end()
			<-worked
		case <-worked:
		}
	})
	return work(ctx, generation)
}

// Confirm asks the coordinator whether the member's generation is still the group's.
// A process that was paused cannot know by itself.
func (c *Client) Confirm(ctx context.Context, m Member) error {
	request := kmsg.NewPtrHeartbeatRequest()
	request.Group, request.Generation, request.MemberID = m.Group, m.Generation, m.ID
	return atCoordinator(ctx, c, groupKey(m.Group), worthRepeating, request, func(response *kmsg.HeartbeatResponse) error {
		return kerr.ErrorForCode(response.ErrorCode)
	})
}
