package audit

import "slices"

// clock follows how far a partition has come, in two ways. Zero stands for a time that is unknown.
type clock struct {
	// recent follows the records closely: it is the highest median of three neighbours.
	// Strays can move it, but it comes back once the partition has gone on without them.
	recent int64
	// proven takes a weight of evidence: a quorum of records has reached it, and so has most of some block.
	// A run's clock needs both, so it is never further on.
	proven int64

	last        [2]int64
	highest     []int64 // in order, and up to a quorum
	block       []int64
	blockMedian int64 // the highest so far
	// blockIsNew says that the block has a time among the highest that no earlier record had, as a replay would not.
	blockIsNew bool
}

const (
	// quorum is the lead by which records must outvote the others to move a run's clock.
	quorum = 251
	// With such a lead, the blocks at the two ends of the vote cannot hold all of it.
	blockRecords = quorum / 2
)

// tick takes the next record's time, and the latest time that a run may have taken it for.
func (c *clock) tick(time, vote int64) {
	a, b := c.last[0], c.last[1]
	c.last = [2]int64{b, time}
	c.recent = max(c.recent, min(a, b), min(max(a, b), time))
	c.rank(vote)
	c.block = append(c.block, vote)
	if len(c.block) == blockRecords {
		c.endBlock()
	}
	if len(c.highest) == quorum {
		c.proven = min(c.highest[0], c.blockMedian)
	}
}

func (c *clock) rank(vote int64) {
	at := len(c.highest)
	switch {
	case at == quorum && vote <= c.highest[0]:
		return
	case at == 0 || vote > c.highest[at-1]:
		c.blockIsNew = true
	case vote < c.highest[at-1]:
		var seen bool
		at, seen = slices.BinarySearch(c.highest, vote)
		c.blockIsNew = c.blockIsNew || !seen
	}
	c.highest = slices.Insert(c.highest, at, vote)
	c.highest = c.highest[max(len(c.highest)-quorum, 0):]
}

func (c *clock) endBlock() {
	slices.Sort(c.block)
	c.blockMedian = max(c.blockMedian, c.block[blockRecords/2])
	if c.blockIsNew {
		c.recent = min(c.recent, c.block[blockRecords-1])
	}
	c.block, c.blockIsNew = c.block[:0], false
}
