package spec

import "github.com/kdedup/kdedup/dedup"

// Counts tallies input records. The public type of the same name, which has the same fields, explains them.
type Counts struct {
	Read, Kept, Dropped, DeadLettered, Skipped   int64
	NoID, Late, Untimed, Tombstones, Repaired    int64
	Unsure, Unexpected, OverusedIDs, Truncations int64
	NoIDBy                                       [dedup.NoIDReasons]int64
}

// CountNoID counts a record with no id.
func (c *Counts) CountNoID(why dedup.NoID) {
	c.NoID++
	c.NoIDBy[why]++
}

// Add adds to each count.
func (c *Counts) Add(more *Counts) {
	c.Read += more.Read
	c.Kept += more.Kept
	c.Dropped += more.Dropped
	c.DeadLettered += more.DeadLettered
	c.Skipped += more.Skipped
	c.NoID += more.NoID
	c.Late += more.Late
	c.Untimed += more.Untimed
	c.Tombstones += more.Tombstones
	c.Repaired += more.Repaired
	c.Unsure += more.Unsure
	c.Unexpected += more.Unexpected
	c.OverusedIDs += more.OverusedIDs
	c.Truncations += more.Truncations
	for reason, count := range more.NoIDBy {
		c.NoIDBy[reason] += count
	}
}
