package engine

import (
	"log/slog"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/claim"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// Request is something that the engine's caller must do, or know.
type Request interface{ request() }

// Stable is for [Replay]: as far as the log can be read without waiting for a transaction.
const Stable = -1

type (
	// Replay asks for the lane, with its log applied up to an offset at least.
	Replay struct{ Until int64 }
	// Fence asks that the transactional ids of version 1 be fenced, if the member is still in the group.
	Fence struct{}
	// Append asks for one attempt to append a record to the log. A Barrier only if the member is still in the group.
	Append struct {
		Record  []byte
		Barrier bool
	}
	// ReadGap asks for the log's records in a span.
	ReadGap struct{ spec.Span }
	// Ready says that the lane is this owner's, and takes claims.
	Ready struct {
		Positions map[int32]spec.Position
		// Founded says that this owner has written the lane's first snapshot.
		Founded bool
	}

	// Read asks for a source's stretches from an offset on, in place of any earlier attempt's.
	// Its offsets, and those of the stretches, are Kafka's.
	Read struct {
		decode.Source
		Attempt int64
		// From is the position. Boundary is the plan's end, which no stretch may span.
		// If the source no longer reaches either, the answer is [Truncated].
		From, Boundary spec.Position
	}
	// Release gives a stretch back. Unless it is Unused, claims or packers may still point into it.
	Release struct {
		Source  int32
		Stretch *decode.Stretch
		Unused  bool
	}
	// Ask sends a claim to its lane. Its events are valid until it is answered.
	Ask struct {
		claim.Claim
		Repeat bool
	}
	// Tell sends an answer to its source's lane.
	Tell struct{ claim.Answer }
	// Waiting says that a source has long had no answer from a lane.
	Waiting struct {
		Lane int32
		For  time.Duration
	}

	// Open asks for a target's present end and, for a NewStream, a producer id.
	Open struct {
		Source    int32
		Target    plan.Target
		NewStream bool
	}
	// Pack asks that a parcel's Batch be set, from its Load.
	Pack struct{ Parcel *Parcel }
	// Send asks for one attempt to append a parcel's batch, whose last bytes must leave while the lease holds.
	Send struct {
		Parcel   *Parcel
		Target   plan.Target
		Producer batch.Producer
		Sequence int32
		Lease    Lease
	}
	// Look asks what a target holds, from an offset to the end of its leader's log.
	Look struct {
		Source int32
		Target plan.Target
		From   int64
	}

	// Committed says what a commit has settled. Logged is empty if there was nothing to write.
	Committed struct {
		Logged    spec.Span
		Took      time.Duration
		Positions map[int32]spec.Position
		Counts    spec.Counts
		Holding   dedup.Holding
		Checks    dedup.Checks
	}
	// Notice is for the member's log. One that Recurs may come thousands of times.
	Notice struct {
		Level  slog.Level
		Text   string
		Attrs  []slog.Attr
		Recurs bool
	}
	// Stop says that a source cannot go on without the operator.
	Stop struct{ Fault error }
	// Drained answers [Drain].
	Drained struct{}
)

func (Replay) request()    {}
func (Fence) request()     {}
func (Append) request()    {}
func (ReadGap) request()   {}
func (Ready) request()     {}
func (Read) request()      {}
func (Release) request()   {}
func (Ask) request()       {}
func (Tell) request()      {}
func (Waiting) request()   {}
func (Open) request()      {}
func (Pack) request()      {}
func (Send) request()      {}
func (Look) request()      {}
func (Committed) request() {}
func (Notice) request()    {}
func (Stop) request()      {}
func (Drained) request()   {}

// step is the present call of [Engine.Step]: its time, and what it has asked for so far.
type step struct {
	now      time.Time
	requests []Request
}

func (s *step) ask(r Request) { s.requests = append(s.requests, r) }

func (s *step) warn(text string, attrs ...slog.Attr) {
	s.ask(Notice{Level: slog.LevelWarn, Text: text, Attrs: attrs})
}

func (s *step) warnOften(text string, attrs ...slog.Attr) {
	s.ask(Notice{Level: slog.LevelWarn, Text: text, Attrs: attrs, Recurs: true})
}

func partition(source int32) slog.Attr { return slog.Int("partition", int(source)) }
