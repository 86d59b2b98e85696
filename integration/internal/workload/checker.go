package workload

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// checker observes every record of the output and the side topics, and then judges those that it did not see.
type checker struct {
	stream *stream
	rules  Rules
	report Report

	handled []int64 // by partition; nil is everything

	seen [routes]bitset
	// nextKept chains each original to its kept copies. Zero ends a chain:
	// record 0 is never a copy.
	nextKept   []uint32
	tombstones map[int][]int         // the committed ones, by the original whose key they delete
	previous   [routes]map[int32]int // the last sequence number read, by input partition
	want       kgo.Record
}

func newChecker(s *stream, rules Rules) *checker {
	c := &checker{stream: s, rules: rules, nextKept: make([]uint32, s.sent), tombstones: map[int][]int{}}
	for to := range routes {
		c.seen[to], c.previous[to] = newBitset(s.sent), map[int32]int{}
	}
	for seq := range s.sent {
		if s.shape(seq) == tombstone && !s.aborted(seq) {
			original := s.original(seq)
			c.tombstones[original] = append(c.tombstones[original], seq)
		}
	}
	return c
}

// observe takes the next record of one partition of a topic.
func (c *checker) observe(to route, r *kgo.Record) {
	fault := func(kind *Faults, what string) {
		kind.add(func() string { return fmt.Sprintf("%v %d:%d %s", to, r.Partition, r.Offset, what) })
	}
	if r.Attrs.IsControl() {
		fault(&c.report.Transactional, "is a transaction's marker")
		return
	}
	if r.Attrs.IsTransactional() && !c.rules.ReadCommitted {
		fault(&c.report.Transactional, "was written in a transaction")
	}
	*[routes]*int{&c.report.Output, &c.report.Duplicates, &c.report.DeadLetters}[to]++

	seq, ok := Sequence(r)
	switch {
	case !ok:
		fault(&c.report.Foreign, "has no sequence number")
	case seq >= c.stream.sent:
		fault(&c.report.Foreign, fmt.Sprintf("is record %d, which was never sent", seq))
	case c.stream.aborted(seq):
		fault(&c.report.Foreign, fmt.Sprintf("is %s, which was aborted", c.stream.describe(seq)))
	case c.arrived(seq):
		fault(&c.report.Repeated, fmt.Sprintf("is %s once more", c.stream.describe(seq)))
	default:
		c.observeFirst(to, r, seq, fault)
	}
}

// observeFirst takes a committed record of the input that has not arrived before.
func (c *checker) observeFirst(to route, r *kgo.Record, seq int, fault func(*Faults, string)) {
	c.stream.fill(&c.want, seq)
	shape, describe := c.stream.shape(seq), c.stream.describe
	if !c.rules.allows(shape, to) {
		fault(&c.report.Misrouted, fmt.Sprintf("is %s, which does not belong there", describe(seq)))
	} else if parts := c.differences(to, r, shape); parts != nil {
		fault(&c.report.Altered, fmt.Sprintf("differs from %s in %s", describe(seq), strings.Join(parts, ", ")))
	}
	if previous := c.previous[to][c.want.Partition]; seq < previous {
		fault(&c.report.Reordered, fmt.Sprintf("is record %d, after record %d", seq, previous))
	}
	c.previous[to][c.want.Partition] = seq

	if to == toOutput && c.rules.isCompared(shape) {
		original := c.stream.original(seq)
		for rival := range c.keptRivals(seq, original, anyTombstone) {
			fault(&c.report.Repeated, fmt.Sprintf("is %s, but %s was kept too", describe(seq), describe(rival)))
			break
		}
		if seq != original {
			c.nextKept[seq], c.nextKept[original] = c.nextKept[original], uint32(seq)
		}
	}
	c.seen[to].add(seq)
}

func (c *checker) differences(to route, r *kgo.Record, s shape) []string {
	switch to {
	case toDuplicates:
		return c.rules.Duplicates.differences(r, &c.want, s)
	case toDeadLetters:
		return c.rules.DeadLetters.differences(r, &c.want, s)
	default:
		return differences(r, &c.want)
	}
}

func (c *checker) arrived(seq int) bool {
	return c.seen[toOutput].has(seq) || c.seen[toDuplicates].has(seq) || c.seen[toDeadLetters].has(seq)
}

