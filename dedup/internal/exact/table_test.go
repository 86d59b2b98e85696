package exact

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"
)

// Short ids of few letters occur inside each other, across entries and in the numbers between them.
func TestFindTellsAnIDFromTheSameBytesElsewhere(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	table := New(nil, 1<<20)
	entries := make([]Entry, 500)
	for i := range entries {
		id := make([]byte, 1+rng.IntN(4))
		for at := range id {
			id[at] = byte(rng.IntN(3))
		}
		entries[i] = Entry{ID: id, Time: rng.Int64N(3) << rng.IntN(62), Offset: int64(i), Partition: rng.Int32N(2)}
		table.Add(0, &entries[i])
	}
	for _, wanted := range entries {
		var got, want []int64
		for _, e := range slices.Backward(entries) {
			if bytes.Equal(e.ID, wanted.ID) {
				want = append(want, e.Offset, e.Time)
			}
		}
		err := table.Find(0, wanted.ID, func(e Entry) bool {
			got = append(got, e.Offset, e.Time)
			return true
		})
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("id %v has the offsets and times %v, want %v; error %v", wanted.ID, got, want, err)
		}
	}
}

// The search begins where even keys would be, and with a cache of one page each visit takes the run's place in it.
func TestARunFindsKeysHoweverTheyAreSpread(t *testing.T) {
	const count = 20_000
	for name, keyOf := range map[string]func(i uint64) uint64{
		"evenly":          func(i uint64) uint64 { return i * 0x9e3779b97f4a7c15 },
		"at the bottom":   func(i uint64) uint64 { return (1 + i) << pageBits },
		"at the top":      func(i uint64) uint64 { return ^(i << pageBits) },
		"in long repeats": func(i uint64) uint64 { return i % 100 << 50 },
	} {
		t.Run(name, func(t *testing.T) {
			dir := must(OpenDir(t.TempDir(), 0))
			table := New(dir, 1)
			defer table.Close()
			idOf := func(i uint64) []byte { return binary.AppendUvarint(nil, i) }
			for i := range uint64(count) {
				table.Add(keyOf(i), &Entry{ID: idOf(i), Offset: int64(i)})
			}
			if err := table.Seal(); err != nil || len(table.runs) != 1 {
				t.Fatalf("the table has %d runs, want one; error %v", len(table.runs), err)
			}
			for i := uint64(0); i < count+100; i += 37 {
				var got, want []int64
				if i < count {
					want = []int64{int64(i)}
				}
				err := table.Find(keyOf(i), idOf(i), func(e Entry) bool {
					got = append(got, e.Offset)
					return true
				})
				if err != nil || !slices.Equal(got, want) {
					t.Fatalf("id %d has the offsets %v, want %v; error %v", i, got, want, err)
				}
			}
		})
	}
}
