package pool

import (
	"context"
	"sync"
)

// Queue joins two stages. It has no bound of its own: a [Budget] holds the producer back.
type Queue[T any] struct {
	mu    sync.Mutex
	items []T
	wake  chan struct{}
}

// NewQueue returns an empty queue.
func NewQueue[T any]() *Queue[T] { return &Queue[T]{wake: make(chan struct{}, 1)} }

// Push never waits.
func (q *Queue[T]) Push(item T) {
	q.mu.Lock()
	q.items = append(q.items, item)
	q.mu.Unlock()
	Signal(q.wake)
}

// Take returns the items that are there now.
func (q *Queue[T]) Take() (items []T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	items, q.items = q.items, nil
	return items
}

// Wait returns once items may have come since the last call. It has one caller.
func (q *Queue[T]) Wait(ctx context.Context) error {
	select {
	case <-q.wake:
		return ctx.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Drain waits for items, and takes them all. It has one caller.
func (q *Queue[T]) Drain(ctx context.Context) ([]T, error) {
	for {
		if items := q.Take(); len(items) > 0 {
			return items, ctx.Err()
		}
		if err := q.Wait(ctx); err != nil {
			return nil, err
		}
	}
}

// Signal wakes whoever waits on a channel with room for one, now or next.
func Signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
