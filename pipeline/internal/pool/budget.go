package pool

import (
	"context"
	"sync"
)

// Budget holds a stage back while too many of its bytes are in use.
// Sizes are known only after the work is done, so it admits anything while there is room at all:
// one batch always gets through, however big.
type Budget struct {
	size func() int

	mu    sync.Mutex
	used  int
	freed chan struct{} // closed when there is room again; nil if nobody waits
}

// NewBudget returns a budget of size bytes.
func NewBudget(size int) *Budget { return NewVaryingBudget(func() int { return size }) }

// NewVaryingBudget asks for its size, which must be positive. Whoever waits sees it grow at the next Give.
func NewVaryingBudget(size func() int) *Budget { return &Budget{size: size} }

// Wait returns once there is room.
func (b *Budget) Wait(ctx context.Context) error {
	for {
		b.mu.Lock()
		if b.used < b.size() {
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
	b.used -= size
	if b.freed != nil && b.used < b.size() {
		close(b.freed)
		b.freed = nil
	}
}
