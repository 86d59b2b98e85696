package audit

import "slices"

// clock follows how far a partition has come, in two ways. Zero stands for a time that is unknown.
type clock struct {
	// recent follows the records closely: it is the highest median of three neighbours.
	// Strays can move it, but it comes back once the partition has gone on without them.
	recent int64
	// proven takes a weight of evidence: it is the highest median of a block of records.
	proven int64

	last  [2]int64
	block []int64
}

// blockRecords is less than half the lead that moves a run's clock, so a run's is never beyond the proven one.
const blockRecords = 125

// tick takes the next record's time, and the latest time that a run may have taken it for.
func (c *clock) tick(time, vote int64) {
	a, b := c.last[0], c.last[1]
	c.last = [2]int64{b, time}
	c.recent = max(c.recent, min(a, b), min(max(a, b), time))
	c.block = append(c.block, vote)
	if len(c.block) < blockRecords {
		return
	}
	slices.Sort(c.block)
	if median := c.block[blockRecords/2]; median > c.proven { // otherwise these may be old records that are sent again
		c.proven, c.recent = median, min(c.recent, c.block[blockRecords-1])
	}
	c.block = c.block[:0]
}