// finish judges the records that the output does not hold.
func (c *checker) finish() Report {
	events, left, superseded := newBitset(c.stream.sent), slices.Clone(c.handled), c.superseded()
	for seq := range c.stream.sent {
		if c.stream.aborted(seq) {
			continue
		}
		original := c.stream.original(seq)
		if left != nil {
			partition := c.stream.partition(seq, original)
			left[partition]--
			if left[partition] < 0 {
				if c.arrived(seq) {
					c.report.Foreign.add(func() string { return c.stream.describe(seq) + " is past what was handled" })
				}
				continue
			}
		}
		c.report.Input++
		if !events.has(original) {
			events.add(original)
			c.report.Events++
		}
		if c.seen[toOutput].has(seq) || c.seen[toDeadLetters].has(seq) {
			continue
		}
		kind, why := c.judgeAbsence(seq, original)
		switch {
		case kind == nil:
		case superseded.has(seq) && !c.arrived(seq):
			c.report.Compacted++
		default:
			kind.add(func() string { return c.stream.describe(seq) + why })
		}
	}
	return c.report
}

// superseded returns the records that compaction may have taken before they were delivered.
func (c *checker) superseded() bitset {
	superseded := newBitset(c.stream.sent)
	if !c.rules.Compacted {
		return superseded
	}
	later := map[int32]bitset{} // by partition, the originals whose key comes again
	for seq := c.stream.sent - 1; seq >= 0; seq-- {
		if c.stream.aborted(seq) {
			continue
		}
		original := c.stream.original(seq)
		partition := c.stream.partition(seq, original)
		if later[partition] == nil {
			later[partition] = newBitset(c.stream.sent)
		}
		if later[partition].has(original) {
			superseded.add(seq)
		}
		later[partition].add(original)
	}
	return superseded
}

// judgeAbsence returns the fault of a record that was neither kept nor a dead letter, or nil if it was rightly dropped.
func (c *checker) judgeAbsence(seq, original int) (kind *Faults, why string) {
	if !c.rules.isCompared(c.stream.shape(seq)) {
		return &c.report.Lost, ", which cannot be a duplicate"
	}
	partition := c.stream.partition(seq, original)
	kind = &c.report.Lost
	// A tombstone that was not delivered may have been compacted away unread, so it does not forbid the drop.
	for rival := range c.keptRivals(seq, original, c.seen[toOutput].has) {
		if rival > seq && c.stream.partition(rival, original) == partition {
			kind = &c.report.Displaced
			continue
		}
		if c.rules.Duplicates.Name != "" && !c.arrived(seq) {
			return &c.report.Lost, ", a duplicate that is not in " + c.rules.Duplicates.Name
		}
		return nil, ""
	}
	return kind, ""
}

func anyTombstone(int) bool { return true }

// keptRivals yields the kept records that seq would be a duplicate of, given which tombstones count.
func (c *checker) keptRivals(seq, original int, counts func(tombstone int) bool) iter.Seq[int] {
	return func(yield func(int) bool) {
		for other := original; ; {
			kept := c.seen[toOutput].has(other) && c.rules.isCompared(c.stream.shape(other))
			if kept && c.collide(seq, other, original) && !c.resetBetween(seq, other, original, counts) && !yield(other) {
				return
			}
			other = int(c.nextKept[other])
			if other == 0 {
				return
			}
		}
	}
}

// collide reports whether two records of one event are in scope and in the window.
func (c *checker) collide(a, b, original int) bool {
	if c.rules.Scope == PartitionScope && c.stream.partition(a, original) != c.stream.partition(b, original) {
		return false
	}
	apart := time.Duration(c.stream.millis(a)-c.stream.millis(b)) * time.Millisecond
	return c.rules.Window == 0 || apart.Abs() < c.rules.Window
}

// resetBetween reports whether a tombstone that counts lies between two records of one event, in the partition of both.
func (c *checker) resetBetween(a, b, original int, counts func(tombstone int) bool) bool {
	return slices.ContainsFunc(c.tombstones[original], func(at int) bool {
		partition := c.stream.partition(at, original)
		together := c.stream.partition(a, original) == partition && c.stream.partition(b, original) == partition
		return together && min(a, b) < at && at < max(a, b) && counts(at)
	})
}
