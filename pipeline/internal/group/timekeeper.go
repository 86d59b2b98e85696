package group

import (
	"slices"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// longestSilence is how long a partition that has no new input keeps its say in the stream's time.
const longestSilence = time.Hour

// Timekeeper follows the stream's time from one tick to the next. The zero value is ready.
type Timekeeper struct {
	// Ends are the input's. The caller asks for them after each Read, and sets them.
	Ends map[int32]int64

	agreed int64 // at the last Read
	moved  map[int32]move
}

// move is when a partition was first seen at its position.
type move struct{ next, wall int64 }

// Read is [Clocks], but never beyond the time that the partitions agree on. They are known once there are Ends.
func (k *Timekeeper) Read(positions map[int32]spec.Position, wall int64) (clocks dedup.Clocks, slowest int32, known bool) {
	clocks, slowest = Clocks(positions, k.Ends, k.agreed)
	k.agreed = min(clocks.Highest, k.majority(positions, wall))
	clocks = dedup.Clocks{Lowest: min(clocks.Lowest, k.agreed), Highest: k.agreed, Wall: wall}
	return clocks, slowest, k.Ends != nil
}

// majority returns the time that more than half of the partitions have reached, so that one cannot speak for the others.
// It goes by their last records, since a slow partition's clock trails far behind those, and lets an idle one's time go
// on with the wall clock.
func (k *Timekeeper) majority(positions map[int32]spec.Position, wall int64) int64 {
	if k.moved == nil {
		k.moved = map[int32]move{}
	}
	var reached []int64
	for index, at := range positions {
		if last, seen := k.moved[index]; !seen || last.next != at.Next {
			k.moved[index] = move{at.Next, wall}
		}
		switch {
		case at.Clock == 0, wall-k.moved[index].wall > longestSilence.Milliseconds():
		case at.Behind == 0:
			reached = append(reached, at.Clock)
		default:
			reached = append(reached, max(at.Clock, wall-at.Behind))
		}
	}
	if len(reached) == 0 {
		return k.agreed
	}
	slices.Sort(reached)
	return reached[(len(reached)-1)/2]
}
