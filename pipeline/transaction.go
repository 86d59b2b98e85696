package pipeline

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// batchBytes is the most that an output batch holds before compression.
// A request carries one batch per partition, so small input batches are merged up to it.
const batchBytes = 1<<20 - 4<<10

// transaction gathers the output of one commit.
type transaction struct {
	closed  chan struct{}
	writers sync.WaitGroup
	size    atomic.Int64 // of its records before compression
	behind  atomic.Bool  // some partition had more input waiting

	mu      sync.Mutex
	outputs map[int32]*output
	counts  Counts
	spoilt  error // a stretch was left half decided, so it must not commit
}

// output is one partition's part. It belongs to that partition's worker until the transaction's writers are done.
type output struct {
	builder batch.Builder
	open    wire.Span // the input offsets in builder
	batches []batch.Batch
	sources []wire.Span // of each batch
}

func newTransaction() *transaction {
	return &transaction{closed: make(chan struct{}), outputs: map[int32]*output{}}
}

// add appends a stretch's kept records.
func (t *transaction) add(w *worker, st *stretch) {
	t.mu.Lock()
	t.counts.add(&st.counts)
	out := t.outputs[w.partition]
	if out == nil {
		out = new(output)
		t.outputs[w.partition] = out
	}
	t.mu.Unlock()

	limit, added := min(w.outputLimit, batchBytes), 0
	if s := w.suspect; s != nil && s.Partition == w.partition && s.From < st.To && st.From <= s.To {
		limit = 0 // a batch each, to find the one that the output refuses
	}
	for i := range st.records {
		r := &st.records[i]
		if r.dropped {
			continue
		}
		if !out.builder.Fits(r.body, limit) {
			out.finish(w.outputLimit)
		}
		if out.builder.Size() == 0 {
			out.open.From = r.offset
			out.builder.Reserve(min(len(st.data)-added, limit))
		}
		out.builder.Add(r.time, r.body, r.codec)
		out.open.To, added = r.offset+1, added+len(r.body)
	}
	t.size.Add(int64(added))
	if st.behind {
		t.behind.Store(true)
	}
}

func (o *output) finish(limit int) {
	if o.builder.Size() > 0 {
		o.batches, o.sources = append(o.batches, o.builder.Finish(limit)), append(o.sources, o.open)
	}
}

// finish waits for the writers, and adds the output's batches to writes.
func (t *transaction) finish(s *session, writes wire.Writes) error {
	t.writers.Wait()
	var compressing errgroup.Group
	compressing.SetLimit(runtime.GOMAXPROCS(0))
	for _, out := range t.outputs {
		compressing.Go(func() error {
			out.finish(s.outputLimit)
			return nil
		})
	}
	err := compressing.Wait()
	for index, out := range t.outputs {
		if len(out.batches) > 0 {
			writes[wire.Partition{Topic: s.config.Output, Index: index}] = out.batches
		}
	}
	return errors.Join(err, t.spoilt)
}

// explain turns the output's refusal of a batch into the input record that caused it. That may take another attempt.
func (t *transaction) explain(s *session, err error) error {
	var rejected *wire.RejectedError
	if !errors.As(err, &rejected) || rejected.Partition.Topic != s.config.Output {
		return err
	}
	index := rejected.Partition.Index
	source := skipOf(index, t.outputs[index].sources[rejected.Batch])
	if source.From < source.To {
		s.suspect = &source
		return doubtError{fmt.Errorf("the output refuses a record among offsets %v; looking for it: %w", source, rejected)}
	}
	return fmt.Errorf("the output refuses the record at offset %d of %v: %w\nchange the output's max.message.bytes, timestamp limits "+
		"or cleanup.policy so that it takes the record; or, to go on without it, pass --skip %v", source.From, s.inputPartition(index), rejected, source)
}

// transact writes and commits one transaction, and returns where its batches went.
func (s *session) transact(ctx context.Context, writes wire.Writes, offsets map[wire.Partition]wire.Committed) (wire.Written, error) {
	written, err := s.producer.Write(ctx, writes)
	if errors.As(err, new(*wire.RejectedError)) {
		s.producer.Abort(ctx)
		return nil, err
	}
	if err == nil {
		// Only now, with every write acknowledged: a new owner's barrier then comes after them, or this commit is refused.
		for p, spans := range written {
			if p.Topic == s.config.logTopic() {
				offsets[p] = wire.Committed{Offset: spans[len(spans)-1].To + 1} // past the marker, so that tools show no lag
			}
		}
		err = s.producer.Commit(ctx, s.seat, offsets)
	}
	if err != nil {
		return nil, doubtError{err}
	}
	return written, nil
}
