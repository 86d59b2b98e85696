package bloom

import (
	"errors"
	"fmt"
	"math"
)

const (
	// MinRate is the lowest false-positive rate that [New] accepts.
	MinRate = 1e-15
	// MaxSize is the size in bytes of the largest filter that [New] makes and [Read] accepts.
	MaxSize = min(64<<30, math.MaxInt)

	wordBits  = 64
	wordBytes = wordBits / 8
	minWords  = 8 // a cache line; in fewer, a key's words coincide too often for the arithmetic

	// minWordRate is the lowest rate asked of one word. Below it, unevenly loaded words waste
	// enough memory to pay for another cache miss.
	minWordRate    = 0.005
	maxWordsPerKey = 7 // minWordRate⁷ < MinRate
	maxBitsPerWord = 8 // more are best only below minWordRate
)

// shape is how a key is spread over the words.
type shape struct{ wordsPerKey, bitsPerWord uint8 }

// plan returns the shape and the fewest words that hold capacity keys at rate.
func plan(capacity uint64, rate float64) (shape, int, error) {
	if capacity == 0 {
		return shape{}, 0, errors.New("filter capacity is 0, want at least 1")
	}
	if !(rate >= MinRate && rate < 1) { // also refuses NaN
		return shape{}, 0, fmt.Errorf("false-positive rate is %v, want at least %v and less than 1", rate, MinRate)
	}
	s := shape{wordsPerKey: 1}
	wordRate := rate
	for wordRate < minWordRate {
		s.wordsPerKey++
		wordRate = math.Pow(rate, 1/float64(s.wordsPerKey))
	}
	var best float64
	for k := uint8(1); k <= maxBitsPerWord; k++ {
		load := newWordModel(k).loadAt(wordRate)
		if load <= best {
			break // the load has one peak
		}
		best, s.bitsPerWord = load, k
	}
	words := max(minWords, math.Ceil(float64(capacity)*float64(s.wordsPerKey)/best))
	if words*wordBytes > MaxSize {
		return shape{}, 0, fmt.Errorf("a filter for %d keys at rate %v takes %.1f GiB, over the limit of %.0f GiB; lower the capacity or raise the rate",
			capacity, rate, words*wordBytes/(1<<30), float64(MaxSize)/(1<<30))
	}
	return s, int(words), nil
}

// wordModel gives the chance that one word answers "present" for an absent key, from its load:
// the mean number of masks set in a word.
//
// A word's number of masks is Poisson, so i given bits are all off with chance exp(-load·hit[i]),
// where hit[i] is the chance that a mask touches any of them. By inclusion and exclusion, a mask
// of d distinct bits is all on with chance Σ (-1)ⁱ C(d,i) exp(-load·hit[i]). weight[i] is that
// coefficient, averaged over d.
type wordModel struct {
	bits        int
	weight, hit [maxBitsPerWord + 1]float64
}

func newWordModel(bitsPerWord uint8) *wordModel {
	m := wordModel{bits: int(bitsPerWord)}
	distinct := [maxBitsPerWord + 1]float64{1} // the chance that the draws so far gave d distinct bits
	for range m.bits {
		for d := m.bits; d > 0; d-- {
			distinct[d] = (distinct[d]*float64(d) + distinct[d-1]*float64(wordBits-d+1)) / wordBits
		}
		distinct[0] = 0
	}
	for d := 1; d <= m.bits; d++ {
		m.hit[d] = hitChance(d, bitsPerWord)
		signedBinomial := 1.0
		for i := 1; i <= d; i++ {
			signedBinomial *= -float64(d-i+1) / float64(i)
			m.weight[i] += distinct[d] * signedBinomial
		}
	}
	return &m
}

// hitChance is the chance that a mask touches any of n given bits.
func hitChance(n int, bitsPerWord uint8) float64 {
	return 1 - math.Pow(1-float64(n)/wordBits, float64(bitsPerWord))
}

func (m *wordModel) rateAt(load float64) (rate float64) {
	// The coefficients sum to zero, so exp-1 gives the same sum, and stays precise at small loads.
	for i := 1; i <= m.bits; i++ {
		rate += m.weight[i] * math.Expm1(-load*m.hit[i])
	}
	return max(rate, 0)
}

// loadAt inverts rateAt, rounding down. The grid is coarse so that platforms whose floats differ in
// the last bit still agree on the size, which Union needs.
func (m *wordModel) loadAt(rate float64) (load float64) {
	for step := 256.0; step >= 1.0/1024; step /= 2 {
		if m.rateAt(load+step) <= rate {
			load += step
		}
	}
	return load
}
