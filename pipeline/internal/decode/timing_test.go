package decode

import (
	"math"
	"testing"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
)

func TestATimestampIsReadByItsSize(t *testing.T) {
	for timestamp, want := range map[int64]int64{
		1_798_000_000:             1_798_000_000_000,
		1_798_000_000_123:         1_798_000_000_123,
		1_798_000_000_123_456:     1_798_000_000_123,
		1_798_000_000_123_456_789: 1_798_000_000_123,
		1e9:                       1e12,
		1e10 - 1:                  1e13 - 1e3,
		1e15:                      1e12,
		1e16 - 1:                  1e13 - 1,
		1e18:                      1e12,
		math.MaxInt64:             math.MaxInt64 / 1_000_000,

		1: 1, 1e9 - 1: 1e9 - 1, 1e10: 1e10, 1e15 - 1: 1e15 - 1, 1e16: 1e16, 1e18 - 1: 1e18 - 1,

		0: batch.NoTime, -1: batch.NoTime, -2: batch.NoTime, math.MinInt64: batch.NoTime,
	} {
		if got := EventTime(timestamp); got != want {
			t.Errorf("EventTime(%d) = %d, want %d", timestamp, got, want)
		}
	}
}

func TestOneStrayDoesNotSetAStretchsTime(t *testing.T) {
	for stray := range 3 {
		timing := Timing{Times: []int64{10, 11, 12}, Wall: 1 << 60}
		timing.Times[stray] = 1 << 50
		if got := timing.Reached(); got > 12 {
			t.Errorf("with a stray at %d the stretch's time is %d", stray, got)
		}
	}
}

// The broker forgets a producer by its raw timestamps, to which seconds are in January 1970.
func TestOldestIsAsTheBrokerReadsIt(t *testing.T) {
	timing := new(Timing).emptied()
	timing.observe([]Record{{Time: 1_798_000_000_000}, {Time: 1_798_000_001}})
	if timing.Oldest != 1_798_000_001 || timing.Times[1] != 1_798_000_001_000 {
		t.Errorf("got %+v", timing)
	}
}
