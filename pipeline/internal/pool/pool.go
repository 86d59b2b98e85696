// Package pool manages the data path's memory: recycled buffers, budgets, and the queues that those bound.
package pool

import (
	"math/bits"
	"sync"
)

const (
	smallest = 9  // 512 B
	largest  = 25 // 32 MiB; bigger buffers are rare, and left to the collector
)

var classes [largest + 1]sync.Pool

// Get returns an empty buffer with room for size bytes.
func Get(size int) []byte {
	class := max(bits.Len(uint(max(size, 1)-1)), smallest)
	if class > largest {
		return make([]byte, 0, size)
	}
	if buffer, ok := classes[class].Get().(*[]byte); ok {
		return (*buffer)[:0]
	}
	return make([]byte, 0, 1<<class)
}

// Put takes back a buffer to which nothing points any more.
func Put(buffer []byte) {
	if class := bits.Len(uint(cap(buffer))) - 1; class >= smallest && class <= largest {
		classes[class].Put(&buffer)
	}
}

// Grow makes room for extra more bytes. If that moves the buffer, nothing may point into the old one.
func Grow(buffer []byte, extra int) []byte {
	if cap(buffer)-len(buffer) >= extra {
		return buffer
	}
	grown := append(Get(max(len(buffer)+extra, 2*len(buffer))), buffer...)
	Put(buffer)
	return grown
}
