package admin

import (
	"context"
	"sync"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// Lag is the committed input that a group has not delivered yet.
type Lag struct {
	// Records leaves out transaction markers and aborted records, which takes reading the input.
	Records int64 `json:"lag_records"`
	// Estimated says that there was too much to read, so Records assumes that the rest is like the first part.
	Estimated bool `json:"lag_estimated"`
	// Seconds is the age of the first such record.
	Seconds float64 `json:"lag_seconds"`
}

// lagBytes is how much input, over all partitions, is read to count the lag.
const lagBytes = 256 << 20

func (g *Group) lags(ctx context.Context, input wire.Topic, positions map[int32]spec.Position) (map[int32]Lag, error) {
	client, indexes := g.group.Client, wire.Indexes(input.Partitions)
	from, err := client.Offsets(ctx, input.Name, indexes, wire.Start)
	if err != nil {
		return nil, err
	}
	ends, err := client.Offsets(ctx, input.Name, indexes, wire.Stable)
	if err != nil {
		return nil, err
	}
	for index, at := range positions {
		from[index] = max(from[index], at.Next)
	}
	var mu sync.Mutex
	lags, read := map[int32]Lag{}, map[int32]int{}
	return lags, client.Read(ctx, wire.Reading{Topic: input.Name, From: from, Until: ends, Deleted: wire.IgnoreDeleted, Handle: func(chunk wire.Chunk) error {
		defer chunk.Release()
		mu.Lock()
		defer mu.Unlock()
		index, lag := chunk.Partition, lags[chunk.Partition]
		defer func() { lags[index] = lag }()
		for _, b := range chunk.Batches {
			if err := lag.count(b, chunk.From); err != nil {
				return err
			}
			read[index] += len(b)
		}
		if read[index] < lagBytes/len(indexes) || chunk.To >= ends[index] {
			return nil
		}
		lag.Records, lag.Estimated = int64(float64(lag.Records)*float64(ends[index]-from[index])/float64(chunk.To-from[index])), true
		return wire.ErrEnough
	}})
}

// count adds a batch's records from an offset on. It unpacks only those at the front, and trusts the others' headers.
func (lag *Lag) count(b batch.Batch, from int64) error {
	if lag.Records > 0 {
		err := b.Describe(b.Check())
		if err == nil {
			lag.Records += int64(b.Count())
		}
		return err
	}
	return b.Each(from, func(r *batch.Record) error {
		lag.Records++
		if dated := decode.EventTime(r.Time); lag.Records == 1 && dated != batch.NoTime {
			lag.Seconds = max(float64(time.Now().UnixMilli()-dated)/1000, 0)
		}
		return nil
	})
}
