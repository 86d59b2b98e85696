package wire

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// HeartbeatInterval is short because it is also how soon a member hears of a rebalance, during which nothing is committed.
const HeartbeatInterval = 250 * time.Millisecond

// restingHeartbeat is the longest that a resting member of a [Crowd] takes to hear of one.
const restingHeartbeat = 2500 * time.Millisecond

// Member is a place in one generation of a consumer group.
type Member struct {
	Group, ID  string
	Generation int32
}

// Assignment is one member's partitions, by topic.
type Assignment map[string][]int32

// Balancer shares out a group's partitions. It is called between generations only.
type Balancer interface {
	// Protocol names the scheme. The coordinator admits only members that share it.
	Protocol() string
	// Introduce returns what this member tells the leader. A change in it is what makes a rejoin a rebalance.
	Introduce() ([]byte, error)
	// Assign is called on the leader. Both maps are by member id.
	Assign(introductions map[string][]byte) map[string]Assignment
}

// Membership says how to take part in a consumer group.
type Membership struct {
	Group          string
	Topics         []string
	Balancer       Balancer
	SessionTimeout time.Duration
	// Occupied says what to do about members that speak another protocol.
	Occupied string
	// Heard is called whenever the coordinator has confirmed the membership.
	Heard func()
}

// Generation is one member's share of the partitions, between two rebalances.
type Generation struct {
	Member
	Assigned Assignment
}

// Attend joins a group, and calls work once per generation with a context that ends when the generation does.
// When work returns nil the member joins again. Attend leaves the group when ctx ends or work fails.
//
// kafka-go's ConsumerGroup ends a generation at one lost heartbeat, and forgets its member id after a failed join.
// The whole group would then wait a session timeout for that id at each change of coordinator.
func (c *Client) Attend(ctx context.Context, m Membership, work func(context.Context, Generation) error) error {
	p := &participant{client: c, Membership: m}
	defer func() { p.leave(ctx, append(p.formerIDs, p.id)) }()
	for ctx.Err() == nil {
		generation, err := p.join(ctx)
		if err == nil {
			err = p.hold(ctx, generation, work)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// participant is a member's standing in its group, through all generations.
type participant struct {
	Membership
	client *Client
	id     string // empty until the coordinator gives one
	// formerIDs are those that a coordinator has disowned since the last generation. It may have lost its place before
	// it could store that, so they are given up again at the one that has the new id, which would otherwise wait for them.
	formerIDs []string
}

// hold sends heartbeats for as long as work runs, which includes its winding down.
func (p *participant) hold(ctx context.Context, g Generation, work func(context.Context, Generation) error) error {
	working, end := context.WithCancel(ctx)
	defer end()
	beating, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	p.Heard()
	go func() {
		for p.client.Doze(beating, HeartbeatInterval, min(p.SessionTimeout/4, restingHeartbeat)) == nil {
			brief, cancel := context.WithTimeout(beating, p.SessionTimeout/3) // so that a lost one does not cost the membership
			err := p.client.Confirm(brief, g.Member)
			if err == nil {
				p.Heard()
			} else {
				p.client.Stir()
			}
			if err != nil && brief.Err() == nil {
				end()
			}
			cancel()
		}
	}()
	return work(working, g)
}

// leave is a courtesy. If it fails, a timeout does the leaving.
func (p *participant) leave(ctx context.Context, ids []string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	for _, id := range ids {
		if id != "" {
			_ = p.client.Evict(ctx, p.Group, id)
		}
	}
}

// Confirm asks the coordinator whether the member's generation is still the group's.
// A process that was paused cannot know by itself.
func (c *Client) Confirm(ctx context.Context, m Member) error {
	request := kmsg.NewPtrHeartbeatRequest()
	request.Group, request.Generation, request.MemberID = m.Group, m.Generation, m.ID
	return atCoordinator(ctx, c, groupKey(m.Group), request, func(response *kmsg.HeartbeatResponse) error {
		return kerr.ErrorForCode(response.ErrorCode)
	})
}
