package engine

import "slices"

// clock is how far a source has come: the median time of its last nine batches, so that strays cannot move it.
type clock struct {
	times [9]int64
	seen  int
}

// resumeClock begins at a committed reading, or unknown if that is zero.
func resumeClock(reading int64) (c clock) {
	for reading > 0 && c.seen < len(c.times) {
		c.observe(reading)
	}
	return c
}

// observe takes the time of one batch.
func (c *clock) observe(time int64) {
	c.times[c.seen%len(c.times)] = time
	c.seen++
}

// read returns zero until there have been nine batches.
func (c *clock) read(wall int64) int64 {
	if c.seen < len(c.times) {
		return 0
	}
	sorted := c.times
	slices.Sort(sorted[:])
	return max(min(sorted[len(sorted)/2], wall), 0)
}
