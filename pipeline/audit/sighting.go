package audit

import (
	"bytes"
	"hash/maphash"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline"
	"github.com/kdedup/kdedup/pipeline/internal/spill"
)

// sighting is one record with an id, as it is compared with the id's others.
type sighting struct {
	Position
	time int64
	// reset is the offset of the last tombstone of its key, or zero.
	reset int64

	// For a scan.
	value uint64

	// For a verification.
	fate
	output  int64 // its offset in the output, or none
	reached int64 // how far the stream may have come when it arrived
}

const none = -1

func (s *sighting) appendTo(dst []byte) []byte {
	dst = spill.AppendNumbers(dst, int64(s.Partition), s.Offset, s.time, s.reset, int64(s.fate))
	if s.fate == 0 {
		return spill.AppendHash(dst, s.value)
	}
	return spill.AppendNumbers(dst, s.output, s.reached-s.time)
}

func sightingIn(fields spill.Fields) (s sighting) {
	s.Partition, s.Offset, s.time, s.reset, s.fate = int32(fields.Number()), fields.Number(), fields.Number(), fields.Number(), fate(fields.Number())
	if s.fate == 0 {
		s.value = fields.Hash()
	} else {
		s.output, s.reached = fields.Number(), s.time+fields.Number()
	}
	return s
}

// index brings together the sightings of each id in its scope, however many there are.
type index struct {
	*job
	writers []*indexWriter // by worker
}

type indexWriter struct {
	*job
	sorter *spill.Sorter
	tuple  []byte
	count  int64
}

func (j *job) newIndex() *index {
	x := &index{job: j}
	for range workers() {
		x.writers = append(x.writers, &indexWriter{job: j, sorter: j.space.NewSorter()})
	}
	return x
}

func (x *index) close() {
	for _, w := range x.writers {
		w.sorter.Close()
	}
}

// add files a sighting in the group of its id and cell. A group is in the order of rank, and then of position.
// The hash only makes sorting fast: groups are told apart by the whole id.
func (w *indexWriter) add(id dedup.ID, cell, rank int64, s *sighting) {
	var scope int64
	if w.Scope == pipeline.ScopePartition {
		scope = int64(s.Partition)
	}
	w.tuple = spill.AppendText(spill.AppendHash(w.tuple[:0], maphash.Bytes(w.seeds[0], id)), id)
	w.tuple = s.appendTo(spill.AppendNumbers(w.tuple, scope, cell, rank))
	w.sorter.Add(w.tuple)
	w.count++
}

// entry is a sighting in its group.
type entry struct {
	id dedup.ID
	sighting
	first, last bool // of its group
}

// each visits every sighting, group by group.
func (x *index) each(visit func(*entry)) error {
	var sorters []*spill.Sorter
	var total int64
	for _, w := range x.writers {
		sorters, total = append(sorters, w.sorter), total+w.count
	}
	const step = 1 << 16
	advance := x.stage("comparing ids", total)
	e := entry{last: true}
	for sorted, seen := spill.Merge(sorters...), 1; sorted.Peek() != nil; seen++ {
		tuple := sorted.Next()
		fields := spill.Fields(tuple)
		_, e.id, _, _ = fields.Hash(), fields.Text(), fields.Number(), fields.Number()
		e.first, e.last = e.last, !bytes.HasPrefix(sorted.Peek(), tuple[:len(tuple)-len(fields)])
		fields.Number()
		e.sighting = sightingIn(fields)
		if visit(&e); seen%step == 0 {
			advance(step)
		}
	}
	return x.space.Err()
}
