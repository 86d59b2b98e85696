package decode

import (
	"math"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
)

// EventTime returns the time in milliseconds that a record's timestamp stands for, or [batch.NoTime].
func EventTime(timestamp int64) int64 { return timestamp }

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
