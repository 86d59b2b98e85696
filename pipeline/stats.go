package pipeline

import (
	"time"

	"github.com/kdedup/kdedup/dedup"
)

// Counts tallies the input records that a member has delivered, and has seen noted in its log.
// Those that were under way when a member died or lost its lanes may be missing from every member's.
type Counts struct {
	// Read is Kept + Dropped + DeadLettered + Skipped.
	Read         int64 `json:"read"`
	Kept         int64 `json:"kept"`
	Dropped      int64 `json:"dropped"`
	DeadLettered int64 `json:"dead_lettered"`
	// Skipped counts what Skip names, and what a repair passes over as delivered before.
	Skipped int64 `json:"skipped"`
	// NoID and Tombstones are among the kept or dead-lettered, and Late among the kept.
	// Untimed counts the records that have no usable timestamp.
	NoID       int64 `json:"no_id"`
	Late       int64 `json:"late"`
	Untimed    int64 `json:"untimed"`
	Tombstones int64 `json:"tombstones"`
	// Repaired counts the kept records that an earlier run had dropped.
	Repaired int64 `json:"repaired"`
	// Unsure counts records that were sent again, and may be repeats, since their destination had deleted the offsets
	// that would have shown whether they had arrived.
	Unsure int64 `json:"unsure"`
	// Unexpected counts records in a destination that were not planned: repeats or, in the output, another writer's.
	Unexpected int64 `json:"unexpected"`
	// OverusedIDs counts the ids that this member has found overused. See [Copies].
	OverusedIDs int64 `json:"overused_ids"`
	// Truncations counts the times that a partition of the input was found to have lost records which had been read.
	Truncations int64 `json:"truncations"`
	// NoIDBy splits NoID by [dedup.NoID].
	NoIDBy [dedup.NoIDReasons]int64 `json:"-"`
}

// Stats describes a member at one moment.
type Stats struct {
	Counts
	// Checks counts the ids that its lanes have decided, for any member's partitions.
	Checks dedup.Checks
	// Commits counts those that its lanes have written to their logs, and CommitTime sums how long they took.
	Commits    int64
	CommitTime time.Duration
	// Recoveries counts the times that it has dropped uncommitted work and restored its lanes.
	Recoveries int64

	// Ready says that it is in the group, and that any lanes it has are restored.
	Ready bool
	// Alive is when it last delivered, replayed, had nothing to do, or was waiting for another lane.
	Alive time.Time
	// Lanes is how many it is running, Held how many ids and tombstones they remember, and Covered over what stretch of time.
	Lanes   int
	Held    int64
	Covered time.Duration
	// Lag is how many offsets of its partitions are not delivered yet, the input's transaction markers included.
	Lag int64
	// Replayed counts the ids that it has read back from the log.
	Replayed int64
	// Replay is how far the replays under way have come, in offsets of the log. It is zero when there are none.
	Replay Progress
	// SlowestPartition is the one whose clock holds back expiry in the whole group, or -1 if none has unread input.
	SlowestPartition int32
}

// Progress is a share of some work.
type Progress struct{ Done, Total int64 }

// Stats may be called at any time, from any goroutine.
func (p *Pipeline) Stats() Stats {
	s := p.meter.Stats()
	return Stats{
		Counts: Counts(s.Counts), Checks: s.Checks, Commits: s.Commits, CommitTime: s.CommitTime, Recoveries: s.Recoveries,
		Ready: s.Ready, Alive: s.Alive, Lanes: s.Lanes, Held: s.Held, Covered: s.Covered, Lag: s.Lag,
		Replayed: s.Replayed, Replay: Progress{s.Replay.Done, s.Replay.Total}, SlowestPartition: s.SlowestPartition,
	}
}
