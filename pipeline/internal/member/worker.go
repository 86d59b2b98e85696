package member

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/engine"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// stallTime is how long a source may deliver nothing, with its share of the memory full, before its feed is paused.
const stallTime = time.Second

var errStalled = errors.New("the source delivers nothing")

// worker decodes one attempt at one source.
type worker struct {
	read     engine.Read
	to       mailbox
	stop     context.CancelFunc
	decoder  *decode.Decoder
	settings *settings
	memory   *memory
	feed     *feed
	behind   *atomic.Bool
	wall     *wallClock
	reached  atomic.Int64 // the time of the last stretch that was decoded

	chunks  []fetched // taken from the feed; the first is being decoded
	decoded wire.Mark
}

func (w *worker) run(ctx context.Context) error {
	defer w.pause()
	for {
		if len(w.chunks) == 0 {
			var err error
			if w.chunks, err = w.feed.chunks.Drain(ctx); err != nil {
				return err
			}
		}
		if first := &w.chunks[0]; first.truncated {
			w.to.post(engine.Truncated{Source: w.read.Number, Attempt: w.read.Attempt, At: first.From})
			return nil
		}
		err := w.admit(ctx, true)
		if errors.Is(err, errStalled) {
			err = w.sitOut(ctx)
		} else if err == nil && !w.decode(ctx) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// admit waits for the memory for one stretch. If it is impatient, it gives up once the source has stalled.
func (w *worker) admit(ctx context.Context, impatient bool) error {
	a := w.memory.ask(w.read.Number)
	for {
		select {
		case <-a.granted:
			return nil
		default:
		}
		select {
		case <-a.granted:
			return nil
		case <-ctx.Done():
			w.memory.withdraw(a)
			return ctx.Err()
		case <-time.After(stallTime):
			if impatient && w.memory.stalled(w.read.Number, stallTime) {
				w.memory.withdraw(a)
				return errStalled
			}
		}
	}
}

// sitOut gives up the input that is fetched, and has it fetched again once there is room for it.
func (w *worker) sitOut(ctx context.Context) error {
	w.pause()
	if err := w.admit(ctx, false); err != nil {
		return err
	}
	w.memory.measured(w.read.Number, 0)
	w.feed.resume(w.decoded)
	return nil
}

func (w *worker) pause() {
	w.feed.pause()
	for _, chunk := range w.chunks {
		chunk.release()
	}
	w.chunks = nil
}

// decode takes an admitted stretch off the first chunk, and reports whether the attempt goes on after it.
func (w *worker) decode(ctx context.Context) bool {
	chunk, source := &w.chunks[0], w.read.Number
	span := chunk.Span
	if boundary := w.read.Boundary.Next; span.From < boundary {
		span.To = min(span.To, boundary)
	}
	st := w.decoder.Unpack(span, chunk.Batches)
	st.Leader = spec.LeaderOf(chunk.Epoch)
	unpacked := st.Size()
	w.memory.measured(source, unpacked) // before the ids are found, which may wait for the Schema Registry
	limits := w.settings.limits.Load()
	w.decoder.Sort(st, limits, w.wall.now())
	w.memory.adjust(source, st.Size()-unpacked)
	outdated, err := w.settings.outdated(ctx, st, limits, chunk.Fetched)
	if ctx.Err() != nil { // its fault may be no more than that
		w.memory.adjust(source, -st.Size())
		return false
	}
	if outdated || err != nil {
		w.memory.adjust(source, -st.Size())
		st.Recycle()
		if err != nil {
			w.to.fail(err)
		}
		return outdated // the chunk is as it was, so the next stretch is this one again
	}
	if reached := st.Reached(); reached > 0 {
		w.reached.Store(reached)
	}
	if st.To < chunk.Stable {
		w.behind.Store(true)
	}
	chunk.From, w.decoded = st.To, wire.Mark{Next: st.To, Epoch: chunk.Epoch}
	for len(chunk.Batches) > 0 && chunk.Batches[0].NextOffset() <= chunk.From {
		chunk.Batches = chunk.Batches[1:]
	}
	if chunk.Empty() {
		chunk.Release()
		w.chunks = w.chunks[1:]
	}
	goesOn := st.Fault == nil
	w.to.post(engine.Decoded{Source: source, Attempt: w.read.Attempt, Stretch: st})
	return goesOn
}
