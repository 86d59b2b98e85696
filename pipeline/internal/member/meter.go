package member

import (
	"sync"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/engine"
	"github.com/kdedup/kdedup/pipeline/internal/replica"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// Stats describes a member at one moment. The public type of the same name explains the fields.
type Stats struct {
	spec.Counts
	Checks              dedup.Checks
	Commits, Recoveries int64
	CommitTime          time.Duration

	Ready            bool
	Alive            time.Time
	Lanes            int
	Held             int64
	Covered          time.Duration
	Lag, Replayed    int64
	Replay           replica.Progress
	SlowestPartition int32
}

// Meter guards the stats that a member's goroutines keep up.
type Meter struct {
	mu       sync.Mutex
	stats    Stats
	holdings map[int32]dedup.Holding // by lane
	// member is when the member's session runs out, unless the coordinator is heard from again.
	member time.Time
	wall   wallClock
}

// NewMeter returns the meter of a member that has done nothing yet.
func NewMeter() *Meter {
	return &Meter{stats: Stats{SlowestPartition: -1, Alive: time.Now()}, holdings: map[int32]dedup.Holding{}}
}

// Stats may be called at any time, from any goroutine.
func (m *Meter) Stats() Stats {
	m.mu.Lock()
	defer m.mu.Unlock()
	var all dedup.Holding
	for _, h := range m.holdings {
		all = all.Join(h)
	}
	stats, now := m.stats, time.Now()
	from, to := all.Covered(m.wall.now())
	stats.Held, stats.Covered = all.IDs, time.Duration(to-from)*time.Millisecond
	stats.Ready = stats.Ready && now.Before(m.member)
	return stats
}

func (m *Meter) update(change func(*Stats)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.stats)
}

func (m *Meter) noteLife() { m.update(func(s *Stats) { s.Alive = time.Now() }) }

func (m *Meter) noteHeard(lasts time.Duration) {
	m.update(func(*Stats) { m.member = time.Now().Add(lasts) })
}

// noteTerm forgets what the last term's lanes held.
func (m *Meter) noteTerm() { m.update(func(*Stats) { clear(m.holdings) }) }

func (m *Meter) noteReplay(p replica.Progress) {
	m.update(func(s *Stats) { s.Replay, s.Replayed, s.Alive = p, s.Replayed+p.IDs, time.Now() })
}

func (m *Meter) noteCommit(lane int32, c *engine.Committed) {
	m.update(func(s *Stats) {
		m.holdings[lane] = c.Holding
		s.Add(&c.Counts)
		s.Checks.Misses += c.Checks.Misses
		s.Checks.Hits += c.Checks.Hits
		s.Checks.FalsePositives += c.Checks.FalsePositives
		if !c.Logged.Empty() {
			s.Commits, s.CommitTime = s.Commits+1, s.CommitTime+c.Took
		}
		if c.Counts.Read > 0 {
			s.Alive = time.Now()
		}
	})
}
