package wire

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// task is what a request is for, to say in logs and errors.
type task struct {
	key  kmsg.Key
	text string
}

// topicRights says which right on a topic a request needs, where that is not Describe.
var topicRights = map[kmsg.Key]string{
	kmsg.Fetch: "Read", kmsg.OffsetCommit: "Read", kmsg.Produce: "Write",
	kmsg.DescribeConfigs: "DescribeConfigs", kmsg.CreateTopics: "Create", kmsg.CreatePartitions: "Alter",
	kmsg.DeleteRecords: "Delete", kmsg.DeleteTopics: "Delete",
}

// groupRights is the same for a group, where that is not Read.
var groupRights = map[kmsg.Key]string{kmsg.OffsetFetch: "Describe", kmsg.DescribeGroups: "Describe", kmsg.DeleteGroups: "Delete"}

// failed says what could not be done and, if a right is missing, which.
func (t task) failed(cause error) error {
	var right string
	switch {
	case errors.As(cause, new(missingRightError)):
		return cause
	case isAny(cause, kerr.TopicAuthorizationFailed):
		right = cmp.Or(topicRights[t.key], "Describe") + " on that topic"
	case isAny(cause, kerr.GroupAuthorizationFailed):
		right = cmp.Or(groupRights[t.key], "Read") + " on the group"
	case isAny(cause, kerr.TransactionalIDAuthorizationFailed):
		right = "Write on the transactional ids that begin with the group's name, to take over a group of an older release"
	case isAny(cause, kerr.ClusterAuthorizationFailed) && (t.key == kmsg.InitProducerID || t.key == kmsg.Produce):
		right = "Write on the output topic, or IdempotentWrite on the cluster (WriteDataIdempotently in an MSK IAM policy)"
	default:
		return fmt.Errorf("%s: %w", t.text, cause)
	}
	return missingRightError{fmt.Errorf("%s: %w\nthis principal needs %s: add the ACL with kafka-acls.sh", t.text, cause, right)}
}

// interrupted says that the task was stopped while it waited out a fault.
func (t task) interrupted(stop, fault error) error {
	return fmt.Errorf("%s: %w, after %w", t.text, stop, fault)
}

// missingRightError has named the right already.
type missingRightError struct{ error }

func (e missingRightError) Unwrap() error { return e.error }
