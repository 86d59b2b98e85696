package engine

import (
	"cmp"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// timeline follows the times of one attempt at a source.
type timeline struct {
	window int64 // milliseconds
	// windowed is false if the window is forever, so that times decide nothing.
	windowed bool
	source   int32
	at       spec.Position

	ages ages
	// behind is at.Behind to the millisecond.
	behind int64
	// peak is the highest time of the records since at.Latest was last reviewed, and unreviewed their number.
	peak       int64
	unreviewed int
}

func newTimeline(window time.Duration, source int32, from spec.Position) *timeline {
	if from.Evidence == (spec.Evidence{}) { // version 1 took seconds for milliseconds
		from.Clock, from.Latest = max(decode.EventTime(from.Clock), 0), max(decode.EventTime(from.Latest), 0)
	}
	return &timeline{window: window.Milliseconds(), windowed: window != dedup.Forever, source: source, at: from, behind: from.Behind}
}

// advance returns the position after a stretch, and gives its events that have no time the source's.
func (t *timeline) advance(st *decode.Stretch, step *step, stream dedup.Clocks) spec.Position {
	if len(st.Times) > 0 {
		t.follow(st, step, stream)
	}
	if st.Counts.Tombstones > 0 && t.at.Stray > t.at.Latest {
		step.warnOften("a record was dated far ahead of its partition; once a later tombstone there has expired, a copy of it may pass",
			partition(t.source), slog.Time("dated", time.UnixMilli(t.at.Stray).UTC()))
	}
	return spec.Position{Next: st.To, Clock: t.at.Clock, Latest: t.at.Latest, Evidence: t.at.Evidence}
}

func (t *timeline) follow(st *decode.Stretch, step *step, stream dedup.Clocks) {
	ahead, highest := st.Wall+dedup.MaxAhead.Milliseconds(), slices.Max(st.Times)
	if st.Oldest > 0 && highest <= ahead {
		t.measure(st.Times, st.Wall)
	} else {
		// A time that is missing, or cannot be yet, says nothing of how far the source has come.
		unusable := func(time int64) bool { return time == batch.NoTime || time > ahead }
		t.measure(slices.DeleteFunc(slices.Clone(st.Times), unusable), st.Wall)
		present := t.present(st.Wall, stream)
		for i, time := range st.Times {
			if unusable(time) {
				st.Times[i] = present
			}
		}
		t.dateUntimed(st, step, present)
		highest = slices.Max(st.Times)
	}
	vote(&t.at, st.Times, st.Wall)
	t.moveLatest(highest, len(st.Records))
}

// measure notes how far the source is behind the wall clock.
func (t *timeline) measure(times []int64, wall int64) {
	if len(times) > 0 {
		t.ages.observe(times, wall)
		t.setBehind(t.ages.median())
	}
}

// setBehind changes the position only by much, since each change takes room in the log.
func (t *timeline) setBehind(age int64) {
	const mostSlack = 60_000
	t.behind = cmp.Or(age, 1) // zero means unknown
	if slack := min(t.window/16, mostSlack); t.at.Behind == 0 || max(age-t.at.Behind, t.at.Behind-age) > slack {
		t.at.Behind = t.behind
	}
}

// present is the source's time when its records have none. It goes on from where they stopped, at the pace of the wall
// clock. A jump to the wall clock itself would forget the whole window of a source that is days behind.
func (t *timeline) present(wall int64, stream dedup.Clocks) int64 {
	if t.behind == 0 {
		t.setBehind(wall - cmp.Or(t.at.Clock, stream.Highest, wall))
	}
	if passed := max(t.at.Clock, stream.Lowest, 1); wall-t.behind < passed {
		t.setBehind(wall - passed)
	}
	return wall - t.behind
}

// dateUntimed counts the records that have no time. An event among them takes the median of the last three times before
// it, as a stretch may span many windows, or else the present.
func (t *timeline) dateUntimed(st *decode.Stretch, step *step, present int64) {
	var before []int64
	next, first := make([]int, len(st.Events)), int64(-1)
	for i := range st.Records {
		r := &st.Records[i]
		if r.Lane != decode.NoLane {
			next[r.Lane]++
		}
		if r.Time > 0 {
			before = append(before, st.Times[i])
			continue
		}
		st.Counts.Untimed++
		if first < 0 {
			first = r.Offset
		}
		if r.Lane != decode.NoLane {
			st.Events[r.Lane][next[r.Lane]-1].Time = lastMedian(before, present)
		}
	}
	if first >= 0 && t.windowed {
		step.warnOften("records have no timestamp, so their partition's time goes on with the wall clock, and the window counts "+
			"from when they are read; have the producer set timestamps, or give the input message.timestamp.type=LogAppendTime",
			partition(t.source), slog.Int64("offset", spec.InKafka(first)))
	}
}

func lastMedian(times []int64, otherwise int64) int64 {
	if len(times) < 3 {
		return otherwise
	}
	last := [3]int64(times[len(times)-3:])
	slices.Sort(last[:])
	return last[1]
}

// moveLatest gives up a time that a quorum of records has stayed over a window short of.
// Otherwise all later tombstones would bear a stray's time, and be remembered as long as that.
func (t *timeline) moveLatest(highest int64, records int) {
	t.at.Latest, t.peak = max(t.at.Latest, highest), max(t.peak, highest)
	t.unreviewed += records
	if t.unreviewed < quorum {
		return
	}
	if t.windowed && t.at.Latest-t.peak > t.window {
		t.at.Stray, t.at.Latest = max(t.at.Stray, t.at.Latest), t.peak
	}
	t.peak, t.unreviewed = 0, 0
}

// countLate counts those of one lane's events that are kept although their originals may be forgotten.
func (t *timeline) countLate(st *decode.Stretch, events []dedup.Event, lateBefore int64) {
	lateBefore = cmp.Or(lateBefore, math.MinInt64)
	lateAfter := int64(math.MaxInt64)
	if t.windowed {
		lateAfter = st.Wall + dedup.MaxAhead.Milliseconds()
	}
	for i := range events {
		e := &events[i]
		late := e.Time < lateBefore || e.Time > lateAfter || (e.Since != 0 && t.mayRepeatStray(e.Time))
		if late && st.At(e.Origin.Offset).Fate == spec.Keep {
			st.Counts.Late++
		}
	}
}

// mayRepeatStray reports whether an event may be the copy of one that outlasts the tombstones after it.
// All that lies before a forgotten tombstone is disregarded.
func (t *timeline) mayRepeatStray(time int64) bool {
	stray := t.at.Stray
	return stray != 0 && (time == stray || (time-stray < t.window && time-t.at.Clock > t.window))
}
