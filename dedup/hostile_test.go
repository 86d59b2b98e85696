package dedup_test

import (
	"encoding/binary"
	"errors"
	"math/big"
	"math/bits"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/kdedup/kdedup/bloom"
	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/dedup/jsonl"
)

// MurmurHash3 x64 128 takes 8-byte words into its two halves in turn. It scrambles each word reversibly and without
// the seed, XORs it in, rotates the half, and adds the other half.
var (
	murmurFactors   = [2]uint64{0x87c37b91114253d5, 0x4cf5ad432745937f}
	murmurInverses  = [2]uint64{inverse(murmurFactors[0]), inverse(murmurFactors[1])}
	murmurScrambles = [2]int{31, 33}
	// becomesTop is the bit that each half's rotation moves to the top, where sums and odd factors leave a flip as it is.
	becomesTop = [2]uint64{1 << (63 - 27), 1 << (63 - 31)}
)

func inverse(odd uint64) uint64 {
	return new(big.Int).ModInverse(new(big.Int).SetUint64(odd), new(big.Int).Lsh(big.NewInt(1), 64)).Uint64()
}

// familySize is how many ids share a hash. Each word but the first and the last two doubles it, and an id of more than
// 64 bytes is replaced by its SHA-256, so ids collide in many small families and not in one.
const familySize = 1 << 5

// appendColliding appends the id of a 64-byte key. The members of a family have one MurmurHash3, under every seed.
func appendColliding(dst dedup.ID, family, member int) dedup.ID {
	var scrambled [8]uint64
	for word := 1; word < 6; word++ {
		if member>>(word-1)&1 == 1 { // flips the top bit of one half; the next two words take that back
			scrambled[word] ^= becomesTop[word%2]
			scrambled[word+1] ^= becomesTop[(word+1)%2]
			scrambled[word+2] ^= 1 << 63
		}
	}
	var id [65]byte // its first byte, which gives the length, is hashed too
	binary.LittleEndian.PutUint64(id[:], uint64(family)<<8)
	for word := 1; word < len(scrambled); word++ {
		half := word % 2
		binary.LittleEndian.PutUint64(id[8*word:], bits.RotateLeft64(scrambled[word]*murmurInverses[1-half], -murmurScrambles[half])*murmurInverses[half])
	}
	return dedup.AppendID(dst, id[1:])
}

// stream gives the id and the time of each of so many events.
type stream func(dst dedup.ID, number, count int) (id dedup.ID, time int64)

const streamStart = 1_000_000

// usual has a hundred new ids a millisecond.
func usual(dst dedup.ID, number, _ int) (dedup.ID, int64) {
	return appendColliding(dst, number, 0), streamStart + int64(number/100)
}

// colliding spreads each family over the whole stream, so that an id meets its kin in every generation.
func colliding(dst dedup.ID, number, count int) (dedup.ID, int64) {
	families := (count + familySize - 1) / familySize
	return appendColliding(dst, number%families, number/families), streamStart + int64(number/100)
}

// hot has one id, so many milliseconds apart.
func hot(step float64) stream {
	return func(dst dedup.ID, number, _ int) (dedup.ID, int64) {
		return appendColliding(dst, 0, 0), streamStart + int64(float64(number)*step)
	}
}

// halfHot has a hot id between new ones, which push its kept copy out of memory.
func halfHot(dst dedup.ID, number, count int) (dedup.ID, int64) {
	id, _ := usual(dst, number*(number%2), count)
	return id, streamStart + int64(number/100)
}

// inBatches passes on the first count events of the stream. They are valid during the call.
func (s stream) inBatches(count int, handle func([]dedup.Event)) {
	events := make([]dedup.Event, benchBatch)
	for from := 0; from < count; from += benchBatch {
		events = events[:min(benchBatch, count-from)]
		for i := range events {
			events[i].ID, events[i].Time = s(events[i].ID[:0], from+i, count)
			events[i].Origin.Offset = int64(from + i)
		}
		handle(events)
	}
}

// decider decides a batch. The verdicts are valid until the next call.
type decider func([]dedup.Event) []dedup.Verdict

// asALane decides as `run` does: with a journal, and clocks that keep up.
func asALane(tb testing.TB, store *dedup.Store) decider {
	verdicts := make([]dedup.Verdict, benchBatch)
	return func(events []dedup.Event) []dedup.Verdict {
		noError(tb, store.Decide(events, verdicts))
		_, err := store.Prepare(keepingUp(events[len(events)-1].Time))
		noError(tb, errors.Join(err, store.Commit()))
		return verdicts[:len(events)]
	}
}

// asFilter decides as `filter` does.
func asFilter(tb testing.TB, set jsonl.Seen) decider {
	ids, seen, verdicts := make([]dedup.ID, benchBatch), make([]bool, benchBatch), make([]dedup.Verdict, benchBatch)
	return func(events []dedup.Event) []dedup.Verdict {
		for i := range events {
			ids[i] = events[i].ID
		}
		noError(tb, set.TestAndAdd(ids[:len(events)], seen))
		for i := range events {
			verdicts[i].Duplicate = seen[i]
		}
		return verdicts[:len(events)]
	}
}

