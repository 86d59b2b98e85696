package group

import (
	"math"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// Clocks finds how far the stream has come. A partition holds it back only while it has input that was there
// one tick ago, so neither an idle partition nor a busy one that keeps up does. slowest is -1 if none does.
// A partition that had no such input may have unread input from since, so it has only reached the highest clock of then.
func Clocks(positions map[int32]spec.Position, earlierEnds map[int32]int64, earlierHighest int64) (clocks dedup.Clocks, slowest int32) {
	clocks.Lowest, clocks.Highest, slowest = math.MaxInt64, Highest(positions), -1
	limit := int64(math.MaxInt64)
	for index, end := range earlierEnds {
		at := positions[index] // an unknown clock is zero, which expires nothing
		if at.Next >= end {
			limit = earlierHighest
		} else if at.Clock < clocks.Lowest || (at.Clock == clocks.Lowest && index < slowest) {
			clocks.Lowest, slowest = at.Clock, index
		}
	}
	clocks.Lowest = min(clocks.Lowest, clocks.Highest, limit)
	return clocks, slowest
}

// Highest returns the time that the foremost partition has reached.
func Highest(positions map[int32]spec.Position) (highest int64) {
	for _, at := range positions {
		highest = max(highest, at.Clock)
	}
	return highest
}
