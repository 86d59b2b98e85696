package audit

import (
	"bytes"
	"hash/maphash"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline"
	"github.com/kdedup/kdedup/pipeline/internal/spill"
)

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

// each visits the history of every id.
func (x *index) each(visit func(*history)) error {
	var sorters []*spill.Sorter
	var total int64
	for _, w := range x.writers {
		sorters, total = append(sorters, w.sorter), total+w.count
	}
	file := x.space.NewFile()
	defer file.Close()
	const step = 1 << 16
	advance := x.stage("comparing ids", total)
	h := &history{tuples: file.NewTape()}
	for sorted, seen := spill.Merge(sorters...), 1; sorted.Peek() != nil; seen++ {
		tuple := sorted.Next()
		h.tuples.Append(tuple)
		h.count++
		fields := spill.Fields(tuple)
		_, h.id = fields.Hash(), fields.Text()
		if !bytes.HasPrefix(sorted.Peek(), tuple[:len(tuple)-len(fields)]) {
			visit(h)
			h.tuples.Reset()
			h.count = 0
		}
		if seen%step == 0 {
			advance(step)
		}
	}
	return x.space.Err()
}
