package main

import (
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// pools lets kgo reuse the memory of fetched batches.
type pools struct {
	bytes   slicePool[byte]
	records slicePool[kgo.Record]
}

func (p *pools) GetDecompressBytes(compressed []byte, _ kgo.CompressionCodecType) []byte {
	const usualRatio = 3
	return p.bytes.get(usualRatio * len(compressed))
}

func (p *pools) PutDecompressBytes(b []byte) { p.bytes.put(b) }

func (p *pools) GetRecords(n int) []kgo.Record { return p.records.get(n) }

func (p *pools) PutRecords(records []kgo.Record) { p.records.put(records) }

type slicePool[T any] struct{ pool sync.Pool }

func (p *slicePool[T]) get(capacity int) []T {
	if s, ok := p.pool.Get().(*[]T); ok {
		return slices.Grow((*s)[:0], capacity)
	}
	return make([]T, 0, capacity)
}

func (p *slicePool[T]) put(s []T) { p.pool.Put(&s) }
