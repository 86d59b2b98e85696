package wire

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
)

var writing = task{kmsg.Produce, "write"}

// Write is one attempt to append one batch.
type Write struct {
	Partition Partition
	// Batch is signed. It stays the caller's, and is not touched after Done.
	Batch batch.Batch
	// Allowed, if set, is a lease. It is asked when the request is built, and a write that fails it is left out.
	// It is asked again just before the request's last byte, and a failure then leaves all its writes Unsent.
	Allowed func() bool
	// Done is called once, from any goroutine, and must not block.
	Done func(Outcome)
}

func (w Write) allowed() bool { return w.Allowed == nil || w.Allowed() }

// Outcome is how a write ended.
type Outcome struct {
	Result Result
	Offset int64 // of the batch's first record, if it is Written
	Err    error // unless it is Written
	// AppendTime is the broker's clock in milliseconds if the topic has LogAppendTime, and otherwise -1. But for a repeat
	// of a batch that it has already, a broker gives the stored batch's highest timestamp, whatever the topic has.
	AppendTime int64
}

// Result says what is known of a write. It says nothing of earlier attempts at the same batch.
type Result uint8

// The results.
const (
	Written Result = iota
	// Unsent surely never reached a broker whole: there was no leader, no connection or no lease.
	Unsent
	// Failed was answered with a passing error. It may have been appended.
	Failed
	// InDoubt got no answer. It may have been appended, or may still be.
	InDoubt
	// Rejected was refused for its content. Its error is a *[RejectedError].
	Rejected
	// OutOfOrder was refused for its sequence or its epoch.
	OutOfOrder
	// Fatal needs an operator: a right is missing, the topic was deleted, or the broker is unfit.
	Fatal
)

func (r Result) String() string {
	return [...]string{"written", "unsent", "failed", "in doubt", "rejected", "out of order", "fatal"}[r]
}

// Passing reports whether the same write may fare better next time.
func (r Result) Passing() bool { return r == Unsent || r == Failed || r == InDoubt }

// RejectedError is a batch that the broker will never take.
type RejectedError struct {
	Partition Partition
	Cause     error
}

func (e *RejectedError) Error() string { return e.Cause.Error() }
func (e *RejectedError) Unwrap() error { return e.Cause }

// Mistimed reports whether the batch has a timestamp too far from the broker's clock.
func (e *RejectedError) Mistimed() bool { return isAny(e.Cause, kerr.InvalidTimestamp) }

func failure(result Result, p Partition, cause error) Outcome {
	var err error = &PartitionError{p, cause}
	switch {
	case result == Rejected:
		err = &RejectedError{Partition: p, Cause: writing.failed(err)}
	case !result.Passing():
		err = writing.failed(err)
	}
	return Outcome{Result: result, Err: err, AppendTime: -1}
}

// outcomeOf reads a broker's answer for one partition.
func outcomeOf(p Partition, answer *kmsg.ProduceResponseTopicPartition) Outcome {
	err := refusal(answer.ErrorCode, answer.ErrorMessage)
	switch {
	case err == nil && answer.BaseOffset >= 0:
		return Outcome{Result: Written, Offset: answer.BaseOffset, AppendTime: answer.LogAppendTime}
	case err == nil:
		return failure(Failed, p, fmt.Errorf("%w (the answer has no offset)", kerr.UnknownServerError))
	case isAny(err, kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidTimestamp, kerr.InvalidRecord):
		return failure(Rejected, p, err)
	case isAny(err, kerr.OutOfOrderSequenceNumber, kerr.DuplicateSequenceNumber,
		kerr.InvalidProducerEpoch, kerr.ProducerFenced, kerr.UnknownProducerID):
		return failure(OutOfOrder, p, err)
	// CorruptMessage is damage on the way, and no reason to give up a record. Brokers have reported faults of content,
	// such as a null key for a compacted topic, as InvalidRecord since Kafka 2.4 (KIP-467).
	case worthRepeating(err), kerr.IsRetriable(err), errors.Is(err, kerr.UnknownServerError):
		return failure(Failed, p, err)
	}
	return failure(Fatal, p, err)
}
