package bloom

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func mustNew(tb testing.TB, capacity uint64, rate float64) *Filter {
	tb.Helper()
	f, err := New(capacity, rate)
	if err != nil {
		tb.Fatal(err)
	}
	return f
}

// hashOf hashes a counter under a seed equal to its length, the input on which murmur3 is weakest.
func hashOf(n int) Hash {
	var key [8]byte
	binary.LittleEndian.PutUint64(key[:], uint64(n))
	return Sum(8, key[:])
}

func addRange(f *Filter, from, to int) {
	for n := from; n < to; n++ {
		f.AddHash(hashOf(n))
	}
}

func wantRange(t *testing.T, f *Filter, from, to int) {
	t.Helper()
	for n := from; n < to; n++ {
		if !f.TestHash(hashOf(n)) {
			t.Fatalf("key %d was added but is absent", n)
		}
	}
}

func TestMeasuredRateMatchesArithmetic(t *testing.T) {
	const capacity, probes = 50_000, 400_000
	for _, c := range []struct{ rate, fill float64 }{
		{0.5, 1}, {0.1, 1}, {0.01, 1}, {0.01, 0.5}, {0.01, 2}, {0.005, 1}, {0.001, 1},
		{1e-6, 2.5}, {1e-9, 3}, // overfilled, so that there is something to count
	} {
		t.Run(fmt.Sprintf("%v at %v of capacity", c.rate, c.fill), func(t *testing.T) {
			f, n := mustNew(t, capacity, c.rate), int(capacity*c.fill)
			addRange(f, 0, n)
			wantRange(t, f, 0, n)
			hits := 0.0
			for i := range probes {
				if f.TestHash(hashOf(n + i)) {
					hits++
				}
			}
			if want := f.EstimatedRate() * probes; math.Abs(hits-want) > 4*math.Sqrt(want) || want < 100 {
				t.Errorf("%v false positives, but the bits that are on give %.0f", hits, want)
			}
			if got, want := f.EstimatedRate(), f.ExpectedRate(uint64(n)); math.Abs(got/want-1) > 0.05 {
				t.Errorf("the bits that are on give a rate of %v, but the arithmetic gives %v", got, want)
			}
			if got := f.EstimatedCount(); math.Abs(float64(got)/float64(n)-1) > 0.02 {
				t.Errorf("estimated %d keys, want about %d", got, n)
			}
		})
	}
}

func TestSizingMeetsTheRateWithLittleToSpare(t *testing.T) {
	const capacity = 10_000
	for rate := 0.9; rate >= MinRate; rate /= 1.7 {
		f := mustNew(t, capacity, rate)
		if got := f.ExpectedRate(capacity); got > rate || got < rate*0.97 {
			t.Errorf("asked for %v, sized for %v", rate, got)
		}
		classicBits := -math.Log(rate) / (math.Ln2 * math.Ln2)
		if bits := float64(f.Size()) * 8 / capacity; rate < 0.5 && bits > 1.4*classicBits {
			t.Errorf("rate %v takes %.1f bits per key, where a classic filter takes %.1f", rate, bits, classicBits)
		}
	}
	for rate, want := range map[float64]int{0.5: 1, 0.01: 1, 0.005: 1, 0.004: 2, 2.6e-5: 2, 1e-9: 4, MinRate: maxWordsPerKey} {
		if got := mustNew(t, capacity, rate).WordsPerKey(); got != want {
			t.Errorf("rate %v takes %d words per key, want %d", rate, got, want)
		}
	}
}

func TestNewRefuses(t *testing.T) {
	for _, c := range []struct {
		capacity uint64
		rate     float64
		want     string
	}{
		{0, 0.01, "capacity is 0"},
		{1, 0, "rate is 0"},
		{1, 1, "rate is 1"},
		{1, 1e-16, "rate is 1e-16"},
		{1, math.NaN(), "rate is NaN"},
		{1 << 40, 0.01, "over the limit"},
		{math.MaxUint64, 1e-9, "over the limit"},
	} {
		if _, err := New(c.capacity, c.rate); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("New(%d, %v): %v, want %q", c.capacity, c.rate, err, c.want)
		}
	}
}

func TestEmptyAndFull(t *testing.T) {
	f := mustNew(t, 1, 0.01)
	if f.Test(nil) || f.EstimatedCount() != 0 || f.EstimatedRate() != 0 || f.ExpectedRate(0) != 0 {
		t.Error("a new filter is not empty")
	}
	addRange(f, 0, 10_000)
	if f.EstimatedCount() != math.MaxUint64 || f.EstimatedRate() != 1 {
		t.Errorf("a full filter estimates %d keys at rate %v", f.EstimatedCount(), f.EstimatedRate())
	}
}

