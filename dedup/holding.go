package dedup

import (
	"cmp"
)

// Holding sums up what a store remembers.
type Holding struct {
	// IDs includes the tombstones.
	IDs int64
	// Earliest and Latest are the lowest and highest of their times.
	Earliest, Latest int64
	// Forgotten is the time up to which kept events may be gone, or zero.
	Forgotten int64
}

func (h Holding) plus(count, earliest, latest int64) Holding {
	if h.IDs == 0 {
		h.Earliest, h.Latest = earliest, latest
	}
	return Holding{h.IDs + count, min(h.Earliest, earliest), max(h.Latest, latest), h.Forgotten}
}

func (h Holding) plusStrays(encoded []byte) Holding {
	entries, _ := strayEntries(encoded) // they were checked when they were read
	for i := range entries {
		h = h.plus(1, entries[i].Time, entries[i].Time)
	}
	return h
}

// Join returns what two stores hold together, as the shards of one stream.
func (h Holding) Join(other Holding) Holding {
	if h.Forgotten = max(h.Forgotten, other.Forgotten); other.IDs == 0 {
		return h
	}
	return h.plus(other.IDs, other.Earliest, other.Latest)
}

// Covered returns the times, up to the present, for which every kept event is remembered. They are zero if there are none.
func (h Holding) Covered(now int64) (from, to int64) {
	if from, to = cmp.Or(h.Forgotten, h.Earliest), min(h.Latest, now); h.IDs == 0 || from > to {
		return 0, 0
	}
	return from, to
}

func (s *Store) holding(after past) Holding {
	h := Holding{Forgotten: after.Stamp}
	if after.Oldest != s.past.Oldest {
		h = h.plusStrays(after.Strays)
	} else if s.strays != nil {
		h = h.plus(s.strays.count(), s.strays.Earliest, s.strays.Latest)
	}
	for _, g := range s.generations {
		if g.Number >= after.Oldest && g.count() > 0 {
			h = h.plus(g.count(), g.Earliest, g.Latest)
		}
	}
	return h
}
