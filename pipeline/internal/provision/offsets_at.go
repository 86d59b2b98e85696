package provision

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// lookBack is how many offsets before the answer of Kafka's index are read, to check it.
const lookBack = 100

// OffsetsAt returns each partition's first offset with a [decode.EventTime] of millis or later, or else its end.
// Records with no time that lie just before that offset may be as late, so it includes them.
func OffsetsAt(ctx context.Context, client *wire.Client, topic wire.Topic, millis int64) (map[int32]int64, error) {
	indexes := wire.Indexes(topic.Partitions)
	// The ends come first, so that a record which arrives between the questions is not passed over.
	ends, err := client.Offsets(ctx, topic.Name, indexes, wire.Stable)
	if err != nil {
		return nil, err
	}
	s := &timeSearch{client: client, topic: topic.Name, millis: millis, offsets: maps.Clone(ends)}
	if err := s.askIndex(ctx, indexes); err != nil {
		return nil, err
	}
	starts, err := client.Offsets(ctx, topic.Name, indexes, wire.Start)
	if err != nil {
		return nil, err
	}
	near, until := map[int32]int64{}, map[int32]int64{}
	for index, offset := range s.offsets {
		until[index] = min(offset, ends[index])
		near[index] = max(until[index]-lookBack, starts[index])
	}
	doubted, err := s.read(ctx, near, until)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(starts, func(index int32, _ int64) bool { return !doubted[index] })
	_, err = s.read(ctx, starts, until)
	return s.offsets, err
}

// timeSearch looks for a time in each partition of a topic.
type timeSearch struct {
	client  *wire.Client
	topic   string
	millis  int64
	offsets map[int32]int64
}

// askIndex asks for the time in each unit in turn. Kafka compares timestamps as plain numbers, so a record in a finer
// unit answers a question in a coarser one, however old it is.
func (s *timeSearch) askIndex(ctx context.Context, indexes []int32) error {
	for _, timestamp := range decode.Timestamps(s.millis) {
		if len(indexes) == 0 {
			break
		}
		firsts, err := s.client.FirstFrom(ctx, s.topic, indexes, timestamp)
		if err != nil {
			return err
		}
		indexes = nil
		for index, first := range firsts {
			if max(decode.EventTime(first.Timestamp), 0) >= s.millis {
				s.offsets[index] = first.Offset
			} else {
				indexes = append(indexes, index)
			}
		}
	}
	return nil
}

// read lowers the offsets by what some records show. It returns the partitions in which earlier records may lower
// them further, as happens where units are mixed or timestamps are missing.
func (s *timeSearch) read(ctx context.Context, from, until map[int32]int64) (doubted map[int32]bool, err error) {
	var mu sync.Mutex
	doubted = map[int32]bool{}
	untimedFrom, timed := map[int32]int64{}, map[int32]bool{}
	visit := func(index int32, r *batch.Record) error {
		switch time := decode.EventTime(r.Time); {
		case r.Offset >= until[index]:
			return wire.ErrEnough
		case time == batch.NoTime:
			if _, begun := untimedFrom[index]; !begun {
				untimedFrom[index] = r.Offset
			}
		case time >= s.millis:
			s.offsets[index], doubted[index] = r.Offset, true
			return wire.ErrEnough
		default:
			timed[index] = true
			delete(untimedFrom, index)
		}
		return nil
	}
	err = s.client.Read(ctx, wire.Reading{Topic: s.topic, From: from, Until: until, Deleted: wire.IgnoreDeleted, Handle: func(chunk wire.Chunk) error {
		mu.Lock()
		defer mu.Unlock()
		// What cannot be read shows nothing, and may be just what the operator wants to start after.
		chunk.Batches = slices.DeleteFunc(slices.Clone(chunk.Batches), func(b batch.Batch) bool { return b.Check() != nil })
		return chunk.Each(func(r *batch.Record) error { return visit(chunk.Partition, r) })
	}})
	for index, offset := range untimedFrom {
		s.offsets[index], doubted[index] = offset, doubted[index] || !timed[index]
	}
	return doubted, err
}
