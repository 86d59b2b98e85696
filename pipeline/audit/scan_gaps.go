package audit

import (
	"slices"
	"time"

	"github.com/kdedup/kdedup/dedup"
)

// Gaps describes the time between copies, whatever the window. A gap is measured from an id's first copy,
// because a dropped copy does not extend the window.
type Gaps struct {
	// Copies counts the records that a run with an endless window would drop.
	Copies int64 `json:"copies"`
	// Histogram runs from the first bar that has copies to the last.
	Histogram []Bar `json:"histogram"`
	// Window99 and WindowAll are windows that catch 99 % of the copies and all of them, or empty if there are none.
	Window99  string `json:"window_99"`
	WindowAll string `json:"window_all"`
}

// Bar counts the copies that a window catches and the bar before it does not.
type Bar struct {
	Below  string `json:"below"`
	Copies int64  `json:"copies"`
}

const day = 24 * time.Hour

// rungs are the windows that people choose.
var rungs = [...]time.Duration{
	10 * time.Millisecond, 100 * time.Millisecond, time.Second, 3 * time.Second, 10 * time.Second, 30 * time.Second,
	time.Minute, 3 * time.Minute, 10 * time.Minute, 30 * time.Minute, time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour,
	day, 2 * day, 4 * day, 7 * day, 14 * day, 30 * day, 90 * day, 365 * day, dedup.Forever,
}

type gapCounter struct {
	counts  [len(rungs)]int64
	longest [len(rungs)]int64
}

func (g *gapCounter) add(gap int64) {
	rung := slices.IndexFunc(rungs[:], func(d time.Duration) bool { return gap < int64(windowOf(d)) })
	g.counts[rung]++
	g.longest[rung] = max(g.longest[rung], gap)
}

func (g *gapCounter) report() Gaps {
	gaps := Gaps{Histogram: []Bar{}}
	for _, count := range g.counts {
		gaps.Copies += count
	}
	var caught int64
	for rung, count := range g.counts {
		if caught == gaps.Copies || caught+count == 0 {
			continue
		}
		caught += count
		gaps.Histogram = append(gaps.Histogram, Bar{dedup.FormatWindow(rungs[rung]), count})
		gaps.WindowAll = dedup.FormatWindow(g.windowFor(rung))
		if gaps.Window99 == "" && caught*100 >= gaps.Copies*99 {
			gaps.Window99 = gaps.WindowAll
		}
	}
	return gaps
}

// windowFor returns a round window just beyond a rung's longest gap.
func (g *gapCounter) windowFor(rung int) time.Duration {
	if rungs[rung] == dedup.Forever {
		return dedup.Forever
	}
	longest, unit := time.Duration(g.longest[rung])*time.Millisecond, time.Millisecond
	for _, larger := range []time.Duration{time.Second, time.Minute, time.Hour, day} {
		if longest >= 3*larger {
			unit = larger
		}
	}
	return longest.Truncate(unit) + unit
}
