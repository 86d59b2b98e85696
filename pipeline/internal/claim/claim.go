// Package claim holds the rules by which a source gets verdicts from the lanes that own its ids.
// It does no I/O, and assumes nothing of its messages: they may be lost, repeated, delayed or reordered.
//
// A source sends a [Claim] with a lane's ids in a range of offsets. The lane decides each offset once, and keeps
// an [Account] of what it dropped until the source has delivered past it. So every attempt at a source gets the same
// [Answer], with one exception: a drop is judged again if the source has set its original aside.
package claim

import (
	"cmp"
	"slices"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/overuse"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// MaxEvents keeps a claim, and so its answer, small enough for one Kafka record.
const MaxEvents = 512

// Question names a claim, and its answer.
type Question struct {
	Lane, Source int32
	// Attempt names one reading of the source. It rises with each takeover and each amendment.
	Attempt int64
	spec.Span
}

// Claim asks a lane to decide its events in a span of a source.
type Claim struct {
	Question
	// First says that the attempt's earlier claims to the lane are all answered.
	First bool
	// Delivered is an offset that the source will never be read from below again.
	Delivered int64
	Reign
	// Events are all that belong to the lane in the span, in order.
	Events []dedup.Event
	// Payloads has the events' digests.
	Payloads overuse.Payloads
	// Freed holds the span's records that will not reach the output, and so must not use up their ids.
	Freed spec.Spans
}

// Answer lists what a lane dropped of a claim.
type Answer struct {
	Question
	// LateBefore is the time below which the lane may have forgotten an original.
	LateBefore int64
	Drops      []Drop
	// Contradicted says that the lane has decided nothing, since it has decided other records at the claim's offsets.
	Contradicted bool
}

// Drop is a duplicate, and the kept record that made it one. With [overuse.NoOriginal] it is a record whose id is overused.
type Drop struct {
	Offset   int64
	Original dedup.Origin
}

// dropsFrom returns the drops at or above offset.
func dropsFrom(drops []Drop, offset int64) []Drop { return drops[dropsBelow(drops, offset):] }

func dropsBelow(drops []Drop, offset int64) int {
	count, _ := slices.BinarySearchFunc(drops, offset, func(d Drop, offset int64) int { return cmp.Compare(d.Offset, offset) })
	return count
}

// findEvent returns how many events lie below an offset, and whether the next is at it.
func findEvent(events []dedup.Event, offset int64) (int, bool) {
	return slices.BinarySearchFunc(events, offset, func(e dedup.Event, at int64) int { return cmp.Compare(e.Origin.Offset, at) })
}

// riseWithin reports whether the drops are in order, and in the offsets [from, to).
func riseWithin(drops []Drop, from, to int64) bool {
	for _, d := range drops {
		if d.Offset < from || d.Offset >= to {
			return false
		}
		from = d.Offset + 1
	}
	return true
}
