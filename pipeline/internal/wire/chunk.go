package wire

import (
	"sync/atomic"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/pool"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// Span is a range of offsets, without its end.
type Span = spec.Span

// Chunk is all the committed data in one partition's offsets [From, To).
type Chunk struct {
	Partition int32
	Span
	// Batches may be empty, and the first may begin before From.
	Batches []batch.Batch
	// Stable is how far the partition could be read when the chunk was.
	Stable int64
	// Epoch is the leader epoch of all the batches in the span, markers and aborted ones included, if
	// [Reading.Diverged] is set. It is NoEpoch if they have none, or if the chunk only passes deleted offsets.
	Epoch int32
	// Fetched is when the chunk arrived.
	Fetched time.Time

	frame *frame
}

// Release says that the batches are no longer used.
func (c Chunk) Release() { c.frame.release() }

// Each visits the chunk's records, and releases it. A record is valid only during its visit.
func (c Chunk) Each(visit func(*batch.Record) error) error {
	defer c.Release()
	for _, b := range c.Batches {
		if err := b.Each(c.From, visit); err != nil {
			return err
		}
	}
	return nil
}

// frame is a response that chunks share.
type frame struct {
	bytes  []byte
	users  atomic.Int32
	budget *pool.Budget
}

func newFrame(bytes []byte, budget *pool.Budget) *frame {
	f := &frame{bytes: bytes, budget: budget}
	budget.Take(cap(bytes))
	return f.share()
}

func (f *frame) share() *frame {
	f.users.Add(1)
	return f
}

func (f *frame) release() {
	if f.users.Add(-1) == 0 {
		f.budget.Give(cap(f.bytes))
		pool.Put(f.bytes)
	}
}
