package wire

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
)

// Dated is an offset with its record's timestamp.
type Dated struct{ Offset, Timestamp int64 }

// FirstFrom returns each partition's first record whose timestamp is no lower, even if that is aborted or a marker.
// A partition that has none is left out.
func (c *Client) FirstFrom(ctx context.Context, topic string, indexes []int32, timestamp int64) (map[int32]Dated, error) {
	firsts := map[int32]Dated{}
	point := max(timestamp, 0) // below zero are Kafka's named points
	err := c.eachOffset(ctx, partitionsOf(topic, indexes), point, func(p Partition, found Dated) { firsts[p.Index] = found })
	maps.DeleteFunc(firsts, func(_ int32, found Dated) bool { return found.Offset < 0 })
	return firsts, err
}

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
