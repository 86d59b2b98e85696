package decode

import (
	"math"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
)

// EventTime returns the time in milliseconds that a record's timestamp stands for, or [batch.NoTime].
//
// From September 2001 to November 2286 a time has 10 digits in seconds, 13 in milliseconds, 16 in microseconds and 19 in
// nanoseconds, so its size gives its unit. Any other positive timestamp is taken for milliseconds, as Kafka means it.
func EventTime(timestamp int64) int64 {
	switch {
	case timestamp >= 1e10 && timestamp < 1e15:
		return timestamp
	case timestamp <= 0:
		return batch.NoTime
	case timestamp >= 1e9 && timestamp < 1e10:
		return timestamp * 1e3
	case timestamp >= 1e15 && timestamp < 1e16:
		return timestamp / 1e3
	case timestamp >= 1e18:
		return timestamp / 1e6
	}
	return timestamp
}

// Timing sums up the timestamps of a stretch.
type Timing struct {
	// Times has one for each batch, as a vote on the source's clock.
	Times []int64
	// Oldest and Latest bound the timestamps. Latest does not count how far a stray one lies in the future.
	Oldest, Latest int64
}

func (t *Timing) emptied() Timing { return Timing{Times: t.Times[:0], Oldest: math.MaxInt64} }

// observe takes the records of one batch.
func (t *Timing) observe(records []Record) {
	for i := range records {
		t.Oldest, t.Latest = min(t.Oldest, records[i].Time), max(t.Latest, records[i].Time)
	}
	if len(records) > 0 && batchTime(records) != batch.NoTime {
		t.Times = append(t.Times, batchTime(records))
	}
}

func (st *Stretch) endTiming(wall int64) {
	st.Latest = min(st.Latest, wall+dedup.MaxAhead.Milliseconds())
	st.Oldest = min(st.Oldest, st.Latest)
}

// batchTime stands for a batch: the median of its first, middle and last record's, so that one stray does not count.
func batchTime(records []Record) int64 {
	a, b, c := records[0].Time, records[len(records)/2].Time, records[len(records)-1].Time
	return max(min(a, b), min(max(a, b), c))
}
