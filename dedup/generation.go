package dedup

import (
	"math"

	"github.com/kdedup/kdedup/bloom"
	"github.com/kdedup/kdedup/dedup/internal/exact"
)

const (
	filterRate  = 0.01
	maxCapacity = 1 << 28
)

// generation holds the ids of one stretch of the stream. A filter cannot delete, so they expire together.
type generation struct {
	heading
	contents
	stamp int64  // once sealed: the generation may go when the stream is a window past this time
	sweep *sweep // the last that was begun

	filter      *bloom.Filter
	savedFilter *savedFilter
	table       *exact.Table
	// Since the last review: how often the filter was asked, and how often its "possibly seen" led to nothing.
	asked, misled int
}

// heading is what is fixed when a generation begins.
type heading struct {
	Number   uint64 `json:"number"`
	Capacity int64  `json:"capacity"`
	Opened   int64  `json:"opened"` // the highest clock, or 0 if that was unknown
}

// contents sums up a generation's entries.
type contents struct {
	Earliest   int64           `json:"earliest"`
	Latest     int64           `json:"latest"`
	Tombstones map[int32]int64 `json:"tombstones,omitempty"` // per partition, the offset of the last
}

func (s *Store) newGeneration(h heading) (*generation, error) {
	filter, err := bloom.New(uint64(h.Capacity), filterRate)
	if err != nil {
		return nil, err
	}
	return &generation{
		heading: h, contents: contents{Earliest: math.MaxInt64, Latest: math.MinInt64},
		filter: filter, table: exact.New(s.dir, s.options.Buffer),
	}, nil
}

func (g *generation) count() int64 { return g.table.Mark().Count }

func (g *generation) add(hash bloom.Hash, key uint64, e *exact.Entry) {
	g.filter.AddHash(hash)
	g.table.Add(key, e)
	g.Earliest, g.Latest = min(g.Earliest, e.Time), max(g.Latest, e.Time)
	if e.Tombstone {
		if g.Tombstones == nil {
			g.Tombstones = map[int32]int64{}
		}
		g.Tombstones[e.Partition] = e.Offset
	}
}

// review counts more questions to the filter, and screens the table if far too many have led to nothing.
// Ids can be built to collide in the filter's hash, but not in the index's.
func (g *generation) review(asked int) error {
	const enough, tolerated = 2048, 8 * filterRate
	if g.asked += asked; g.asked < enough {
		return nil
	}
	useless := float64(g.misled) > tolerated*float64(g.asked)
	if g.asked, g.misled = 0, 0; useless && !g.table.Screened() {
		return g.table.Screen(g.Capacity)
	}
	return nil
}

func (g *generation) close(dir *exact.Dir) {
	g.table.Close()
	if g.savedFilter != nil {
		dir.Retire(g.savedFilter.name)
	}
}
