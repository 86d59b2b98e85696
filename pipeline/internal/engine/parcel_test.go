package engine

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

func heldRecords(from int64, sizes ...int) *held {
	st := &decode.Stretch{Span: spec.Span{From: from, To: from + int64(len(sizes))}}
	for i, size := range sizes {
		st.Records = append(st.Records, decode.Record{Offset: from + int64(i), Time: 1 + from + int64(i), Body: make([]byte, size)})
	}
	return &held{Stretch: st}
}

func TestParcelsHoldEveryRecordOnceWithinTheirBounds(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var b backlog
		var total, next int64
		for range 1 + random.IntN(4) {
			sizes := make([]int, 1+random.IntN(20))
			for i := range sizes {
				sizes[i] = random.IntN(400)
			}
			b.add(heldRecords(total, sizes...), 0, len(sizes))
			total += int64(len(sizes))
		}
		for len(b.parts) > 0 {
			within := bounds{to: &spec.Destination{BatchBytes: random.IntN(3000)}, count: 1 + random.Int64N(30), below: next + 1 + random.Int64N(30)}
			p := new(Parcel)
			b.cut(p, within)
			if p.count == 0 || p.count > within.count || p.last >= within.below || (p.count > 1 && p.Size > within.size()) {
				t.Fatalf("seed %d: %d records of %d bytes up to offset %d, within %+v", seed, p.count, p.Size, p.last, within)
			}
			for _, r := range slices.Concat(p.Parts...) {
				if r.Offset != next {
					t.Fatalf("seed %d: offset %d came in place of %d", seed, r.Offset, next)
				}
				next++
			}
			if p.newest != next {
				t.Fatalf("seed %d: the newest time is %d, want %d", seed, p.newest, next)
			}
		}
		if next != total || b.size != 0 {
			t.Fatalf("seed %d: %d of %d records were cut, and %d bytes are left", seed, next, total, b.size)
		}
	}
}

func TestAnIntactBatchIsSentAsItIsOnlyWhereItFits(t *testing.T) {
	var builder batch.Builder
	for range 2 {
		builder.Add(1, make([]byte, 5000), batch.Zstd)
	}
	intact := builder.Finish(math.MaxInt)
	for name, c := range map[string]struct {
		to       spec.Destination
		borrowed bool
	}{
		"it fits":                          {spec.Destination{BatchBytes: 1000, Compression: "producer"}, true},
		"it is too large":                  {spec.Destination{BatchBytes: len(intact) - 1}, false},
		"the broker would unpack it":       {spec.Destination{BatchBytes: 1000, Compression: "uncompressed"}, false},
		"it fits even when it is unpacked": {spec.Destination{BatchBytes: 20_000, Compression: "uncompressed"}, true},
	} {
		h := heldRecords(0, 5000, 5000)
		h.Intact = []decode.Intact{{Batch: intact}}
		var b backlog
		b.add(h, 0, 2)
		p := new(Parcel)
		b.cut(p, bounds{to: &c.to, count: math.MaxInt64, below: math.MaxInt64})
		if p.Borrowed != c.borrowed || (p.count == 2) != c.borrowed {
			t.Errorf("%s: borrowed is %v, with %d records", name, p.Borrowed, p.count)
		}
	}
}

func TestBatchesFollowTheLinksSpeed(t *testing.T) {
	var s stream
	full := &Parcel{count: 2}
	full.Size = batchBytes
	var got []int
	for _, took := range []time.Duration{0, 4 * time.Second, 4 * time.Second, time.Second, 0} {
		if smaller := s.resize(full, took, true); smaller != (s.halvings > 0) {
			t.Errorf("with %d halvings, a full batch must be cut again: %v", s.halvings, smaller)
		}
		got = append(got, s.halvings)
	}
	s.resize(full, 0, false) // a quick failure says nothing of the link
	if got, want := append(got, s.halvings), []int{0, 1, 2, 2, 1, 1}; !slices.Equal(got, want) {
		t.Errorf("the halvings were %v, want %v", got, want)
	}
}
