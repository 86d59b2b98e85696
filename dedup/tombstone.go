package dedup

import (
	"slices"

	"github.com/kdedup/kdedup/dedup/internal/exact"
)

// Tombstone remembers that key was deleted. A partition's tombstones must come in order; repeats are ignored.
//
// latest is the highest time of the partition's records so far. The tombstone is remembered for a window past it,
// so that once it is forgotten, everything before it may be disregarded too.
func (s *Store) Tombstone(key []byte, at Origin, latest int64) {
	if last, found := s.LastTombstone(at.Partition); found && at.Offset <= last {
		return
	}
	var id [MaxIDLen]byte
	e := exact.Entry{ID: AppendID(id[:0], key), Time: latest, Partition: at.Partition, Offset: at.Offset, Tombstone: true}
	s.keep(s.filterHash(&e), s.indexKey(&e), &e)
}

// HasTombstones reports whether [Store.Since] can be other than zero in a partition.
func (s *Store) HasTombstones(partition int32) bool {
	_, found := s.LastTombstone(partition)
	return found
}

// LastTombstone returns the offset of a partition's last tombstone, if it has had any.
func (s *Store) LastTombstone(partition int32) (offset int64, found bool) {
	for _, g := range slices.Backward(s.searched()) {
		if offset, found = g.Tombstones[partition]; found {
			return offset, true
		}
	}
	offset, found = s.past.Tombstones[partition]
	return offset, found
}

// Since returns [Event.Since] for the record with this key and origin: the offset after the key's last tombstone
// before it. If none is remembered, the partition's last forgotten one stands in, since it may have been this key's.
func (s *Store) Since(key []byte, before Origin) (since int64, err error) {
	var id [MaxIDLen]byte
	wanted := exact.Entry{ID: AppendID(id[:0], key), Partition: before.Partition, Tombstone: true}
	hash := s.filterHash(&wanted)
	for _, g := range slices.Backward(s.searched()) {
		if len(g.Tombstones) == 0 {
			continue
		}
		if err := g.review(1); err != nil {
			return 0, err
		}
		if !g.filter.TestHash(hash) {
			continue
		}
		err = g.table.Find(s.indexKey(&wanted), wanted.ID, func(e exact.Entry) bool {
			if e.Tombstone && e.Partition == before.Partition && e.Offset < before.Offset {
				since = e.Offset + 1
			}
			return since == 0
		})
		if err != nil || since != 0 {
			return since, err
		}
		g.misled++
	}
	if forgotten, found := s.past.Tombstones[before.Partition]; found {
		since = min(forgotten+1, before.Offset)
	}
	return since, nil
}
