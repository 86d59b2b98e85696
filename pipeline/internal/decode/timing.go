package decode

import (
	"math"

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

// Timestamps returns the lowest timestamp in each unit whose [EventTime] is millis or later, from seconds to nanoseconds.
func Timestamps(millis int64) []int64 {
	if millis >= 1e13 {
		return []int64{millis}
	}
	plain := max(millis, 1e12)
	timestamps := []int64{min((plain+999)/1e3, millis), millis, plain * 1e3}
	if plain > math.MaxInt64/1_000_000 {
		return timestamps
	}
	return append(timestamps, plain*1e6)
}

// Timing sums up the timestamps of a stretch.
type Timing struct {
	// Times has the [EventTime] of each record, in order.
	Times []int64
	// Oldest is no higher than any timestamp as the broker reads it, which is always as milliseconds.
	Oldest int64
	// Wall is when the stretch was read, by the brokers' clock.
	Wall int64
}

func (t *Timing) emptied() Timing { return Timing{Times: t.Times[:0], Oldest: math.MaxInt64} }

// observe takes the records of one batch.
func (t *Timing) observe(records []Record) {
	times, oldest := t.Times, t.Oldest
	for i := range records {
		time := EventTime(records[i].Time)
		times, oldest = append(times, time), min(oldest, records[i].Time, time)
	}
	t.Times, t.Oldest = times, oldest
}

func (st *Stretch) endTiming(wall int64) {
	st.Wall, st.Oldest = wall, min(st.Oldest, wall)
}

// Reached stands for the stretch's time: the median of its first, middle and last record's. It may be [batch.NoTime].
func (t *Timing) Reached() int64 {
	if len(t.Times) == 0 {
		return batch.NoTime
	}
	a, b, c := t.Times[0], t.Times[len(t.Times)/2], t.Times[len(t.Times)-1]
	return min(max(min(a, b), min(max(a, b), c)), t.Wall)
}
