package dedup

import (
	"slices"

	"github.com/kdedup/kdedup/dedup/internal/exact"
)

// A stray is an entry that is dated far beyond the rest of its generation. Generations expire in order, so one stray
// would hold them all. A sweep therefore takes a generation's strays out, into the store's past, and lets the rest go.
const (
	// mostStrays bounds them, since the journal repeats them all whenever something expires.
	mostStrays = 10_000
	// strayShare is how many entries must be due for each one that a sweep takes out.
	strayShare = 4
	// sweepPages is how much one commit may read of a generation: a megabyte.
	sweepPages = 2048
)

// sweep is the search of a sealed generation for the entries that must outlast it.
type sweep struct {
	// lowest and wall are the clocks at which it began. wall is 0 if entries from the future have not had their window yet.
	lowest, wall int64
	room         int
	// unread counts the pages that are left. The newest are read first, so that a hopeless sweep ends soon.
	unread int64
	strays []exact.Entry // newest first
	gone   remains
}

// remains sums up entries that are forgotten.
type remains struct {
	stamp      int64
	tombstones map[int32]int64
}

func (r *remains) add(e *exact.Entry) {
	r.stamp = max(r.stamp, e.Time)
	if last, found := r.tombstones[e.Partition]; e.Tombstone && (!found || e.Offset > last) {
		r.tombstones[e.Partition] = e.Offset
	}
}

// sealedAt returns how far the stream had come when a generation was sealed, or 0 if that has not been known since.
// It takes the lowest of the later clocks, in case strays had carried the clock away at the time.
func (s *Store) sealedAt(index int) (clock int64) {
	for _, g := range s.generations[index+1:] {
		if g.Opened != 0 && (clock == 0 || g.Opened < clock) {
			clock = g.Opened
		}
	}
	return clock
}

// waited reports whether the stream has moved a window since a generation was sealed.
func (s *Store) waited(index int, lowest int64) bool {
	clock := s.sealedAt(index)
	return clock != 0 && lowest >= s.window.after(clock)
}

// overdue reports whether only the times of its entries can be holding a generation.
func (s *Store) overdue(index int, lowest int64) bool {
	return lowest > 0 && (s.generations[index+1].Opened == 0 || s.waited(index, lowest))
}

// beginSweep returns nil unless a sweep may free a generation well before its time.
func (s *Store) beginSweep(index int, clocks Clocks, strays int) *sweep {
	g := s.generations[index]
	if !s.overdue(index, clocks.Lowest) || clocks.Lowest-int64(s.window)/2 >= g.stamp {
		return nil
	}
	var due int64
	for later := index; later < len(s.generations)-1 && s.overdue(later, clocks.Lowest); later++ {
		due += s.generations[later].count()
	}
	w := &sweep{
		lowest: clocks.Lowest, room: int(min(due/strayShare, int64(max(mostStrays-strays, 0)))),
		unread: g.table.Pages(), gone: remains{tombstones: map[int32]int64{}},
	}
	if s.waited(index, clocks.Lowest) {
		w.wall = clocks.Wall
	}
	return w
}

// sweep goes on with a generation's, as far as the pages allow, and returns it if it has succeeded.
func (s *Store) sweep(index int, clocks Clocks, strays int, pages *int64) (*sweep, error) {
	g := s.generations[index]
	if w := g.sweep; w == nil || (w.failed() && clocks.Lowest-w.lowest > int64(s.window)/4) {
		g.sweep = s.beginSweep(index, clocks, strays)
	}
	w := g.sweep
	if w == nil || clocks.Lowest < w.lowest {
		return nil, nil
	}
	const atOnce = 64
	for w.unread > 0 && *pages > 0 && !w.failed() {
		from := max(w.unread-atOnce, 0)
		known := len(w.strays)
		if err := g.table.Scan(from, w.unread, func(e exact.Entry) { w.sort(e, s.window) }); err != nil {
			return nil, err
		}
		slices.Reverse(w.strays[known:])
		*pages -= w.unread - from
		w.unread = from
	}
	if w.unread > 0 || w.failed() {
		return nil, nil
	}
	return w, nil
}

func (w *sweep) failed() bool { return len(w.strays) > w.room }

func (w *sweep) sort(e exact.Entry, window window) {
	switch {
	case w.lowest >= window.after(e.Time):
		w.gone.add(&e)
	case !alwaysLate(&e, w.wall):
		e.ID = slices.Clone(e.ID)
		w.strays = append(w.strays, e)
	}
}

// alwaysLate reports whether an id lies so far in the future that its copies count as late, and so need not find it.
func alwaysLate(e *exact.Entry, wall int64) bool {
	return wall != 0 && !e.Tombstone && e.Time > wall+MaxAhead.Milliseconds()
}

// strayEntries reads [past.Strays]. The ids point into it.
func strayEntries(encoded []byte) (entries []exact.Entry, err error) {
	var coder exact.Coder
	for len(encoded) > 0 {
		var e exact.Entry
		encoded, err = coder.Next(encoded, &e)
		if err != nil || len(e.ID) > MaxIDLen {
			return nil, exact.ErrMalformed
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// keepStrays returns the entries that are still needed, and adds the others to what is gone.
func (s *Store) keepStrays(entries []exact.Entry, lowest int64, gone *remains) (encoded []byte) {
	expired := func(e *exact.Entry) bool { return lowest >= s.window.after(e.Time) }
	for i := range entries {
		if expired(&entries[i]) {
			gone.add(&entries[i])
		}
	}
	var coder exact.Coder
	for i := range entries {
		e := &entries[i]
		// A tombstone must not outlast a later one, which may have been its own key's.
		last, found := gone.tombstones[e.Partition]
		if outlasts := e.Tombstone && found && e.Offset <= last; !outlasts && !expired(e) {
			encoded = coder.Append(encoded, e)
		}
	}
	return encoded
}

// indexStrays makes the strays a generation in memory, which is searched as the oldest.
func (s *Store) indexStrays() error {
	entries, err := strayEntries(s.past.Strays)
	s.strays = nil
	if len(entries) == 0 {
		return err
	}
	s.strays, err = s.newGeneration(heading{Capacity: int64(len(entries))})
	if err != nil {
		return err
	}
	for i := range entries {
		s.strays.add(s.filterHash(&entries[i]), s.indexKey(&entries[i]), &entries[i])
	}
	return nil
}

// searched returns all that a look-up must search, oldest first. It is valid until the next call.
func (s *Store) searched() []*generation {
	if s.strays == nil {
		return s.generations
	}
	s.batch.searched = append(append(s.batch.searched[:0], s.strays), s.generations...)
	return s.batch.searched
}
