package audit

import (
	"cmp"

	"github.com/kdedup/kdedup/pipeline"
	"github.com/kdedup/kdedup/pipeline/internal/spill"
)

// court judges the sightings of each id by the contract. It hears the inherited ones first, then each partition's in order.
type court struct {
	*verification
	found *findings
	// horizon is the latest time of a record that may be gone from both topics, or zero if none is.
	horizon int64

	// overused is set while the id that is being judged is. Its groups are then those of one value.
	overused *OverusedID
	// anyKept and untimedKept are about that id's records in the output. They are false unless anyUntimed is true.
	anyUntimed, anyKept, untimedKept bool

	kept, appended, inherited, lettered, expired, pending, lost copies
	// open holds the absent records that no original has been heard for yet.
	open    *spill.Tape
	anyOpen bool
	tuple   []byte
}

func newCourt(v *verification, found *findings) *court {
	c := &court{verification: v, found: found, open: v.file.NewTape()}
	for _, set := range c.sets() {
		set.window = v.window
	}
	for _, p := range v.pairs {
		c.horizon = max(c.horizon, p.horizon())
		c.anyUntimed = c.anyUntimed || p.in.untimed > 0
	}
	return c
}

func (c *court) sets() [7]*copies {
	return [...]*copies{&c.kept, &c.appended, &c.inherited, &c.lettered, &c.expired, &c.pending, &c.lost}
}

// horizon is the court's, for one partition.
func (p *pair) horizon() int64 {
	if !p.in.isCut() || !p.out.isCut() {
		return 0
	}
	if latest := max(p.in.cutAt, p.out.cutAt); latest > 0 {
		return latest
	}
	// Nothing is left of it. Retention goes by age, so it ended about where the others begin.
	latest := int64(1)
	for _, other := range p.inputs {
		latest = max(latest, other.firstClock)
	}
	return latest
}

// judge judges the sightings of one id. An overused id names no event, so only its records with one value are copies.
func (c *court) judge(h *history) {
	known := c.group.overused[string(h.id)]
	if !known {
		if _, overused := c.findOveruse(h); !overused {
			c.noteKept(h)
			h.each(c.hear)
			return
		}
	}
	c.overused = &OverusedID{KnownToGroup: known}
	h.eachByValue(c.space, func(e *entry) {
		if e.fate&asGuest == 0 && e.fate&fateMask != inherited {
			c.overused.note(e.Position)
		}
		c.hear(e)
	})
	if c.overused.Records > 0 {
		c.found.overused.add(*c.overused)
	}
	c.overused = nil
}

func (c *court) noteKept(h *history) {
	if !c.anyUntimed {
		return
	}
	c.anyKept, c.untimedKept = false, false
	h.each(func(e *entry) {
		if e.output != none {
			c.anyKept, c.untimedKept = true, c.untimedKept || e.fate&guessed != 0
		}
	})
}

// mayBeMistimed reports whether a run may have taken a missing record for a duplicate, as it or a kept copy has no
// timestamp. The time that the run gave it went by the wall clock, and is not known.
func (c *court) mayBeMistimed(s *sighting) bool {
	untimed := s.fate&guessed != 0
	switch {
	case c.window == endless:
		return false
	case c.lacksID(s):
		return untimed && len(c.kept.order) > 0
	}
	return c.untimedKept || (untimed && c.anyKept)
}

// lacksID reports whether a run forwards a record unchecked, at least from some point on.
func (c *court) lacksID(s *sighting) bool { return c.overused != nil || s.fate&byContent != 0 }

func (c *court) hear(e *entry) {
	s, isGuest := &e.sighting, e.fate&asGuest != 0
	if e.first && e.last && (isGuest || e.fate == delivered) {
		return
	}
	switch e.fate & fateMask {
	case inherited:
		c.inherited.add(s)
	case lettered:
		c.lettered.add(s)
	case expired:
		c.expired.add(s)
	case pending:
		c.pending.add(s)
		fallthrough
	case missing:
		if !c.hasOriginal(s) {
			c.tuple, c.anyOpen = s.appendTo(c.tuple[:0]), true
			c.open.Append(c.tuple)
		}
	case appendedByRepair:
		c.appended.add(s)
		if e.fate&ambiguous != 0 {
			break
		}
		fallthrough
	default:
		if !isGuest {
			c.judgeKept(s)
		}
		c.kept.add(s)
	}
	if e.last {
		c.close()
	}
}

