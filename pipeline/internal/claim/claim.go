// Package claim holds the rules by which a partition's worker gets verdicts from the lanes that own its ids.
// It does no I/O, and assumes nothing of its messages: they may be lost, repeated, delayed or reordered.
//
// A worker sends a [Claim] with a lane's ids in a range of offsets. The lane decides each offset once, and keeps
// an [Account] of what it dropped until the worker has committed past it. An [Answer] is read off the committed
// account, so it is true for every worker that ever asks about that range.
package claim

import (
	"cmp"
	"slices"

	"github.com/twmb/murmur3"

	"github.com/kdedup/kdedup/dedup"
)

// MaxEvents keeps a claim, and so its answer, small enough for one Kafka record.
const MaxEvents = 512

// Claim asks a lane to decide its events in a partition's offsets [From, To).
type Claim struct {
	Lane, Partition int32
	From, To        int64
	// Committed is an offset that the partition will never be read from below again.
	Committed int64
	// Events are all that belong to the lane in the range, in order.
	Events []dedup.Event
	// Withdraws says that some of them are withdrawn.
	Withdraws bool
}

func withdraws(events []dedup.Event) bool {
	return slices.ContainsFunc(events, func(e dedup.Event) bool { return e.Withdrawn })
}

// Answer lists what a lane dropped in a partition's offsets [From, To).
type Answer struct {
	Lane, Partition int32
	From, To        int64
	// LateBefore is the time below which the lane may have forgotten an original.
	LateBefore int64
	Drops      []Drop
	// Withdrew says that it answers a claim with withdrawals, and not an earlier one for the same offsets.
	Withdrew bool
}

// Drop is a duplicate, and the kept record that made it one.
type Drop struct {
	Offset   int64
	Original dedup.Origin
}

// LaneOf returns the lane that owns an id in topic scope. Stored state depends on it, so it can never change.
func LaneOf(id dedup.ID, lanes int32) int32 {
	return int32(murmur3.Sum64(id) >> 32 * uint64(lanes) >> 32)
}

// dropsFrom returns the drops at or above offset.
func dropsFrom(drops []Drop, offset int64) []Drop { return drops[dropsBelow(drops, offset):] }

func dropsBelow(drops []Drop, offset int64) int {
	count, _ := slices.BinarySearchFunc(drops, offset, func(d Drop, offset int64) int { return cmp.Compare(d.Offset, offset) })
	return count
}

func eventsFrom(events []dedup.Event, offset int64) []dedup.Event {
	count, _ := slices.BinarySearchFunc(events, offset, func(e dedup.Event, offset int64) int { return cmp.Compare(e.Origin.Offset, offset) })
	return events[count:]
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
