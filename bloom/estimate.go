package bloom

import (
	"math"
	"math/bits"
)

// ExpectedRate returns the false-positive rate that a filter of this shape has with n distinct keys.
func (f *Filter) ExpectedRate(n uint64) float64 {
	perKey := float64(f.wordsPerKey)
	load := float64(n) * perKey / float64(len(f.words))
	return math.Pow(newWordModel(f.bitsPerWord).rateAt(load), perKey)
}

// EstimatedRate returns the present false-positive rate, from the bits that are on.
// It reads the whole filter.
func (f *Filter) EstimatedRate() float64 {
	var sum float64
	for on, words := range f.census() {
		sum += float64(words) * math.Pow(float64(on)/wordBits, float64(f.bitsPerWord))
	}
	return math.Pow(sum/float64(len(f.words)), float64(f.wordsPerKey))
}

// EstimatedCount returns about how many distinct keys were added, or [math.MaxUint64] if every bit
// is on. It reads the whole filter.
func (f *Filter) EstimatedCount() uint64 {
	var off float64
	for on, words := range f.census() {
		off += float64(words) * float64(wordBits-on)
	}
	if off == 0 {
		return math.MaxUint64
	}
	words := float64(len(f.words))
	load := -math.Log(off/(words*wordBits)) / hitChance(1, f.bitsPerWord) // see wordModel
	return uint64(math.Round(load * words / float64(f.wordsPerKey)))
}

// census counts the words by how many of their bits are on.
func (f *Filter) census() (words [wordBits + 1]int) {
	for i := range f.words {
		words[bits.OnesCount64(f.words[i].Load())]++
	}
	return words
}
