package member

import (
	"sync"

	"github.com/kdedup/kdedup/pipeline/internal/pool"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// feed carries one source's chunks from the fetch to its worker. Chunks share their responses with other sources',
// so a worker that cannot go on must pause its feed, or the fetch would run out of memory for all of them.
type feed struct {
	chunks  *pool.Queue[fetched]
	changed chan<- struct{} // the intake's

	mu            sync.Mutex
	next          wire.Mark // where the next chunk must begin
	paused, ended bool
}

// fetched is a chunk or, as the last of a feed, says that the source is truncated at its From.
type fetched struct {
	wire.Chunk
	truncated bool
}

func (f *fetched) release() {
	if !f.truncated {
		f.Release()
	}
}

func newFeed(from wire.Mark, changed chan<- struct{}) *feed {
	return &feed{chunks: pool.NewQueue[fetched](), changed: changed, next: from}
}

func (f *feed) wanted() (from wire.Mark, wanted bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.next, !f.paused && !f.ended
}

// push is for [wire.Reading.Handle].
func (f *feed) push(chunk wire.Chunk) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.paused || f.ended || chunk.From != f.next.Next {
		chunk.Release()
		return wire.ErrEnough
	}
	f.next = wire.Mark{Next: chunk.To, Epoch: chunk.Epoch}
	f.chunks.Push(fetched{Chunk: chunk})
	return nil
}

// truncate is for [wire.Reading.Diverged]. A paused feed hears of that again when it is resumed.
func (f *feed) truncate(at int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.paused {
		f.ended = true
		f.chunks.Push(fetched{Chunk: wire.Chunk{Span: wire.Span{From: at}}, truncated: true})
	}
}

// pause gives up the chunks that are queued, and takes no more.
func (f *feed) pause() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.paused = true
	for _, chunk := range f.chunks.Take() {
		chunk.release()
	}
}

// resume has a paused feed fetched again, from an offset.
func (f *feed) resume(from wire.Mark) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.next, f.paused, f.ended = from, false, false
	pool.Signal(f.changed)
}
