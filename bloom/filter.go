package bloom

import (
	"errors"
	"fmt"
	"math/bits"
	"sync/atomic"
)

// ErrMismatch reports a union of filters that were made with different sizes or rates.
var ErrMismatch = errors.New("filters differ in shape")

// Filter is a Bloom filter. Make one with [New] or [Read].
type Filter struct {
	shape
	// Invariant: bits only turn on. That is why readers, writers and WriteTo need no lock.
	words []atomic.Uint64
}

// New returns an empty filter whose false-positive rate is rate once it holds capacity keys.
// The rate must be at least [MinRate] and below 1, and the filter at most [MaxSize] bytes.
func New(capacity uint64, rate float64) (*Filter, error) {
	s, words, err := plan(capacity, rate)
	if err != nil {
		return nil, err
	}
	return &Filter{shape: s, words: make([]atomic.Uint64, words)}, nil
}

// Size returns the memory that the filter's bits take, in bytes.
func (f *Filter) Size() int { return len(f.words) * wordBytes }

// WordsPerKey returns how many words hold a key's bits. [Filter.TestAndAdd] has one winner when it is 1.
func (f *Filter) WordsPerKey() int { return int(f.wordsPerKey) }

// Add remembers a key.
func (f *Filter) Add(key []byte) { f.AddHash(Sum(0, key)) }

// Test reports whether a key may have been added. False is certain.
func (f *Filter) Test(key []byte) bool { return f.TestHash(Sum(0, key)) }

// TestAndAdd remembers a key and reports whether it may have been added before.
func (f *Filter) TestAndAdd(key []byte) (present bool) { return f.TestAndAddHash(Sum(0, key)) }

// AddHash is [Filter.Add] for a hashed key.
func (f *Filter) AddHash(h Hash) { f.TestAndAddHash(h) }

// TestHash is [Filter.Test] for a hashed key.
func (f *Filter) TestHash(h Hash) bool {
	for left := f.wordsPerKey; ; h = h.next() {
		if mask := f.mask(h); f.word(h).Load()&mask != mask {
			return false
		}
		if left--; left == 0 {
			return true
		}
	}
}

// TestAndAddHash is [Filter.TestAndAdd] for a hashed key.
func (f *Filter) TestAndAddHash(h Hash) (present bool) {
	present = true
	for left := f.wordsPerKey; ; h = h.next() {
		if set(f.word(h), f.mask(h)) {
			present = false
		}
		if left--; left == 0 {
			return present
		}
	}
}

// Union adds every key of other to f. Both must have been made with the same capacity and rate.
// Keys added to other during the call may be missed.
func (f *Filter) Union(other *Filter) error {
	if f.shape != other.shape || len(f.words) != len(other.words) {
		return fmt.Errorf("%w: %v and %v; make both with the same capacity and rate", ErrMismatch, f, other)
	}
	for i := range f.words {
		set(&f.words[i], other.words[i].Load())
	}
	return nil
}

// String describes the filter's shape.
func (f *Filter) String() string {
	return fmt.Sprintf("%d bytes with %d×%d bits per key", f.Size(), f.wordsPerKey, f.bitsPerWord)
}

// word maps Hi onto the words by multiplication, which needs neither a division nor a power of two.
func (f *Filter) word(h Hash) *atomic.Uint64 {
	i, _ := bits.Mul64(h.Hi, uint64(len(f.words)))
	return &f.words[i]
}

// mask draws each bit from its own six bits of Lo. Draws may coincide; the arithmetic allows for it.
func (s shape) mask(h Hash) (mask uint64) {
	for range s.bitsPerWord {
		mask |= 1 << (h.Lo & 63)
		h.Lo >>= 6
	}
	return mask
}

// set turns on mask and reports whether this call changed the word. It writes only if it must,
// so that repeated keys leave the cache line shared between cores.
func set(word *atomic.Uint64, mask uint64) (changed bool) {
	for {
		old := word.Load()
		if old&mask == mask {
			return false
		}
		if word.CompareAndSwap(old, old|mask) {
			return true
		}
	}
}
