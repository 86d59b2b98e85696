package engine

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

const (
	hour      = 3_600_000
	today     = 1_798_000_000_000
	daysAgo   = today - 72*hour
	year2100  = 4_102_444_800_000
	theWindow = time.Hour
)

// rising returns times that are a step apart.
func rising(from, step int64, count int) (times []int64) {
	for i := range int64(count) {
		times = append(times, from+i*step)
	}
	return times
}

func all(time int64, count int) []int64 { return rising(time, 0, count) }

// reading feeds a source's timelines, each of which lasts for one stretch unless it is kept.
type reading struct {
	step   step
	at     spec.Position
	kept   *timeline
	stream dedup.Clocks
}

func (r *reading) read(wall int64, times ...int64) *decode.Stretch {
	st := &decode.Stretch{Events: make([][]dedup.Event, 1)}
	for i, time := range times {
		offset := r.at.Next + int64(i)
		st.Records = append(st.Records, decode.Record{Offset: offset, Time: time})
		st.Events[0] = append(st.Events[0], dedup.Event{Time: time, Origin: dedup.Origin{Offset: offset}})
	}
	st.To, st.Timing = r.at.Next+int64(len(times)), decode.Timing{Times: slices.Clone(times), Oldest: slices.Min(times), Wall: wall}
	line := r.kept
	if line == nil {
		line = newTimeline(theWindow, 0, r.at)
	}
	r.at = line.advance(st, &r.step, r.stream)
	return st
}

func TestASourcesClock(t *testing.T) {
	steady := rising(daysAgo, 1, 1000)
	sprinkled := func(stray int64, every int) []int64 {
		times := rising(daysAgo, 1000, 5000)
		for i := 0; i < len(times); i += every {
			times[i] = stray
		}
		return times
	}
	for name, c := range map[string]struct {
		times    []int64
		from, to int64
	}{
		"is unknown without a quorum":          {steady[:quorum-1], 0, 0},
		"trails by at most two":                {steady, daysAgo + 1000 - 2*quorum, daysAgo + 1000},
		"is not moved by strays dated now":     {slices.Concat(steady, all(today, quorum-1)), daysAgo, daysAgo + 1000},
		"nor by old ones":                      {slices.Concat(steady, all(5, quorum-1)), daysAgo, daysAgo + 1000},
		"nor by any number from the future":    {slices.Concat(steady, all(year2100, 2000)), daysAgo, daysAgo + 1000},
		"nor by any number with no time":       {slices.Concat(steady, all(batch.NoTime, 2000)), daysAgo, daysAgo + 1000},
		"nor by strays that come first":        {slices.Concat(all(today, quorum-1), steady), daysAgo, daysAgo + 1000},
		"goes on among many that are ahead":    {sprinkled(today, 4), daysAgo + 3_500_000, daysAgo + 5_000_000},
		"and among many that are behind":       {sprinkled(5, 4), daysAgo + 3_500_000, daysAgo + 5_000_000},
		"follows a jump that lasts":            {slices.Concat(steady, all(today-hour, 2*quorum)), today - hour, today - hour},
		"comes back after a flood":             {slices.Concat(all(today, 1000), steady), daysAgo, daysAgo + 1000},
		"never passes the wall clock":          {all(today+hour, 1000), today, today},
		"is the wall clock if it has no other": {all(batch.NoTime, 1000), today - 1, today},
	} {
		for _, size := range []int{1, 7, len(c.times)} { // each in a run of its own, as for a slow topic
			var r reading
			for some := range slices.Chunk(c.times, size) {
				r.read(today, some...)
			}
			if r.at.Clock < c.from || r.at.Clock > c.to {
				t.Errorf("%s, in stretches of %d: got %d, want %d to %d", name, size, r.at.Clock, c.from, c.to)
			}
		}
	}
}

func TestTheClockKeepsUpWithADisorderlySource(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var r reading
	for now := int64(daysAgo); now < daysAgo+10*hour; now += 1000 {
		r.read(today, now-random.Int64N(hour))
		if r.at.Clock > now || (now > daysAgo+hour && r.at.Clock < now-2*hour) {
			t.Fatalf("at %d the clock is %d", now, r.at.Clock)
		}
	}
}

func TestRecordsWithNoTimeGoOnWithTheWallClock(t *testing.T) {
	var r reading
	wantTime := func(wall, want int64) {
		t.Helper()
		if st := r.read(wall, batch.NoTime); st.Events[0][0].Time != want || st.Counts.Untimed != 1 {
			t.Errorf("an event got the time %d, want %d; the counts are %+v", st.Events[0][0].Time, want, st.Counts)
		}
	}
	r.read(today, all(daysAgo, 300)...)
	wantTime(today, daysAgo)
	wantTime(today+2*hour, daysAgo+2*hour)
	r.stream.Lowest = today // the other partitions have caught up
	wantTime(today+3*hour, today)
	wantTime(today+4*hour, today+hour)
	if notice, ok := r.step.requests[0].(Notice); !ok || !notice.Recurs {
		t.Errorf("the first request is %+v, want a warning", r.step.requests[0])
	}

	times := slices.Concat(rising(daysAgo, hour, 5), []int64{batch.NoTime}, rising(daysAgo+5*hour, hour, 50))
	if got := r.read(today, times...).Events[0][5].Time; got != daysAgo+3*hour {
		t.Errorf("an event in a backlog got the time %d, want a neighbour's", got)
	}
}

func TestAStrayDoesNotDateAllLaterTombstones(t *testing.T) {
	r := reading{kept: newTimeline(theWindow, 0, spec.Position{})}
	r.read(today, slices.Concat(all(daysAgo, 300), []int64{today})...)
	if r.at.Latest != today {
		t.Errorf("Latest is %d before anything has shown a stray", r.at.Latest)
	}
	r.read(today, all(daysAgo+1, 300)...)
	if r.at.Latest != daysAgo+1 {
		t.Errorf("Latest is %d, want the stray given up", r.at.Latest)
	}
	st := r.read(today, today, today-1, daysAgo+2)
	for i := range st.Events[0] {
		st.Events[0][i].Since = 400
	}
	r.kept.countLate(st, st.Events[0], 0)
	if st.Counts.Late != 2 {
		t.Errorf("%d are late, want the two that may repeat the stray", st.Counts.Late)
	}
}

func TestLateIsByTheBrokersClock(t *testing.T) {
	r := reading{kept: newTimeline(theWindow, 0, spec.Position{})}
	st := r.read(today, today, today+hour, today+hour+1)
	r.kept.countLate(st, st.Events[0], 0)
	if st.Counts.Late != 1 {
		t.Errorf("%d are late, want 1", st.Counts.Late)
	}
}

func TestAClockInSecondsIsResumedInMilliseconds(t *testing.T) {
	r := reading{at: spec.Position{Clock: daysAgo / 1000, Latest: daysAgo / 1000}}
	r.read(today, daysAgo-1)
	if r.at.Clock != daysAgo || r.at.Latest != daysAgo {
		t.Errorf("got %v", r.at)
	}
}
