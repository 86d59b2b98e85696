package wire

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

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
		kerr.TransactionalIDAuthorizationFailed, kerr.UnsupportedVersion, kerr.InvalidTransactionTimeout)
}

// Refused reports an error code from a broker that is not about the records sent. Another attempt may fare better.
func Refused(err error) bool {
	return errors.As(err, new(*kerr.Error)) && !errors.As(err, new(*RejectedError))
}

// Evicted reports that the group has gone on without this member's generation.
func Evicted(err error) bool {
	return isAny(err, kerr.IllegalGeneration, kerr.UnknownMemberID, kerr.FencedInstanceID, kerr.RebalanceInProgress)
}

// Fenced reports that a producer has been replaced, or that its transaction has timed out.
func Fenced(err error) bool { return isAny(err, kerr.ProducerFenced, kerr.InvalidProducerEpoch) }

// retry repeats attempt while again accepts its error, and until ctx ends.
func (c *Client) retry(ctx context.Context, what task, again func(error) bool, attempt func() error) error {
	for pause := (backoff{}); ; {
		err := attempt()
		if err == nil {
			return nil
		}
		if !again(err) {
			return what.failed(err)
		}
		if stop := c.wait(ctx, &pause, what, err); stop != nil {
			return fmt.Errorf("%s: %w, after %w", what.text, stop, err)
		}
	}
}

// backoff starts very short, because the usual reason to wait is the last transaction's markers.
type backoff struct {
	since time.Time
	delay time.Duration
}

// wait pauses before the next attempt, and says now and then what is being waited for.
func (c *Client) wait(ctx context.Context, b *backoff, what task, cause error) error {
	const longest, quiet, between = 500 * time.Millisecond, 3 * time.Second, 10 * time.Second
	if b.since.IsZero() {
		b.since = time.Now()
	}
	b.delay = min(max(b.delay*3/2, time.Millisecond), longest)
	c.mu.Lock()
	warn := time.Since(b.since) > quiet && time.Since(c.warned) > between && ctx.Err() == nil
	if warn {
		c.warned = time.Now()
	}
	c.mu.Unlock()
	if warn {
		c.log.Warn("waiting for Kafka", "to", what.text, "for", time.Since(b.since).Round(time.Second), "cause", cause.Error())
	}
	return Sleep(ctx, b.delay)
}

// Sleep returns after d, or with an error when ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return ctx.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}
