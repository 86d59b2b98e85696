package wire

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// rebalanceTimeout is how long a rebalance waits for a member that is alive, or that the coordinator takes to be.
// It covers a member that is delivering what it has planned, and committing its offsets, before it gives up its lanes.
const rebalanceTimeout = 20 * time.Second

// join returns the next generation that the member is part of.
func (p *participant) join(ctx context.Context) (Generation, error) {
	var occupiedSince time.Time
	var pause Backoff
	for {
		generation, err := p.joinOnce(ctx)
		switch {
		case err == nil:
			p.formerIDs = nil
			return generation, nil
		case isAny(err, kerr.UnknownMemberID) && p.id != "":
			p.id, p.formerIDs = "", append(p.formerIDs, p.id)
		case isAny(err, kerr.InconsistentGroupProtocol) && occupiedSince.IsZero():
			p.client.log.Warn("the group is in use; waiting one session timeout, in case its members are dead", "group", p.Group, "otherwise", p.Occupied)
			occupiedSince = time.Now()
		case isAny(err, kerr.InconsistentGroupProtocol) && time.Since(occupiedSince) > p.SessionTimeout+time.Second:
			return Generation{}, fmt.Errorf("join group %q: %s", p.Group, p.Occupied)
		case isAny(err, kerr.InvalidSessionTimeout):
			return Generation{}, fmt.Errorf("the broker refuses a --session-timeout of %v: choose one between its "+
				"group.min.session.timeout.ms (6s by default) and group.max.session.timeout.ms", p.SessionTimeout)
		case !Refused(err) || Forbidden(err) || isAny(err, kerr.InvalidGroupID, kerr.GroupMaxSizeReached):
			return Generation{}, err
		}
		if err := p.client.Wait(ctx, &pause, fmt.Sprintf("join group %q", p.Group), err); err != nil {
			return Generation{}, err
		}
	}
}

// joinOnce repeats a request that gets no answer, as when a rebalance outlasts the request timeout.
// That is safe, since the coordinator gives out a member id before it counts the member (KIP-394).
func (p *participant) joinOnce(ctx context.Context) (g Generation, err error) {
	if p.id != "" {
		p.leave(ctx, p.formerIDs)
	}
	subscription := kmsg.ConsumerMemberMetadata{Topics: p.Topics}
	if subscription.UserData, err = p.Balancer.Introduce(); err != nil {
		return g, err
	}
	join := kmsg.NewPtrJoinGroupRequest()
	join.Group, join.MemberID, join.ProtocolType = p.Group, p.id, "consumer"
	join.SessionTimeoutMillis = int32(p.SessionTimeout.Milliseconds())
	join.RebalanceTimeoutMillis = int32(max(p.SessionTimeout, rebalanceTimeout).Milliseconds())
	join.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: p.Balancer.Protocol(), Metadata: subscription.AppendTo(nil)}}
	var joined *kmsg.JoinGroupResponse
	err = atCoordinator(ctx, p.client, groupKey(p.Group), join, func(response *kmsg.JoinGroupResponse) error {
		joined = response
		if response.ErrorCode == 0 || response.ErrorCode == kerr.MemberIDRequired.Code {
			p.id = response.MemberID
		}
		return kerr.ErrorForCode(response.ErrorCode)
	})
	if err != nil {
		return g, err
	}
	g.Member = Member{p.Group, p.id, joined.Generation}
	sync := kmsg.NewPtrSyncGroupRequest()
	sync.Group, sync.MemberID, sync.Generation = g.Group, g.ID, g.Generation
	if joined.LeaderID == p.id {
		sync.GroupAssignment = p.assign(joined.Members)
	}
	err = atCoordinator(ctx, p.client, groupKey(p.Group), sync, func(response *kmsg.SyncGroupResponse) error {
		g.Assigned = readAssignment(response.MemberAssignment)
		return kerr.ErrorForCode(response.ErrorCode)
	})
	return g, err
}

func (p *participant) assign(members []kmsg.JoinGroupResponseMember) (shares []kmsg.SyncGroupRequestGroupAssignment) {
	introductions := map[string][]byte{}
	for _, member := range members {
		var subscription kmsg.ConsumerMemberMetadata
		_ = subscription.ReadFrom(member.ProtocolMetadata) // a fault in a later field leaves the user data whole
		introductions[member.MemberID] = subscription.UserData
	}
	assignments := p.Balancer.Assign(introductions)
	for id := range introductions {
		var share kmsg.ConsumerMemberAssignment
		for _, topic := range slices.Sorted(maps.Keys(assignments[id])) {
			share.Topics = append(share.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: topic, Partitions: assignments[id][topic]})
		}
		shares = append(shares, kmsg.SyncGroupRequestGroupAssignment{MemberID: id, MemberAssignment: share.AppendTo(nil)})
	}
	return shares
}

// readAssignment takes what it cannot read, such as the nothing that is shown during a rebalance, for no partitions.
func readAssignment(encoded []byte) Assignment {
	assigned := Assignment{}
	var share kmsg.ConsumerMemberAssignment
	if share.ReadFrom(encoded) == nil {
		for _, topic := range share.Topics {
			assigned[topic.Topic] = topic.Partitions
		}
	}
	return assigned
}
