package group

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/pool"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// LogBatch packs one record of a lane's log as a batch of its own, in a pooled buffer. It is not signed yet.
func LogBatch(value []byte) batch.Batch {
	return batch.OfValues([][]byte{value}, time.Now().UnixMilli(), spec.InternalBatchLimit)[0]
}

// Log returns a lane's log, whose calls wait for Kafka until ctx ends.
func (g Group) Log(ctx context.Context, index int32) lane.Log {
	return partitionLog{ctx: ctx, client: g.Client, partition: g.logPartition(index)}
}

type partitionLog struct {
	ctx       context.Context
	client    *wire.Client
	partition wire.Partition
}

func (l partitionLog) Append(value []byte) (offset int64, err error) {
	b := LogBatch(value)
	offset, err = l.client.Append(l.ctx, l.partition, b)
	if err == nil { // otherwise a request may still refer to it
		pool.Put(b)
	}
	return offset, err
}

// Read takes deleted offsets for a loss of the lane: an owner never trims what it has yet to read.
func (l partitionLog) Read(span spec.Span) (records []lane.Record, err error) {
	index := l.partition.Index
	err = l.client.Read(l.ctx, wire.Reading{
		Topic: l.partition.Topic, From: map[int32]int64{index: span.From}, Until: map[int32]int64{index: span.To},
		Deleted: func(_ int32, gone spec.Span) error {
			return fmt.Errorf("%w: %v now begins at offset %d", lane.ErrLost, l.partition, gone.To)
		},
		Handle: func(chunk wire.Chunk) error {
			return chunk.Each(func(record *batch.Record) error {
				if record.Offset < span.To {
					records = append(records, lane.Record{Offset: record.Offset, Value: bytes.Clone(record.Value)})
				}
				return nil
			})
		},
	})
	return records, err
}
