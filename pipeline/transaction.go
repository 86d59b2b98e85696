package pipeline

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// transaction gathers the output of one commit.
type transaction struct {
	closed  chan struct{}
	writers sync.WaitGroup
	cores   chan struct{} // the session's
	size    atomic.Int64  // of its records before compression
	limit   int64
	behind  atomic.Bool // some partition had more input waiting

	mu      sync.Mutex
	outputs map[int32]*outputs // by input partition
	counts  Counts
	spoilt  error // a stretch was left half decided, so it must not commit

	sources map[wire.Partition][]Skip // the input in each batch that is written
}

func newTransaction(s *session) *transaction {
	return &transaction{
		limit: s.transactionBytes.Load(), cores: s.cores, closed: make(chan struct{}), outputs: map[int32]*outputs{}, sources: map[wire.Partition][]Skip{},
	}
}

func (t *transaction) hasRoom() bool { return t.size.Load() < t.limit }

// add appends a decided stretch's records to their destinations.
func (t *transaction) add(w *worker, st *stretch) {
	t.mu.Lock()
	t.counts.add(&st.counts)
	out := t.outputs[w.partition]
	if out == nil {
		out = new(outputs)
		t.outputs[w.partition] = out
	}
	t.mu.Unlock()
	t.size.Add(int64(out.add(t, w, st)))
	if st.behind {
		t.behind.Store(true)
	}
}

// finish waits for the writers, and adds their batches to writes.
func (t *transaction) finish(l *limits, writes wire.Writes) error {
	t.writers.Wait()
	for _, out := range t.outputs {
		for to := range out {
			out[to].finish(t, l.batches[to])
		}
	}
	t.writers.Wait()
	for index, out := range t.outputs {
		for to := range out {
			for _, b := range out[to].batches {
				p := wire.Partition{Topic: l.topics[to].Name, Index: index}
				if destination(to) != toOutput {
					p.Index %= l.topics[to].Partitions
				}
				writes[p], t.sources[p] = append(writes[p], b.Batch), append(t.sources[p], skipOf(index, b.source))
			}
		}
	}
	return t.spoilt
}

// explain traces a refused batch back to the input record that caused it. That may take another attempt.
func (t *transaction) explain(m *member, err error) error {
	var rejected *wire.RejectedError
	if !errors.As(err, &rejected) || t.sources[rejected.Partition] == nil {
		return err
	}
	source, topic := t.sources[rejected.Partition][rejected.Batch], rejected.Partition.Topic
	at := dedup.Origin{Partition: source.Partition, Offset: source.From}
	switch {
	case source.From < source.To:
		m.suspects = append(m.suspects, source)
		m.noteProgress()
		return doubtError{fmt.Errorf("topic %q refuses a record among the input's offsets %v; looking for it: %w", topic, source, rejected)}
	case topic == m.config.Output && m.config.DeadLetter != "":
		m.refused[at] = true
		m.noteProgress()
		return doubtError{fmt.Errorf("the output refuses the input's record %v, which will be a dead letter: %w", source, rejected)}
	}
	return m.refusedRecord(topic, at, rejected)
}

// transact writes and commits one transaction, and returns where its batches went.
// It fills in the offsets of the logs that are written.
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
				offsets[p] = wire.Committed{Offset: spans[len(spans)-1].To + 1, Metadata: offsets[p].Metadata} // past the marker, so that tools show no lag
			}
		}
		err = s.producer.Commit(ctx, s.seat, offsets)
	}
	if err != nil {
		return nil, doubtError{err}
	}
	return written, nil
}
