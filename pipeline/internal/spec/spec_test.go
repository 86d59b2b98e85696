package spec

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kdedup/kdedup/dedup"
)

// bits is the naive twin of Spans, for offsets below 64.
func bits(spans ...Span) (set uint64) {
	for _, s := range spans {
		for offset := s.From; offset < s.To; offset++ {
			set |= 1 << offset
		}
	}
	return set
}

func TestSpansAgreeWithABitSet(t *testing.T) {
	for seed := range uint64(2000) {
		rng := rand.New(rand.NewPCG(seed, 1))
		random := func(longest int64) Span { // some are empty, and some inverted
			from := 1 + rng.Int64N(40)
			return Span{from, from - 1 + rng.Int64N(longest)}
		}
		want := func(what string, got Spans, want uint64) {
			for i, s := range got {
				if s.Empty() || (i > 0 && s.From <= got[i-1].To) {
					t.Fatalf("seed %d: %s is %v, whose spans are empty, touch or are out of order", seed, what, got)
				}
			}
			if bits(got...) != want {
				t.Fatalf("seed %d: %s is %v, want %b", seed, what, got, want)
			}
		}
		spans := make([]Span, rng.IntN(7))
		for i := range spans {
			spans[i] = random(9)
		}
		set, all, span := Union(spans...), bits(spans...), random(22)
		want("Within", set.Within(span), all&bits(span))
		want("Lacks", set.Lacks(span), bits(span)&^all)
		want("the union", set, all)
		for offset := range int64(60) {
			past := offset
			for all>>past&1 == 1 {
				past++
			}
			if set.Past(offset) != past || set.Has(offset) != (past > offset) {
				t.Fatalf("seed %d: in %v, Past(%d) is %d and Has %t", seed, set, offset, set.Past(offset), set.Has(offset))
			}
		}
	}
}

func TestSkipsIncludeBothEnds(t *testing.T) {
	job := Job{Skip: []Skip{{1, 7, 9}, {0, 0, 100}, {1, 3, 3}, {1, 10, 10}}}
	var skips []Skip
	for _, span := range job.Skipped(1) {
		skips = append(skips, SkipOf(1, span))
	}
	if got := fmt.Sprint(job.Skipped(1), skips); got != "[{3 4} {7 11}] [1:3 1:7-10]" {
		t.Errorf("got %s", got)
	}
}

func TestLanesOfIDsNeverChange(t *testing.T) {
	var lanes []int32
	for id := range strings.FieldsSeq("a b c d e f 123e4567-e89b-12d3-a456-426614174000") {
		lanes = append(lanes, LaneOf(dedup.AppendID(nil, []byte(id)), 32))
	}
	if got := fmt.Sprint(lanes); got != "[13 29 29 8 30 22 30]" {
		t.Errorf("lanes %s", got)
	}
}

func TestAdoptedRecordsComeBeforeAllInput(t *testing.T) {
	for _, offset := range []int64{0, 1, InEra(1, 0) - 1} {
		at, origin := dedup.Origin{Partition: 3, Offset: offset}, Adopted(3, offset)
		if got, adopted := Delivered(origin); got != at || !adopted || origin.Offset >= -1 {
			t.Errorf("%v is adopted as %v, and comes back as %v, %t", at, origin, got, adopted)
		}
		if got, adopted := Delivered(dedup.Origin{Partition: 3, Offset: InEra(LastEra, offset)}); got != at || adopted {
			t.Errorf("the input's %v comes back as %v, %t", at, got, adopted)
		}
	}
}
