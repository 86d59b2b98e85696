package wire

import (
	"context"
	"errors"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Attendee is a member of a consumer group, as its coordinator sees it.
type Attendee struct {
	ID, Host string
	Assigned Assignment // empty during a rebalance
}

// Attendees returns a group's members, and the name of the protocol that they share.
func (c *Client) Attendees(ctx context.Context, group string) (members []Attendee, protocol string, err error) {
	request := kmsg.NewPtrDescribeGroupsRequest()
	request.Groups = []string{group}
	err = atCoordinator(ctx, c, groupKey(group), request, func(response *kmsg.DescribeGroupsResponse) (err error) {
		for _, described := range response.Groups {
			protocol, err = described.Protocol, errors.Join(err, kerr.ErrorForCode(described.ErrorCode))
			for _, m := range described.Members {
				members = append(members, Attendee{m.MemberID, strings.TrimPrefix(m.ClientHost, "/"), readAssignment(m.MemberAssignment)})
			}
		}
		return err
	})
	return members, protocol, err
}

// ErrGroupInUse reports a group that has members.
var ErrGroupInUse = kerr.NonEmptyGroup

// DeleteGroup deletes a group and its offsets, if it exists.
func (c *Client) DeleteGroup(ctx context.Context, group string) error {
	request := kmsg.NewPtrDeleteGroupsRequest()
	request.Groups = []string{group}
	return atCoordinator(ctx, c, groupKey(group), request, func(response *kmsg.DeleteGroupsResponse) (err error) {
		for _, result := range response.Groups {
			if result.ErrorCode != kerr.GroupIDNotFound.Code {
				err = errors.Join(err, kerr.ErrorForCode(result.ErrorCode))
			}
		}
		return err
	})
}

// Evict removes a member that is leaving or known to be dead, so that the group need not wait for its session to time out.
func (c *Client) Evict(ctx context.Context, group, memberID string) error {
	request := kmsg.NewPtrLeaveGroupRequest()
	request.Group, request.MemberID = group, memberID
	return atCoordinator(ctx, c, groupKey(group), request, func(response *kmsg.LeaveGroupResponse) error {
		if err := kerr.ErrorForCode(response.ErrorCode); !isAny(err, kerr.UnknownMemberID, kerr.GroupIDNotFound) {
			return err
		}
		return nil
	})
}
