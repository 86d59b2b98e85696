package engine

import (
	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/claim"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// Event is something that has happened. Those that answer a [Request] come once for each, in any order.
type Event interface{ event() }

type (
	// Replayed answers [Replay].
	Replayed struct {
		Lane *lane.Lane
		// LogStart is the first offset that the log holds.
		LogStart int64
	}
	// Fenced answers [Fence].
	Fenced struct{}
	// Appended answers [Append], if the broker has acknowledged the record.
	Appended struct{ Offset int64 }
	// AppendFailed answers [Append] otherwise.
	AppendFailed struct{}
	// GapRead answers [ReadGap].
	GapRead struct{ Records []lane.Record }

	// Decoded is the next stretch of a [Read].
	Decoded struct {
		Source  int32
		Attempt int64
		Stretch *decode.Stretch
	}
	// Truncated ends a [Read]: the source has lost its records from one of Kafka's offsets on, though they were read.
	Truncated struct {
		Source      int32
		Attempt, At int64
	}
	// Claimed brings a claim to the lane. Its events are not used after the step.
	Claimed struct{ claim.Claim }
	// Answered brings an answer for one of the lane's sources.
	Answered struct{ claim.Answer }

	// Opened answers [Open].
	Opened struct {
		Open
		Producer int64 // if it was asked for
		End      int64
	}
	// Packed answers [Pack].
	Packed struct{ Parcel *Parcel }
	// Sent answers [Send].
	Sent struct {
		Parcel  *Parcel
		Outcome Outcome
		// Offset is where a Written batch begins, and Cause why a Rejected one was.
		Offset int64
		Cause  error
	}
	// Looked answers [Look]. A target that does not exist any more gives an empty sight that ends at From.
	Looked struct {
		Source int32
		Target plan.Target
		Sight  spec.Sight
	}

	// Commit lets the lane write what it has done to its log, unless a write is in flight. See [Engine.Dirty].
	Commit struct{}
	// Tick says only that time has passed. A few a second are enough.
	Tick struct{}
	// Clocked says how far the whole input has come.
	Clocked struct{ dedup.Clocks }
	// Limited says what the destinations accept now.
	Limited struct{ spec.Limits }
	// Drain asks the lane to plan nothing more, to deliver what it has planned, and then to say [Drained].
	Drain struct{}
)

// Outcome is what became of a batch.
type Outcome uint8

const (
	// Written means that it is replicated.
	Written Outcome = iota
	// Unsent means that it surely reached no broker.
	Unsent
	// Failed means that the broker answered with an error that may pass. The batch may have been appended.
	Failed
	// InDoubt means that there was no answer. The batch may still be on its way.
	InDoubt
	// Rejected means that the broker refuses something that it holds.
	Rejected
	// OutOfOrder means that the broker refuses its sequence or epoch.
	OutOfOrder
)

func (Replayed) event()     {}
func (Fenced) event()       {}
func (Appended) event()     {}
func (AppendFailed) event() {}
func (GapRead) event()      {}
func (Decoded) event()      {}
func (Truncated) event()    {}
func (Claimed) event()      {}
func (Answered) event()     {}
func (Opened) event()       {}
func (Packed) event()       {}
func (Sent) event()         {}
func (Looked) event()       {}
func (Commit) event()       {}
func (Tick) event()         {}
func (Clocked) event()      {}
func (Limited) event()      {}
func (Drain) event()        {}
