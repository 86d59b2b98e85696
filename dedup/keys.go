package dedup

import (
	"github.com/dchest/siphash"

	"github.com/kdedup/kdedup/bloom"
	"github.com/kdedup/kdedup/dedup/internal/exact"
)

// keys are a store's secret hash keys.
type keys struct {
	Filter uint64    `json:"filter"`
	Index  [2]uint64 `json:"index"`
}

// space separates entries that must not be compared although their ids are equal.
func (s *Store) space(e *exact.Entry) uint64 {
	switch {
	case e.Tombstone:
		return uint64(e.Partition)<<2 | 2
	case s.options.PerPartition:
		return uint64(e.Partition)<<2 | 1
	}
	return 0
}

func (s *Store) filterHash(e *exact.Entry) bloom.Hash {
	return bloom.Sum(s.keys.Filter^s.space(e)*goldenRatio, e.ID)
}

// indexHash is SipHash, because ids can be built to collide in murmur3 under every seed.
// Such ids then pass the filter, but never meet in the index.
func (s *Store) indexHash(e *exact.Entry) uint64 {
	return siphash.Hash(s.keys.Index[0]^s.space(e), s.keys.Index[1], e.ID)
}

const goldenRatio = 0x9e3779b97f4a7c15

// inBucket spreads the kept copies of a hot id over the index, so that a look-up meets only those near its time.
func inBucket(indexHash uint64, bucket int64) uint64 { return indexHash + uint64(bucket)*goldenRatio }

func (s *Store) indexKey(e *exact.Entry) uint64 {
	if e.Tombstone {
		return s.indexHash(e)
	}
	return inBucket(s.indexHash(e), s.window.bucket(e.Time))
}
