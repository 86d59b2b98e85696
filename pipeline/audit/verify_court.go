package audit

import (
	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline"
	"github.com/kdedup/kdedup/pipeline/internal/spill"
)

// court judges the sightings of each id by the contract. It hears the inherited ones first, then each partition's in order.
type court struct {
	*verification
	found *findings
	// horizon is the latest time of a record that may be gone from both topics, or zero if none is.
	horizon int64

	kept, inherited, lettered, expired, pending, lost copies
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
	}
	return c
}

func (c *court) sets() [6]*copies {
	return [...]*copies{&c.kept, &c.inherited, &c.lettered, &c.expired, &c.pending, &c.lost}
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
	return c.kept.originalOf(s) != nil || c.inherited.near(s) != nil || c.lettered.originalOf(s) != nil
}

func (c *court) judgeKept(s *sighting) {
	original := c.kept.originalOf(s)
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
	case c.pending.originalOf(s) != nil, c.expired.near(s) != nil, c.isNearHorizon(s), s.fate&guessed != 0 && len(c.kept.order) > 0:
		if !isGuest {
			c.found.undecided(s)
		}
		return
	case c.lost.originalOf(s) != nil: // an event is lost once, however many copies it had
		return
	default:
		c.lost.add(s)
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
	return horizon > 0 && (!c.window.hasPassed(s.time, horizon) || s.time > c.now+dedup.MaxAhead.Milliseconds())
}
