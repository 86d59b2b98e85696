package dedup

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
)

func TestApproximateMissesNoDuplicateAndKeepsItsRate(t *testing.T) {
	for _, rate := range []float64{MaxApproximateRate, 0.01, MinApproximateRate} {
		a, err := NewApproximate(rate)
		if err != nil {
			t.Fatal(err)
		}
		a.capacity = 200 // so that the chain grows long
		rng := rand.New(rand.NewPCG(5, 6))
		distinct, lost := 0, 0
		for distinct < 60_000 {
			ids, isNew := make([]ID, rng.IntN(700)), map[int]bool{}
			for i := range ids {
				n := distinct
				if n > 0 && rng.IntN(3) == 0 {
					n = distinct - 1 - rng.IntN(1+rng.IntN(distinct))
				} else {
					isNew[i] = true
					distinct++
				}
				ids[i] = AppendID(nil, fmt.Append(nil, n))
			}
			seen := make([]bool, len(ids))
			if err := a.TestAndAdd(ids, seen); err != nil {
				t.Fatal(err)
			}
			for i := range ids {
				if !isNew[i] && !seen[i] {
					t.Fatalf("rate %v: duplicate %x was missed", rate, ids[i])
				}
				if isNew[i] && seen[i] {
					lost++
				}
			}
		}
		next := 0.0
		for _, filter := range a.chain {
			next += filter.EstimatedRate()
		}
		if float64(lost) > rate*float64(distinct) || next > rate || len(a.chain) != 9 {
			t.Errorf("rate %v: lost %d of %d in %d filters, and the next id risks %v", rate, lost, distinct, len(a.chain), next)
		}
	}
}

func TestApproximateRefusesOtherRates(t *testing.T) {
	for _, rate := range []float64{0, -1, 1e-13, 0.2, math.NaN()} {
		if _, err := NewApproximate(rate); err == nil {
			t.Errorf("rate %v was accepted", rate)
		}
	}
}
