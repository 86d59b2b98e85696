package audit

import (
	"cmp"
	"slices"

	"github.com/kdedup/kdedup/pipeline"
	"github.com/kdedup/kdedup/pipeline/internal/spill"
)

// OverusedIDs counts the ids that so many different events have had that they count as none, and lists those that
// have cost the most events.
type OverusedIDs struct {
	Count  int64        `json:"count"`
	Listed []OverusedID `json:"listed"`
}

// OverusedID is one of [OverusedIDs].
type OverusedID struct {
	// Parts is as in [RepeatedID].
	Parts   []string `json:"id"`
	Records int64    `json:"records"`
	First   Position `json:"first"`
	// Lost counts the events that are missing from the output or, in a scan, the records that a run would drop
	// before it knows better.
	Lost int64 `json:"lost"`
	// KnownToGroup says that the group treats the id as none already, so that a repair need not be told of it.
	KnownToGroup bool `json:"known_to_group,omitempty"`
}

// overusedList gathers [OverusedIDs].
type overusedList struct {
	count int64
	worst shortlist[OverusedID]
}

// newOverusedList names a few ids however short the other lists are, since nothing can be mended without their names.
func newOverusedList(listed int) overusedList {
	const fewest = 10
	order := func(a, b OverusedID) int { return cmp.Or(cmp.Compare(b.Lost, a.Lost), a.First.compare(b.First)) }
	return overusedList{worst: shortlist[OverusedID]{limit: max(listed, fewest), order: order}}
}

func (l *overusedList) add(id OverusedID) {
	l.count++
	l.worst.offer(id)
}

func (l *overusedList) report() OverusedIDs { return OverusedIDs{l.count, l.worst.list()} }

// note counts one more record of the id.
func (id *OverusedID) note(at Position) {
	if id.Records == 0 || at.compare(id.First) < 0 {
		id.First = at
	}
	id.Records++
}

// turn is a record's place in the order in which a run would have met an id's records, whatever their partitions.
type turn struct {
	arrival int64
	at      Position
}

func turnOf(e *entry) turn { return turn{max(e.rank, e.time), e.Position} }

func (t turn) isAfter(other turn) bool {
	return cmp.Or(cmp.Compare(t.arrival, other.arrival), t.at.compare(other.at)) > 0
}

// A drop does not count if it has one of the last so many different values.
const variants = 8

// hasFewValues spares an id that is only sent very often the sorting of its drops.
func hasFewValues(h *history) bool {
	var values []uint64
	h.each(func(e *entry) {
		if len(values) <= variants && !slices.Contains(values, e.value) {
			values = append(values, e.value)
		}
	})
	return len(values) <= variants
}

// findOveruse returns the drop with which a run would find an id overused. It goes by the input alone.
func (j *job) findOveruse(h *history) (last turn, overused bool) {
	if j.MaxCopies == pipeline.Unlimited || h.count <= int64(j.MaxCopies) || (j.MaxCopies > variants && hasFewValues(h)) {
		return last, false
	}
	drops := j.space.NewSorter()
	defer drops.Close()
	j.sortDrops(h, drops)

	var values []uint64
	var times []int64 // of the drops that have counted within a window
	for sorted := spill.Merge(drops); sorted.Peek() != nil; {
		fields := spill.Fields(sorted.Next())
		arrival := fields.Number()
		drop := sightingIn(fields)
		if slices.Contains(values, drop.value) {
			continue
		}
		values = append(values[max(len(values)-variants+1, 0):], drop.value)
		for len(times) > 0 && !j.window.spans(times[0], drop.time) {
			times = times[1:]
		}
		times = append(times, drop.time)
		if len(times) == int(j.MaxCopies) {
			return turn{arrival, drop.Position}, true
		}
	}
	return last, false
}

// sortDrops puts the records of an id that a run with no limit would drop in the order of their turns.
func (j *job) sortDrops(h *history, drops *spill.Sorter) {
	kept := copies{window: j.window}
	var tuple []byte
	h.each(func(e *entry) {
		if e.first {
			kept.reset()
		}
		if kept.originalOf(&e.sighting) == nil {
			kept.add(&e.sighting)
		} else if e.fate&asGuest == 0 {
			tuple = e.appendTo(spill.AppendNumbers(tuple[:0], turnOf(e).arrival))
			drops.Add(tuple)
		}
	})
}
