package engine

import (
	"testing"
)

func TestASourcesClock(t *testing.T) {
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
