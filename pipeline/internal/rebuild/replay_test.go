package rebuild

import (
	"slices"
	"testing"
)

func TestStraysDoNotShortenWhatARebuildReads(t *testing.T) {
	const then, now = 1000, 9000
	all := func(time int64, count int) []int64 { return slices.Repeat([]int64{time}, count) }
	usual := all(then, manyTimes)
	for name, c := range map[string]struct {
		tails [][]int64
		want  int64
	}{
		"at the end of the only partition": {[][]int64{slices.Concat(all(then, 300), all(now, 200))}, then},
		"alone in a partition":             {[][]int64{usual, all(now, 5)}, then},
		"filling a partition":              {[][]int64{usual, all(now, manyTimes)}, then},
		"most partitions have moved on":    {[][]int64{usual, all(now, manyTimes), all(now, manyTimes)}, now},
		"nothing is delivered":             {nil, 0},
	} {
		if _, surely := timeDelivered(c.tails); surely != c.want {
			t.Errorf("%s: got %d, want %d", name, surely, c.want)
		}
	}
}