func TestRacingGoroutinesGetOneWinner(t *testing.T) {
	const rounds, keys, racers = 100, 1000, 4
	hashes := make([]Hash, keys)
	for round := range rounds {
		f := mustNew(t, 10*keys, 0.01)
		for i := range hashes {
			hashes[i] = hashOf(round*keys + i)
		}
		var (
			winners [keys]atomic.Int32
			racing  sync.WaitGroup
		)
		start := make(chan struct{})
		for range racers {
			racing.Go(func() {
				var present [keys]bool
				<-start
				f.TestAndAddHashes(hashes, present[:])
				for i := range present {
					if !present[i] {
						winners[i].Add(1)
					}
				}
			})
		}
		close(start)
		racing.Wait()

		// Every racer goes in the same order, so the false positives are those of one goroutine.
		alone := mustNew(t, 10*keys, 0.01)
		for i, h := range hashes {
			want := int32(1)
			if alone.TestAndAddHash(h) {
				want = 0
			}
			if got := winners[i].Load(); got != want {
				t.Fatalf("round %d: key %d had %d winners, want %d", round, i, got, want)
			}
		}
	}
}

func TestBatchesAnswerAsSingleCalls(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, rate := range []float64{0.01, 1e-9} {
		for _, size := range []int{0, 1, stride - 1, stride, stride + 1, 1000} {
			single, batched := mustNew(t, 500, rate), mustNew(t, 500, rate)
			randomKeys := func() [][]byte {
				keys := make([][]byte, size)
				for i := range keys {
					keys[i] = fmt.Append(nil, rng.IntN(2*size))
				}
				return keys
			}
			compare := func(name string, one func([]byte) bool, many func([][]byte, []bool)) {
				keys, got := randomKeys(), slices.Repeat([]bool{true}, size)
				many(keys, got)
				for i, key := range keys {
					if want := one(key); got[i] != want {
						t.Fatalf("rate %v, %s of %d: key %d is %v, want %v", rate, name, size, i, got[i], want)
					}
				}
			}
			keys := randomKeys()
			batched.AddKeys(keys)
			for _, key := range keys {
				single.Add(key)
			}
			compare("TestKeys", single.Test, batched.TestKeys)
			compare("TestAndAddKeys", single.TestAndAdd, batched.TestAndAddKeys)
			compare("TestKeys", single.Test, batched.TestKeys)
		}
	}
}

func TestUnion(t *testing.T) {
	a, b, both := mustNew(t, 2000, 1e-4), mustNew(t, 2000, 1e-4), mustNew(t, 2000, 1e-4)
	addRange(a, 0, 1200)
	addRange(b, 800, 2000)
	addRange(both, 0, 2000)
	if err := a.Union(b); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(encoded(t, a), encoded(t, both)) {
		t.Error("the union differs from a filter that was given every key")
	}
	if err := a.Union(mustNew(t, 3000, 1e-4)); !errors.Is(err, ErrMismatch) {
		t.Errorf("union with another size: %v", err)
	}
	if err := mustNew(t, 1, 0.01).Union(mustNew(t, 1, 1e-4)); !errors.Is(err, ErrMismatch) {
		t.Errorf("union with the same size and another rate: %v", err)
	}
}

func TestCallsDoNotAllocate(t *testing.T) {
	f := mustNew(t, 1000, 1e-9)
	keys, present := slices.Repeat([][]byte{[]byte("key")}, 300), make([]bool, 300)
	allocs := testing.AllocsPerRun(10, func() {
		key := [36]byte{1}
		f.Add(key[:])
		f.Test(key[:])
		f.TestAndAdd(key[:])
		f.AddHash(SumString(1, "key"))
		f.AddKeys(keys)
		f.TestKeys(keys, present)
		f.TestAndAddKeys(keys, present)
	})
	if allocs != 0 {
		t.Errorf("%v allocations, want none", allocs)
	}
}

func TestSumsAgree(t *testing.T) {
	if Sum(7, []byte("key")) != SumString(7, "key") || Sum(7, []byte("key")) == Sum(8, []byte("key")) {
		t.Error("a hash must depend on the key's bytes and the seed, and on nothing else")
	}
}
