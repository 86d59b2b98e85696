package pipeline

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/claim"
	"github.com/kdedup/kdedup/pipeline/internal/identity"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/pool"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// worker copies one partition. It reads chunks into stretches, gets verdicts on them, and delivers what is kept.
// When other members own some of its ids, a second goroutine delivers, so that reading goes on while answers are awaited.
type worker struct {
	*session
	partition int32
	home      *lane.Lane
	skips     skips
	// repairUntil is the offset below which the input has been handled once, by a run with another rule.
	repairUntil int64
	chunks      *pool.Queue[wire.Chunk]

	committed atomic.Int64 // offset
	end       atomic.Int64 // of the partition, as last seen
	reached   atomic.Int64 // the time of the last batch that was read

	// For reading:
	reader    *identity.Reader
	oldReader *identity.Reader // for that rule, if it is known
	clock     clock
	latest    int64
	spans     []int // where each batch of a stretch ends in its data
	scratch   batch.Record

	// For delivering:
	drops     []claim.Drop
	annotated []byte

	held    *pool.Queue[*stretch]
	askerMu sync.Mutex
	askers  []*claim.Asker // by lane; nil for this member's own, and altogether if it needs no other's
	heard   chan struct{}
}

func newWorker(s *session, partition int32, home *lane.Lane) *worker {
	at, _ := home.Position(partition) // a new partition begins at zero
	w := &worker{
		session: s, partition: partition, home: home, skips: s.config.skipsIn(partition), chunks: pool.NewQueue[wire.Chunk](),
		clock: resumeClock(at.Clock), latest: at.Latest, repairUntil: s.definition.RepairUntil(partition),
	}
	if at.Next < w.repairUntil {
		s.log.Info("repairing: reading old input again, to append what the output lacks", "partition", partition, "from", at.Next, "until", w.repairUntil)
	}
	w.committed.Store(at.Next)
	w.reached.Store(at.Clock)
	if !s.definition.PerPartition && len(s.run) < len(s.lanes) {
		w.held, w.heard, w.askers = pool.NewQueue[*stretch](), make(chan struct{}, 1), make([]*claim.Asker, len(s.lanes))
		for index, l := range s.lanes {
			if l == nil {
				w.askers[index] = claim.NewAsker(int32(index), partition, at.Next)
			}
		}
	}
	return w
}

func (w *worker) asks() bool { return w.askers != nil }

func (w *worker) read(ctx context.Context) error {
	w.reader = identity.NewReader(ctx, w.rule)
	if w.oldRule != nil {
		w.oldReader = identity.NewReader(ctx, w.oldRule)
	}
	for {
		chunks, err := w.chunks.Drain(ctx)
		if err != nil {
			return err
		}
		for i, chunk := range chunks {
			for chunk.From < chunk.To {
				if stop, err := w.readStretch(ctx, &chunk, i+1 < len(chunks)); stop || err != nil {
					return err
				}
			}
			chunk.Release()
		}
	}
}

// readStretch takes one stretch off the front of a chunk. stop says that it was the last, and is on its way.
func (w *worker) readStretch(ctx context.Context, chunk *wire.Chunk, queued bool) (stop bool, err error) {
	select {
	case w.cores <- struct{}{}:
		defer func() { <-w.cores }()
	case <-ctx.Done():
		return true, ctx.Err()
	}
	if err := w.stretches.Wait(ctx); err != nil {
		return true, err
	}
	st, err := w.cut(chunk)
	if err != nil {
		return true, err
	}
	st.behind = queued || st.To < chunk.Stable
	w.stretches.Take(st.size())
	if !w.asks() {
		return false, w.deliver(ctx, st)
	}
	stop = st.fault != nil
	w.ask(st)
	w.held.Push(st)
	return stop, nil
}

// passDeleted lets reading go on past deleted input only if the operator has named it.
func (w *worker) passDeleted(gone wire.Span) error {
	if gone.From = w.skips.past(gone.From); gone.From < gone.To {
		return fmt.Errorf("%w\ntheir events are lost unless the producer sends them again; to go on without them, pass --skip %v",
			&wire.OutOfRangeError{Partition: w.inputPartition(w.partition), Offset: gone.From, Held: wire.Span{From: gone.To}},
			skipOf(w.partition, gone))
	}
	return nil
}
