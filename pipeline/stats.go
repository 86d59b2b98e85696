package pipeline

import (
	"sync"
	"time"

	"github.com/kdedup/kdedup/dedup"
)

// Counts tallies the input records whose handling a member has seen committed.
// A transaction that committed although its answer was lost is missing from them.
type Counts struct {
	// Read is Kept + Dropped + DeadLettered + Skipped.
	Read         int64 `json:"read"`
	Kept         int64 `json:"kept"`
	Dropped      int64 `json:"dropped"`
	DeadLettered int64 `json:"dead_lettered"`
	// Skipped counts what Skip names, and what a repair passes over as delivered before.
	Skipped int64 `json:"skipped"`
	// NoID and Tombstones are among the kept or dead-lettered, and Late among the kept.
	NoID       int64 `json:"no_id"`
	Late       int64 `json:"late"`
	Tombstones int64 `json:"tombstones"`
	// Repaired counts the kept records that an earlier run had dropped.
	Repaired int64 `json:"repaired"`
	// NoIDBy splits NoID by [dedup.NoID].
	NoIDBy [dedup.NoIDReasons]int64 `json:"-"`
}

func (c *Counts) add(more *Counts) {
	c.Read += more.Read
	c.Kept += more.Kept
	c.Dropped += more.Dropped
	c.DeadLettered += more.DeadLettered
	c.Skipped += more.Skipped
	c.NoID += more.NoID
	c.Repaired += more.Repaired
	c.Late += more.Late
	c.Tombstones += more.Tombstones
	for reason, count := range more.NoIDBy {
		c.NoIDBy[reason] += count
	}
}

// Stats describes a member at one moment.
type Stats struct {
	Counts
	// Checks counts the ids that its lanes have decided, for any member's partitions.
	Checks dedup.Checks
	// Commits counts its transactions, and CommitTime sums how long they took.
	Commits    int64
	CommitTime time.Duration
	// Recoveries counts the times that it has dropped uncommitted work and restored its lanes.
	Recoveries int64

	// Ready says that it is in the group, and that any lanes it has are restored.
	Ready bool
	// Alive is when it last committed, replayed, had nothing to do, or was waiting for another member's lane.
	Alive time.Time
	// Lanes is how many it is running, Held how many ids and tombstones they remember, and Covered over what stretch of time.
	Lanes   int
	Held    int64
	Covered time.Duration
	// Lag is how many offsets of its partitions are not committed yet, transaction markers included.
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

func (p Progress) plus(more Progress) Progress {
	return Progress{p.Done + more.Done, p.Total + more.Total}
}

// meter guards the Stats that a member's goroutines keep up.
type meter struct {
	mu    sync.Mutex
	stats Stats
	// seated is when the member's session runs out, unless the coordinator is heard from again.
	seated time.Time
}

func (m *meter) update(change func(*Stats)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.stats)
}

func (m *meter) noteLife() { m.update(func(s *Stats) { s.Alive = time.Now() }) }

func (m *meter) noteSeat(lasts time.Duration) {
	m.update(func(*Stats) { m.seated = time.Now().Add(lasts) })
}

// Stats may be called at any time, from any goroutine.
func (p *Pipeline) Stats() (stats Stats) {
	p.meter.update(func(s *Stats) {
		stats = *s
		stats.Ready = stats.Ready && time.Now().Before(p.meter.seated)
	})
	return stats
}