func (c *court) hasOriginal(s *sighting) bool {
	repaired := c.group.repaired[s.Partition]
	switch {
	case c.kept.originalOf(s) != nil, c.inherited.near(s) != nil, c.lettered.originalOf(s) != nil, c.appended.originalOf(s) != nil:
		return true
	case c.lacksID(s):
		return c.kept.near(s) != nil || c.lettered.near(s) != nil || c.appended.near(s) != nil
	case s.reset < repaired && c.appended.near(s) != nil: // which arrived after the tombstone
		return true
	}
	// A repair takes all that the output holds for delivered, wherever it lies.
	return s.Offset < repaired && c.kept.laterCopyOf(s) != nil
}

func (c *court) judgeKept(s *sighting) {
	if c.lacksID(s) {
		c.found.settle(s)
		return
	}
	original := cmp.Or(c.kept.originalOf(s), c.appendedTwinOf(s))
	if original == nil {
		// The input may no longer have the tombstone that lay between them, and a compacted output may not either.
		p := c.pairs[s.Partition]
		if original = c.inherited.near(s); original != nil && original.Partition == s.Partition &&
			(s.reset > 0 || (p.isCut() && (p.out.tombstones > 0 || c.output.compacted))) {
			original = nil
		}
	}
	if original == nil {
		c.found.settle(s)
		return
	}
	finding := findingOf(s)
	finding.Of = &Position{original.Partition, original.output}
	if s.fate&fateMask == delivered && c.couldBeLate(s, original) {
		c.found.add(late, finding)
	} else {
		c.found.add(repeated, finding)
	}
}

// appendedTwinOf returns an appended record that s is identical to, and follows with no tombstone between them, or nil.
// It is an original even if it is ambiguous.
func (c *court) appendedTwinOf(s *sighting) *sighting {
	twin := c.appended.originalOf(s)
	if twin == nil || twin.Partition != s.Partition || twin.time != s.time || twin.value != s.value {
		return nil
	}
	return twin
}

// close judges the open records, now that every partition is heard, and makes ready for the next group.
func (c *court) close() {
	if c.anyOpen {
		cursor := c.open.Read()
		for tuple := cursor.Next(); tuple != nil; tuple = cursor.Next() {
			if s := sightingIn(tuple); !c.hasOriginal(&s) {
				c.judgeAbsent(&s)
			}
		}
		c.open.Reset()
		c.anyOpen = false
	}
	for _, set := range c.sets() {
		set.reset()
	}
}

func (c *court) judgeAbsent(s *sighting) {
	isGuest := s.fate&asGuest != 0
	switch {
	case s.fate&fateMask == pending && c.expired.near(s) == nil:
	case c.pending.originalOf(s) != nil, c.expired.near(s) != nil, c.isNearHorizon(s), c.mayBeMistimed(s):
		if !isGuest {
			c.found.undecided(s)
		}
		return
	case c.lost.originalOf(s) != nil: // an event is lost once, however many copies it had
		return
	default:
		c.lost.add(s)
		if c.overused != nil && !isGuest {
			c.found.loseTo(c.overused, s)
		}
	}
	if !isGuest {
		c.found.settle(s)
	}
}

// isNearHorizon reports whether a record's original may be gone from both topics.
func (c *court) isNearHorizon(s *sighting) bool {
	horizon := c.horizon
	if c.Scope == pipeline.ScopePartition {
		horizon = c.pairs[s.Partition].horizon()
	}
	return horizon > 0 && (!c.window.hasPassed(s.time, horizon) || c.isAhead(s.time))
}
