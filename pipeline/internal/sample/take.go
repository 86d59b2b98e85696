package sample

import (
	"context"
	"sync"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// A sample has two reads, each of about this size.
const (
	// Records is how many it reads at the start, and again at the end.
	Records   = 5000
	readBytes = 16 << 20
)

// Take samples a topic at the given offsets, or from its first record if there are none, and at its end.
func Take(ctx context.Context, client *wire.Client, subject Subject, starts map[int32]int64) (*Sample, error) {
	indexes := wire.Indexes(subject.Topic.Partitions)
	firsts, err := client.Offsets(ctx, subject.Topic.Name, indexes, wire.Start)
	if err != nil {
		return nil, err
	}
	ends, err := client.Offsets(ctx, subject.Topic.Name, indexes, wire.Stable)
	if err != nil {
		return nil, err
	}
	s := newSample(ctx, subject)
	each := max(Records/int64(len(indexes)), 20)
	reached := map[int32]int64{}
	for _, index := range indexes {
		reached[index] = max(firsts[index], min(starts[index], ends[index]-each))
	}
	if err := s.read(ctx, client, reached, ends, each); err != nil {
		return nil, err
	}
	for _, index := range indexes {
		if tail := ends[index] - each; tail > reached[index] {
			s.drops.passOver(index, tail)
			reached[index] = tail
		}
	}
	if err := s.read(ctx, client, reached, ends, each); err != nil {
		return nil, err
	}
	return s, nil
}

// read samples up to each records of every partition, and moves reached past them.
func (s *Sample) read(ctx context.Context, client *wire.Client, reached, ends map[int32]int64, each int64) error {
	var mu sync.Mutex
	job, topic := s.subject.Job, s.subject.Topic.Name
	counts, size := map[int32]int64{}, 0
	handle := func(chunk wire.Chunk) error {
		mu.Lock()
		defer mu.Unlock()
		var skipped spec.Spans
		if topic == job.Input {
			skipped = job.Skipped(chunk.Partition)
		}
		err := chunk.Each(func(record *batch.Record) error {
			if counts[chunk.Partition] == each || size > readBytes {
				return wire.ErrEnough
			}
			counts[chunk.Partition]++
			reached[chunk.Partition] = record.Offset + 1
			if skipped.Has(record.Offset) {
				return nil
			}
			size += len(record.Body)
			return s.add(chunk.Partition, record)
		})
		if err != nil {
			return wire.ErrEnough // the run reports what cannot be read, unless it is skipped
		}
		return nil
	}
	return client.Read(ctx, wire.Reading{Topic: topic, From: reached, Until: ends, Deleted: wire.IgnoreDeleted, Handle: handle})
}
