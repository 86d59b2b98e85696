package dedup

import (
	"maps"
	"slices"
	"time"

	"github.com/kdedup/kdedup/dedup/internal/exact"
)

// MaxAhead is how far past the wall clock an event's time can prolong its stay in a [Store]. A later one is late.
const MaxAhead = time.Hour

// Clocks says how far a stream has come, in the time of its events. Zero means unknown, and expires nothing.
type Clocks struct {
	// Lowest is a time that every partition with unread events has reached. It decides what is forgotten.
	Lowest int64
	// Highest is the time that the stream as a whole has reached. It decides when a generation is sealed.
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
	// Strays holds the entries that have outlasted their generations, in order.
	Strays []byte `json:"strays,omitempty"`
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
	if g.Opened != 0 && highest != 0 && s.window.after(highest) < opened { // it began while strays had carried the clock away
		return true
	}
	crowding := 2 * max(len(s.generations)-usualGenerations, 0)
	return s.window != endless && highest > opened && (highest-opened)>>crowding >= int64(s.window)/4
}

func stampOf(g *generation, clocks Clocks) int64 { return max(g.Latest, clocks.Highest, 0) }

// expired returns the past that the clocks allow. Generations go in order, so that a journal can be cut at one point.
func (s *Store) expired(clocks Clocks) (next past, err error) {
	next = s.past
	next.Stamp = max(next.Stamp, s.missed)
	if len(s.retracted) > 0 {
		next.Retracted = retractionsOf(next.Retracted, s.retracted)
	}
	if s.window == endless {
		return next, nil
	}
	going, swept, err := s.going(clocks)
	if going == 0 || err != nil {
		return next, err
	}
	gone := remains{next.Stamp, map[int32]int64{}}
	maps.Copy(gone.tombstones, next.Tombstones)
	strays, err := strayEntries(next.Strays)
	strays = slices.DeleteFunc(strays, func(e exact.Entry) bool { return alwaysLate(&e, clocks.Wall) })
	for _, g := range s.generations[:going] {
		more := remains{g.stamp, g.Tombstones}
		if w := swept[g]; w != nil {
			more = w.gone
			for _, e := range slices.Backward(w.strays) {
				strays = append(strays, e)
			}
		}
		gone.stamp = max(gone.stamp, more.stamp)
		maps.Copy(gone.tombstones, more.tombstones)
	}
	next.Strays = s.keepStrays(strays, clocks.Lowest, &gone)
	next.Oldest, next.Stamp, next.Tombstones = s.generations[going-1].Number+1, gone.stamp, gone.tombstones
	return next, err
}

// going counts the generations that expire now, and returns the sweeps of those that leave strays behind.
func (s *Store) going(clocks Clocks) (count int, swept map[*generation]*sweep, err error) {
	pages, strays := int64(sweepPages), 0
	if s.strays != nil {
		strays = int(s.strays.count())
	}
	for ; count < len(s.generations)-1; count++ {
		g := s.generations[count]
		if clocks.Lowest >= s.window.after(g.stamp) {
			continue
		}
		w, err := s.sweep(count, clocks, strays, &pages)
		if w == nil {
			return count, swept, err
		}
		if swept == nil {
			swept = map[*generation]*sweep{}
		}
		swept[g], strays = w, strays+len(w.strays)
	}
	return count, swept, nil
}
