package pipeline

import (
	"testing"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
)

func TestAPartitionsClock(t *testing.T) {
	const wall, stray = 1000, 1 << 50
	for name, c := range map[string]struct {
		resumed int64
		batches []int64
		want    int64
	}{
		"is unknown before nine batches": {0, []int64{1, 2, 3, 4, 5, 6, 7, 8}, 0},
		"is the median of the last nine": {0, []int64{900, 900, 1, 2, 3, 4, 5, 6, 7, 8, 9}, 5},
		"is not moved by four strays":    {0, []int64{1, stray, 2, stray, 3, stray, 4, stray, 5}, 5},
		"never passes the wall clock":    {0, []int64{stray, stray, stray, stray, stray, stray, stray, stray, stray}, wall},
		"goes on from its last reading":  {40, []int64{stray, stray}, 40},
	} {
		clock := resumeClock(c.resumed)
		for _, time := range c.batches {
			clock.observe(time)
		}
		if got := clock.read(wall); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestOneStrayDoesNotSetABatchsTime(t *testing.T) {
	for stray := range 3 {
		records := []record{{time: 10}, {time: 11}, {time: 12}}
		records[stray].time = 1 << 50
		if got := batchTime(records); got > 12 {
			t.Errorf("with a stray at %d the batch's time is %d", stray, got)
		}
	}
}

func TestTheStreamsClocks(t *testing.T) {
	type positions = map[int32]lane.Position
	ends := map[int32]int64{0: 100, 1: 100, 2: 0}
	for name, c := range map[string]struct {
		at      positions
		want    dedup.Clocks
		slowest int32
	}{
		"the slowest with unread input holds expiry back": {positions{0: {Next: 50, Clock: 700}, 1: {Next: 99, Clock: 300}}, dedup.Clocks{Lowest: 300, Highest: 700}, 1},
		"one that has no more does not":                   {positions{0: {Next: 50, Clock: 700}, 1: {Next: 100, Clock: 300}}, dedup.Clocks{Lowest: 700, Highest: 700}, 0},
		"if none has, the furthest counts":                {positions{0: {Next: 100, Clock: 700}, 1: {Next: 120, Clock: 300}}, dedup.Clocks{Lowest: 700, Highest: 700}, -1},
		"an unknown clock expires nothing":                {positions{0: {Next: 100, Clock: 700}, 1: {Next: 3}}, dedup.Clocks{Highest: 700}, 1},
		"nor does an offset that was moved from outside":  {positions{0: {Next: 100, Clock: 700}}, dedup.Clocks{Highest: 700}, 1},
	} {
		if got, slowest := clocksOf(c.at, ends); got != c.want || slowest != c.slowest {
			t.Errorf("%s: got %+v and partition %d, want %+v and %d", name, got, slowest, c.want, c.slowest)
		}
	}
}
