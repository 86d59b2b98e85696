package exact

import (
	"bytes"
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
