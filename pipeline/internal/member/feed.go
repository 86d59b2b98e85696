package member

import (
	"sync"

	"github.com/kdedup/kdedup/pipeline/internal/pool"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// feed carries one source's chunks from the fetch to its worker. Chunks share their responses with other sources',
// so a worker that cannot go on must pause its feed, or the fetch would run out of memory for all of them.
type feed struct {
	chunks  *pool.Queue[wire.Chunk]
	changed chan<- struct{} // the intake's

	mu     sync.Mutex
	next   int64 // where the next chunk must begin
	paused bool
}

func newFeed(from int64, changed chan<- struct{}) *feed {
	return &feed{chunks: pool.NewQueue[wire.Chunk](), changed: changed, next: from}
}

func (f *feed) wanted() (from int64, wanted bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.next, !f.paused
}

// push is for [wire.Reading.Handle].
func (f *feed) push(chunk wire.Chunk) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.paused || chunk.From != f.next {
		chunk.Release()
		return wire.ErrEnough
	}
	f.next = chunk.To
	f.chunks.Push(chunk)
	return nil
}

// pause gives up the chunks that are queued, and takes no more.
func (f *feed) pause() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.paused = true
	for _, chunk := range f.chunks.Take() {
		chunk.Release()
	}
}

// resume has a paused feed fetched again, from an offset.
func (f *feed) resume(from int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.next, f.paused = from, false
	pool.Signal(f.changed)
}
