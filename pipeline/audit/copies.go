package audit

import "slices"

// copies holds sightings of one id, and finds one that makes another a duplicate. Its memory is bounded.
type copies struct {
	window window
	slots  map[int64][]pile
	order  []int64 // the slots, oldest first
}

// pile is one partition's sightings in one slot of time.
type pile struct {
	earliest, latest sighting
	recent           []sighting // by offset
}

const (
	// Like a run, a set forgets what the stream has left this many windows behind.
	slotsHeld = 1 << 10
	// A pile has several sightings only where tombstones or faults lie between them, and then the last ones decide.
	recentHeld = 512
)

func (c *copies) reset() {
	if len(c.order) > 8 {
		c.slots = nil // clearing a map costs as much as it once held
	}
	if len(c.order) > 0 {
		clear(c.slots)
		c.order = c.order[:0]
	}
}

// add takes a slot's sightings partition by partition, each in the order of its offsets.
// From then on, originalOf no longer finds those of the partition before for a sighting in that same partition.
func (c *copies) add(s *sighting) {
	if c.slots == nil {
		c.slots = map[int64][]pile{}
	}
	slot := c.window.slot(s.time)
	piles := c.slots[slot]
	if piles == nil {
		if c.order = append(c.order, slot); len(c.order) > slotsHeld {
			delete(c.slots, c.order[0])
			c.order = c.order[1:]
		}
	}
	if last := len(piles) - 1; last < 0 || piles[last].latest.Partition != s.Partition {
		if last >= 0 {
			piles[last].recent = nil
		}
		piles = append(piles, pile{earliest: *s, latest: *s})
		c.slots[slot] = piles
	}
	own := &piles[len(piles)-1]
	if s.time < own.earliest.time {
		own.earliest = *s
	} else if s.time > own.latest.time {
		own.latest = *s
	}
	if own.recent = append(own.recent, *s); len(own.recent) > 2*recentHeld {
		own.recent = slices.Delete(own.recent, 0, recentHeld)
	}
}

// originalOf returns a sighting that s may be dropped for, or nil: one less than a window away that is in another
// partition, or before s in its own and not before its key's tombstone.
func (c *copies) originalOf(s *sighting) *sighting { return c.find(s, s.Partition) }

// laterCopyOf returns a sighting less than a window away that follows s in its own partition, or nil.
func (c *copies) laterCopyOf(s *sighting) *sighting {
	home := c.window.slot(s.time)
	for slot := home - 1; slot <= home+1; slot++ {
		for _, pile := range c.slots[slot] {
			for _, held := range slices.Concat([]sighting{pile.earliest, pile.latest}, pile.recent) {
				if held.Partition == s.Partition && held.Offset > s.Offset && c.window.spans(held.time, s.time) {
					return &held
				}
			}
		}
	}
	return nil
}

// near is originalOf for sightings whose order against s is not known.
func (c *copies) near(s *sighting) *sighting { return c.find(s, none) }

func (c *copies) find(s *sighting, ordered int32) *sighting {
	if len(c.order) == 0 {
		return nil
	}
	home := c.window.slot(s.time)
	for _, slot := range [...]int64{home, home - 1, home + 1} {
		piles := c.slots[slot]
		for i := range piles {
			switch pile := &piles[i]; {
			case pile.latest.Partition == ordered:
				if found := pile.before(s, c.window); found != nil {
					return found
				}
			case c.window.spans(pile.latest.time, s.time):
				return &pile.latest
			case c.window.spans(pile.earliest.time, s.time):
				return &pile.earliest
			}
		}
	}
	return nil
}

func (p *pile) before(s *sighting, w window) *sighting {
	for i := len(p.recent) - 1; i >= 0 && p.recent[i].Offset >= s.reset; i-- {
		if held := &p.recent[i]; held.Offset < s.Offset && w.spans(held.time, s.time) {
			return held
		}
	}
	return nil
}
