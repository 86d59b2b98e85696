package audit

import (
	"math"
	"time"

	"github.com/kdedup/kdedup/dedup"
)

// window is a length of time in milliseconds. An audit does its own arithmetic, so that it does not share a run's mistakes.
type window int64

const endless window = math.MaxInt64

func windowOf(d time.Duration) window {
	if d == dedup.Forever {
		return endless
	}
	return window(d.Milliseconds())
}

func distance(a, b int64) int64 { return int64(min(uint64(max(a, b)-min(a, b)), math.MaxInt64-1)) }

// spans reports whether two times are less than a window apart.
func (w window) spans(a, b int64) bool { return distance(a, b) < int64(w) }

// hasPassed reports whether a clock is a whole window beyond a time.
func (w window) hasPassed(clock, time int64) bool { return clock > time && !w.spans(clock, time) }

// slot numbers the stretch of one window that holds a time. Times that the window spans are at most one slot apart.
func (w window) slot(time int64) int64 {
	if w == endless {
		return 0
	}
	sign := time >> 63 // flipping a negative number's bits around the division rounds it down
	return (time^sign)/int64(w) ^ sign
}
