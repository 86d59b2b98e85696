package pool

import (
	"context"
	"sync"
)

// Budget holds a stage back while too many of its bytes are in use.
// Sizes are known only after the work is done, so it admits anything while there is room at all:
// one batch always gets through, however big.
type Budget struct {
	mu    sync.Mutex
	left  int
	freed chan struct{} // closed when there is room again; nil if nobody waits
}

// NewBudget returns a budget of size bytes.
func NewBudget(size int) *Budget { return &Budget{left: size} }

// Wait returns once there is room.
func (b *Budget) Wait(ctx context.Context) error {
	for {
		b.mu.Lock()
		if b.left > 0 {
			b.mu.Unlock()
			return ctx.Err()
		}
		if b.freed == nil {
			b.freed = make(chan struct{})
		}
		freed := b.freed
		b.mu.Unlock()
		select {
		case <-freed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Take counts bytes as in use.
func (b *Budget) Take(size int) { b.Give(-size) }

// Give undoes Take.
func (b *Budget) Give(size int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.left += size; b.left > 0 && b.freed != nil {
		close(b.freed)
		b.freed = nil
	}
}
