package bloom

import (
	"math/bits"

	"github.com/twmb/murmur3"
)

// Hash is a key's 128-bit hash. Hi picks the word and Lo the bits in it, so a Hash that does not
// come from [Sum] must be uniform in both.
type Hash struct{ Hi, Lo uint64 }

// Sum hashes a key. The result is the same on every platform and in every release.
func Sum(seed uint64, key []byte) Hash {
	// With equal seeds, murmur3's halves are multiples of each other for a short key whose
	// length is the seed.
	hi, lo := murmur3.SeedSum128(seed, ^seed, key)
	return Hash{hi, lo}
}

// SumString is [Sum] for a string, without a copy.
func SumString(seed uint64, key string) Hash {
	hi, lo := murmur3.SeedStringSum128(seed, ^seed, key)
	return Hash{hi, lo}
}

// next gives the hash of a key's next word. It is a bijection (two Feistel rounds), so keys that
// share one word and mask part ways at the next, and low rates get all 128 bits.
func (h Hash) next() Hash {
	h.Hi += fold(h.Lo)
	h.Lo += fold(h.Hi)
	return h
}

func fold(x uint64) uint64 {
	hi, lo := bits.Mul64(x^0xa0761d6478bd642f, 0x9e3779b97f4a7c15)
	return hi ^ lo
}
