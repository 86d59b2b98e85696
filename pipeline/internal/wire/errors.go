package wire

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
)

// unansweredError is a request that may or may not have reached its broker.
type unansweredError struct {
	address string
	cause   error
}

func (e *unansweredError) Error() string {
	return fmt.Sprintf("no answer from %s: %v", e.address, e.cause)
}
func (e *unansweredError) Unwrap() error { return e.cause }

// Unanswered reports whether err is a request that got no response.
func Unanswered(err error) bool { return errors.As(err, new(*unansweredError)) }

// refusal turns a response's error code, and its message if any, into an error, or nil.
func refusal(code int16, message *string) error {
	err := kerr.ErrorForCode(code)
	if err != nil && message != nil && *message != "" {
		return fmt.Errorf("%w (%s)", err, *message)
	}
	return err
}

func isAny(err error, kinds ...*kerr.Error) bool {
	var refused *kerr.Error
	return errors.As(err, &refused) && slices.Contains(kinds, refused)
}

// inFlux reports a refusal that says "not now, or not here". The request had no effect, or may be repeated as it is.
func inFlux(err error) bool {
	return isAny(err,
		kerr.UnknownTopicOrPartition, kerr.UnknownTopicID, kerr.InconsistentTopicID, kerr.LeaderNotAvailable,
		kerr.NotLeaderForPartition, kerr.BrokerNotAvailable, kerr.ReplicaNotAvailable, kerr.KafkaStorageError,
		kerr.ListenerNotFound, kerr.FetchSessionTopicIDError,
		kerr.FencedLeaderEpoch, kerr.UnknownLeaderEpoch, kerr.OffsetNotAvailable, kerr.NotEnoughReplicas, kerr.NotController,
		kerr.CoordinatorLoadInProgress, kerr.CoordinatorNotAvailable, kerr.NotCoordinator,
		kerr.ConcurrentTransactions, kerr.UnstableOffsetCommit, kerr.ThrottlingQuotaExceeded)
}

// worthRepeating is the retry rule for requests that are safe to send twice.
func worthRepeating(err error) bool {
	return inFlux(err) || Unanswered(err) ||
		isAny(err, kerr.RequestTimedOut, kerr.NetworkException, kerr.NotEnoughReplicasAfterAppend)
}

// Forbidden reports a refusal that only an operator can cure.
func Forbidden(err error) bool {
	return isAny(err,
		kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed,
		kerr.TransactionalIDAuthorizationFailed, kerr.UnsupportedVersion)
}

// Refused reports an error code from a broker that is not about the records sent. Another attempt may fare better.
func Refused(err error) bool {
	return errors.As(err, new(*kerr.Error)) && !errors.As(err, new(*RejectedError))
}

// Evicted reports that the group has gone on without this member's generation.
func Evicted(err error) bool {
	return isAny(err, kerr.IllegalGeneration, kerr.UnknownMemberID, kerr.FencedInstanceID, kerr.RebalanceInProgress)
}
