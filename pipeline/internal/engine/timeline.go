package engine

import (
	"cmp"
	"math"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// timeline follows the times of one attempt at a source.
type timeline struct {
	window time.Duration
	source int32
	clock  clock
	latest int64
}

func newTimeline(window time.Duration, source int32, from spec.Position) *timeline {
	return &timeline{window: window, source: source, clock: resumeClock(from.Clock), latest: from.Latest}
}

// advance returns the position after a stretch, and gives its events that have no time the source's.
func (t *timeline) advance(st *decode.Stretch, step *step, _ dedup.Clocks) spec.Position {
	for _, time := range st.Times {
		t.clock.observe(time)
	}
	t.latest = max(t.latest, st.Latest)
	end := spec.Position{Next: st.To, Clock: t.clock.read(step.now.UnixMilli()), Latest: t.latest}
	if st.Oldest > batch.NoTime {
		return end
	}
	for _, events := range st.Events {
		for i := range events {
			if events[i].Time == batch.NoTime {
				events[i].Time = cmp.Or(end.Clock, end.Latest)
			}
		}
	}
	return end
}

// countLate counts those of one lane's events that are kept although their originals may be forgotten.
func (t *timeline) countLate(st *decode.Stretch, events []dedup.Event, lateBefore int64, now time.Time) {
	lateBefore = cmp.Or(lateBefore, math.MinInt64)
	lateAfter := int64(math.MaxInt64)
	if t.window != dedup.Forever {
		lateAfter = now.Add(dedup.MaxAhead).UnixMilli()
	}
	for i := range events {
		if e := &events[i]; (e.Time < lateBefore || e.Time > lateAfter) && st.At(e.Origin.Offset).Fate == spec.Keep {
			st.Counts.Late++
		}
	}
}
