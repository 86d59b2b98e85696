package wire

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
)

// Times returns the timestamps of each partition's first few committed records from an offset on, up to its first
// open transaction. A partition that has none is left out.
func (c *Client) Times(ctx context.Context, topic string, from map[int32]int64, few int) (map[int32][]int64, error) {
	until, err := c.Offsets(ctx, topic, slices.Collect(maps.Keys(from)), Stable)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	times := map[int32][]int64{}
	return times, c.Read(ctx, Reading{Topic: topic, From: from, Until: until, Deleted: IgnoreDeleted, Handle: func(chunk Chunk) error {
		mu.Lock()
		defer mu.Unlock()
		return chunk.Each(func(record *batch.Record) error {
			times[chunk.Partition] = append(times[chunk.Partition], record.Time)
			if len(times[chunk.Partition]) == few {
				return ErrEnough
			}
			return nil
		})
	}})
}
