package batch

import "sync"

// Codec is a compression type, by Kafka's numbering.
type Codec uint8

// Kafka's codecs.
const (
	None Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

// recycled is a typed sync.Pool.
type recycled[T any] struct {
	pool sync.Pool
	make func() *T
}

func (r *recycled[T]) get() *T {
	if value, ok := r.pool.Get().(*T); ok {
		return value
	}
	return r.make()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err) // the options are constants, and the writers write to memory
	}
	return value
}
