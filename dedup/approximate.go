package dedup

import (
	"fmt"
	"slices"

	"github.com/dchest/siphash"

	"github.com/kdedup/kdedup/bloom"
)

// The rates that [NewApproximate] accepts.
const (
	MinApproximateRate = 1e-12
	MaxApproximateRate = 0.1
)

// Each filter in the chain has twice the capacity of the one before and a smaller share of the
// rate. The shares sum to chainFirstShare/(1-chainTightening) = 0.9; the rest is a margin for
// chance in how full a filter is.
const (
	chainFirstCapacity = 1 << 20
	chainFirstShare    = 0.18
	chainTightening    = 0.8
)

// Approximate remembers any number of ids in Bloom filters alone, with no disk and no window.
// It never misses a duplicate, but it takes some distinct ids for duplicates, and cannot tell which.
// Where no event may be lost, use a [Store]. It is not safe for concurrent use.
type Approximate struct {
	chain    []*bloom.Filter // only the last takes new ids
	room     uint64          // how many more it takes
	capacity uint64          // of the next filter
	rate     float64         // of the next filter

	hashes  []bloom.Hash // of the ids not yet found
	indexes []int        // where each of those is in the batch
	present []bool
}

// NewApproximate returns an empty set in which a new id's chance of being taken for a duplicate
// stays below rate, however many ids it holds.
func NewApproximate(rate float64) (*Approximate, error) {
	if !(rate >= MinApproximateRate && rate <= MaxApproximateRate) { // also refuses NaN
		return nil, fmt.Errorf("rate is %v, want %v to %v", rate, MinApproximateRate, MaxApproximateRate)
	}
	return &Approximate{capacity: chainFirstCapacity, rate: rate * chainFirstShare}, nil
}

// TestAndAdd remembers the ids in order, and sets seen[i] if ids[i] seems to have come before.
// It fails only if the next filter would be larger than [bloom.MaxSize].
func (a *Approximate) TestAndAdd(ids []ID, seen []bool) error {
	for len(ids) > 0 {
		if a.room == 0 {
			filter, err := bloom.New(a.capacity, a.rate)
			if err != nil {
				return fmt.Errorf("too many ids to hold approximately: %w", err)
			}
			a.chain, a.room = append(a.chain, filter), a.capacity
			a.capacity, a.rate = 2*a.capacity, a.rate*chainTightening
		}
		n := min(uint64(len(ids)), a.room)
		a.testAndAddWithinRoom(ids[:n], seen[:n])
		ids, seen = ids[n:], seen[n:]
	}
	return nil
}

// approximateHash is SipHash, because no exact check follows, and ids that collide in murmur3 are easy to make.
// Its key is fixed, so that the same ids always get the same answers.
func approximateHash(id ID) (h bloom.Hash) {
	h.Hi, h.Lo = siphash.Hash128(0, 0, id)
	return h
}

func (a *Approximate) testAndAddWithinRoom(ids []ID, seen []bool) {
	a.hashes, a.indexes = a.hashes[:0], a.indexes[:0]
	a.present = slices.Grow(a.present[:0], len(ids))[:len(ids)]
	for i, id := range ids {
		a.hashes, a.indexes = append(a.hashes, approximateHash(id)), append(a.indexes, i)
	}
	for f, filter := range a.chain {
		if f < len(a.chain)-1 {
			filter.TestHashes(a.hashes, a.present)
		} else {
			filter.TestAndAddHashes(a.hashes, a.present)
		}
		absent := 0
		for i, index := range a.indexes {
			if seen[index] = a.present[i]; !a.present[i] {
				a.hashes[absent], a.indexes[absent] = a.hashes[i], index
				absent++
			}
		}
		a.hashes, a.indexes = a.hashes[:absent], a.indexes[:absent]
	}
	a.room -= uint64(len(a.hashes))
}
