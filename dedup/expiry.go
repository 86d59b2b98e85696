package dedup

import (
	"maps"
	"time"
)

// MaxAhead is how far past the wall clock an event's time can prolong its stay in a [Store].
const MaxAhead = time.Hour

// Clocks says how far a stream has come, in the time of its events. Zero means unknown, and expires nothing.
type Clocks struct {
	// Lowest is a time that every partition with unread events has reached. It decides what is forgotten.
	Lowest int64
	// Highest is the time that the furthest partition has reached. It decides when a generation is sealed.
	Highest int64
	// Wall is the present. It only limits how long an event from the future is remembered.
	Wall int64
}

// past is what remains of forgotten generations, and what else no longer counts.
type past struct {
	Oldest     uint64          `json:"oldest"` // the first generation that is not forgotten
	Stamp      int64           `json:"stamp"`  // the highest of their stamps
	Tombstones map[int32]int64 `json:"tombstones,omitempty"`
	Retracted  retractions     `json:"retracted,omitempty"`
}

// LateBefore returns the time below which a kept event is late: its original may have been forgotten.
// It is zero until something is.
func (s *Store) LateBefore() int64 {
	if s.past.Oldest == 0 && s.past.Stamp == 0 {
		return 0
	}
	return s.window.after(s.past.Stamp)
}

// Miss says that kept events up to a time may be unknown to the store, as if they had expired. It counts from the next commit.
func (s *Store) Miss(through int64) { s.missed = max(s.missed, through) }

func (s *Store) minCapacity() int64 { return int64(s.options.Buffer/4 + 1) }

// nextCapacity returns the size for a new generation, or 0 if the newest one is not due to be sealed.
func (s *Store) nextCapacity(clocks Clocks) int64 {
	g := s.newest()
	var held, largest int64
	for _, g := range s.generations {
		held, largest = held+g.count(), max(largest, g.count())
	}
	switch {
	case g.count() >= g.Capacity:
		// Doubling what is held keeps the number of generations logarithmic. Small filters are cheap, and grow faster.
		return min(max(held, min(4*g.count(), 64*s.minCapacity())), maxCapacity)
	case g.count() > 0 && s.hasAged(g, clocks.Highest):
		return min(max(largest+largest/4, s.minCapacity()), maxCapacity)
	}
	return 0
}

// hasAged reports whether the stream has moved a quarter of a window since g began.
// When generations pile up behind a slow partition, each further one lasts four times as long.
func (s *Store) hasAged(g *generation, highest int64) bool {
	const usualGenerations = 8
	opened := g.Opened
	if opened == 0 {
		opened = max(g.Earliest, 0)
	}
	crowding := 2 * max(len(s.generations)-usualGenerations, 0)
	return s.window != endless && highest > opened && (highest-opened)>>crowding >= int64(s.window)/4
}

func stampOf(g *generation, clocks Clocks) int64 {
	latest := g.Latest
	if clocks.Wall != 0 {
		latest = min(latest, clocks.Wall+MaxAhead.Milliseconds())
	}
	return max(latest, clocks.Highest, 0)
}

// expired returns the past that the clock allows. Generations go in order, so that a journal can be cut at one point.
func (s *Store) expired(lowest int64) past {
	next := s.past
	next.Stamp = max(next.Stamp, s.missed)
	if len(s.retracted) > 0 {
		next.Retracted = retractionsOf(next.Retracted, s.retracted)
	}
	for _, g := range s.generations[:len(s.generations)-1] {
		if s.window == endless || lowest < s.window.after(g.stamp) {
			break
		}
		next.Oldest, next.Stamp = g.Number+1, max(next.Stamp, g.stamp)
		if len(g.Tombstones) > 0 {
			tombstones := map[int32]int64{}
			maps.Copy(tombstones, next.Tombstones)
			maps.Copy(tombstones, g.Tombstones)
			next.Tombstones = tombstones
		}
	}
	return next
}
