package main

import (
	"math"
	"slices"
	"testing"
	"time"
)

// twoThreads is a drain by two threads that commit a second apart, out of
// phase. Each does 10 records/s for two seconds, and 100 from then on.
func twoThreads(phase float64, records int) []mark {
	start := time.Unix(0, 0)
	marks := []mark{{at: start, committed: offsets{0, 0}}}
	for commit := 0; marks[len(marks)-1].committed.records() < records; commit++ {
		thread := commit % 2
		at := float64(1+commit/2) + phase*float64(thread)
		committed := slices.Clone(marks[len(marks)-1].committed)
		committed[thread] = min(int64(records/2), int64(math.Round(10*min(at, 2)+100*max(at-2, 0))))
		marks = append(marks, mark{at: start.Add(time.Duration(at * float64(time.Second))), committed: committed, warm: at >= 3})
	}
	return marks
}

func TestWarmStretchIsFreeOfWarmUpAndCommitPhase(t *testing.T) {
	for _, phase := range []float64{0.1, 0.5, 0.9} {
		for records := 1200; records < 2000; records += 50 {
			marks := twoThreads(phase, records)
			first, last, ok := warmStretch(marks, records)
			from, to := marks[first], marks[last]
			rate := float64(to.committed.records()-from.committed.records()) / to.at.Sub(from.at).Seconds()
			if !ok || math.Abs(rate-200) > 0.01 {
				t.Errorf("phase %v, %d records: %v records/s between marks %d and %d, want 200", phase, records, rate, first, last)
			}
		}
	}
}

func TestWarmStretchBeginsAfterTheLastRebalance(t *testing.T) {
	marks := twoThreads(0.5, 4000)
	marks[20].warm = false
	if first, _, ok := warmStretch(marks, 4000); !ok || first != 21 {
		t.Errorf("the stretch begins at mark %d (%t), want 21", first, ok)
	}
}

func TestWarmStretchNeedsTwoCommits(t *testing.T) {
	var marks []mark
	for _, offset := range []int64{0, 10, 50, 100} {
		marks = append(marks, mark{committed: offsets{offset}, warm: offset > 10})
	}
	if first, last, ok := warmStretch(marks, 100); ok {
		t.Errorf("measured between marks %d and %d", first, last)
	}
}