var deciders = []struct {
	name string
	open func(testing.TB) decider
}{
	{"window=1s", func(tb testing.TB) decider {
		return asALane(tb, openStore(tb, tb.TempDir(), dedup.Options{Window: time.Second, Journal: true}))
	}},
	{"window=24h", func(tb testing.TB) decider {
		return asALane(tb, openStore(tb, tb.TempDir(), dedup.Options{Window: 24 * time.Hour, Journal: true}))
	}},
	{"filter", func(tb testing.TB) decider {
		return asFilter(tb, jsonl.Exact(openStore(tb, tb.TempDir(), dedup.Options{Window: dedup.Forever})))
	}},
	{"approximate", func(tb testing.TB) decider {
		set, err := dedup.NewApproximate(1e-9)
		noError(tb, err)
		return asFilter(tb, set)
	}},
}

func (s stream) duplicates(count int, decide decider) (duplicates int) {
	s.inBatches(count, func(events []dedup.Event) {
		for _, verdict := range decide(events) {
			if verdict.Duplicate {
				duplicates++
			}
		}
	})
	return duplicates
}

func TestTheCollidingIDsDoCollide(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for family := range 200 {
		seed, ids, hashes := random.Uint64(), map[string]bool{}, map[bloom.Hash]bool{}
		for member := range familySize {
			id := appendColliding(nil, family, member)
			ids[string(id)], hashes[bloom.Sum(seed, id)] = true, true
		}
		if len(ids) != familySize || len(hashes) != 1 {
			t.Fatalf("family %d has %d ids and %d hashes", family, len(ids), len(hashes))
		}
	}
}

func TestCollidingIDsAreToldApart(t *testing.T) {
	const count = 30_000
	for _, d := range deciders {
		decide := d.open(t)
		if first, again := stream(colliding).duplicates(count, decide), stream(colliding).duplicates(count, decide); first != 0 || again != count {
			t.Errorf("%s: of %d ids, %d were duplicates when new and %d when repeated", d.name, count, first, again)
		}
	}
}

// A screen doubles a generation's memory, so usual ids must not get one. It must hide nothing, on disk or added later.
func TestOnlyCollidingIDsAreScreened(t *testing.T) {
	const count = 30_000
	for name, s := range map[string]stream{"usual": usual, "colliding": colliding} {
		store := openStore(t, t.TempDir(), dedup.Options{Window: time.Hour, Buffer: 10_000})
		decide := asALane(t, store)
		if first, again := s.duplicates(count, decide), s.duplicates(count, decide); first != 0 || again != count {
			t.Errorf("%s: of %d ids, %d were duplicates when new and %d when repeated", name, count, first, again)
		}
		want := 0
		if name == "colliding" {
			want = int(store.Stats().Newest) + 1
		}
		if store.Screened() != want {
			t.Errorf("%s: %d generations are screened, want %d", name, store.Screened(), want)
		}
	}
}

func TestAHotIDIsKeptOnceAWindow(t *testing.T) {
	for step, every := range map[float64]int64{0.125: 8000, 1: 1000, 300: 4, 1000: 1} {
		decide := asALane(t, openStore(t, t.TempDir(), dedup.Options{Window: time.Second, Buffer: 1000}))
		hot(step).inBatches(30_000, func(events []dedup.Event) {
			for i, got := range decide(events) {
				var want dedup.Verdict
				if offset := events[i].Origin.Offset; offset%every != 0 {
					want = dedup.Verdict{Duplicate: true, Original: dedup.Origin{Offset: offset - offset%every}}
				}
				if got != want {
					t.Fatalf("%v ms apart, %+v is %+v, want %+v", step, events[i].Origin, got, want)
				}
			}
		})
	}
}

// cpuTime includes the merges in the background.
func cpuTime(tb testing.TB) time.Duration {
	var usage syscall.Rusage
	noError(tb, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// cost is the CPU time for each event, without that of making it.
func (s stream) cost(b *testing.B, decide decider) float64 {
	began := cpuTime(b)
	s.inBatches(b.N, func([]dedup.Event) {})
	made := cpuTime(b)
	s.duplicates(b.N, decide)
	return float64(cpuTime(b)-made-(made-began)) / float64(b.N)
}

// BenchmarkHostileIDs reports each stream's cost as a multiple of that of new ids of the same length.
// Give the streams' length, as in -benchtime 10000000x.
func BenchmarkHostileIDs(b *testing.B) {
	for _, d := range deciders {
		var usualCost float64
		for i, c := range []struct {
			name string
			stream
		}{
			{"usual", usual}, {"colliding", colliding}, {"hot-1ms-apart", hot(1)}, {"hot-300ms-apart", hot(300)}, {"hot-1s-apart", hot(1000)}, {"half-hot", halfHot},
		} {
			b.Run(d.name+"/"+c.name, func(b *testing.B) {
				cost := c.cost(b, d.open(b))
				if b.ReportMetric(cost, "cpu-ns/op"); i == 0 {
					usualCost = cost
				} else if usualCost > 0 {
					b.ReportMetric(cost/usualCost, "x-usual")
				}
			})
		}
	}
}
