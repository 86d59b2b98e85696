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
// It covers a member's last transaction and an unfinished fence.
const rebalanceTimeout = 20 * time.Second

// join returns the next generation that the member is part of.
func (s *seat) join(ctx context.Context) (Generation, error) {
	var occupiedSince time.Time
	for pause := (backoff{}); ; {
		generation, err := s.joinOnce(ctx)
		switch {
		case err == nil:
			s.formerIDs = nil
			return generation, nil
		case isAny(err, kerr.UnknownMemberID) && s.id != "":
			s.id, s.formerIDs = "", append(s.formerIDs, s.id)
		case isAny(err, kerr.InconsistentGroupProtocol) && occupiedSince.IsZero():
			s.client.log.Warn("the group is in use; waiting one session timeout, in case its members are dead", "group", s.Group, "otherwise", s.Occupied)
			occupiedSince = time.Now()
		case isAny(err, kerr.InconsistentGroupProtocol) && time.Since(occupiedSince) > s.SessionTimeout+time.Second:
			return Generation{}, fmt.Errorf("join group %q: %s", s.Group, s.Occupied)
		case isAny(err, kerr.InvalidSessionTimeout):
			return Generation{}, fmt.Errorf("the broker refuses a --session-timeout of %v: choose one between its "+
				"group.min.session.timeout.ms (6s by default) and group.max.session.timeout.ms", s.SessionTimeout)
		case !Refused(err) || Forbidden(err) || isAny(err, kerr.InvalidGroupID, kerr.GroupMaxSizeReached):
			return Generation{}, err
		}
		if err := s.client.wait(ctx, &pause, task{kmsg.JoinGroup, fmt.Sprintf("join group %q", s.Group)}, err); err != nil {
			return Generation{}, err
		}
	}
}

// joinOnce repeats a request that gets no answer, as when a rebalance outlasts the request timeout.
// That is safe, since the coordinator gives out a member id before it counts the member (KIP-394).
func (s *seat) joinOnce(ctx context.Context) (g Generation, err error) {
	if s.id != "" {
		s.leave(ctx, s.formerIDs)
	}
	subscription := kmsg.ConsumerMemberMetadata{Topics: s.Topics}
	if subscription.UserData, err = s.Balancer.Introduce(); err != nil {
		return g, err
	}
	join := kmsg.NewPtrJoinGroupRequest()
	join.Group, join.MemberID, join.ProtocolType = s.Group, s.id, "consumer"
	join.SessionTimeoutMillis = int32(s.SessionTimeout.Milliseconds())
	join.RebalanceTimeoutMillis = int32(max(s.SessionTimeout, rebalanceTimeout).Milliseconds())
	join.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: s.Balancer.Protocol(), Metadata: subscription.AppendTo(nil)}}
	var joined *kmsg.JoinGroupResponse
	err = atCoordinator(ctx, s.client, groupKey(s.Group), worthRepeating, join, func(response *kmsg.JoinGroupResponse) error {
		if joined = response; response.ErrorCode == 0 || response.ErrorCode == kerr.MemberIDRequired.Code {
			s.id = response.MemberID
		}
		return kerr.ErrorForCode(response.ErrorCode)
	})
	if err != nil {
		return g, err
	}
	g.Member = Member{s.Group, s.id, joined.Generation}
	sync := kmsg.NewPtrSyncGroupRequest()
	sync.Group, sync.MemberID, sync.Generation = g.Group, g.ID, g.Generation
	if joined.LeaderID == s.id {
		sync.GroupAssignment = s.assign(joined.Members)
	}
	err = atCoordinator(ctx, s.client, groupKey(s.Group), worthRepeating, sync, func(response *kmsg.SyncGroupResponse) error {
		g.Assigned = readAssignment(response.MemberAssignment)
		return kerr.ErrorForCode(response.ErrorCode)
	})
	return g, err
}

func (s *seat) assign(members []kmsg.JoinGroupResponseMember) (shares []kmsg.SyncGroupRequestGroupAssignment) {
	introductions := map[string][]byte{}
	for _, member := range members {
		var subscription kmsg.ConsumerMemberMetadata
		_ = subscription.ReadFrom(member.ProtocolMetadata) // a fault in a later field leaves the user data whole
		introductions[member.MemberID] = subscription.UserData
	}
	assignments := s.Balancer.Assign(introductions)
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
