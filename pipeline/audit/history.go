package audit

import (
	"bytes"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/spill"
)

// history is all the sightings of one id, as an index has sorted them. It can be read more than once.
type history struct {
	id     dedup.ID
	count  int64
	tuples *spill.Tape
	entry  entry
}

// entry is a sighting in its group.
type entry struct {
	id dedup.ID
	sighting
	rank        int64
	first, last bool // of its group
}

// each visits the sightings, group by group.
func (h *history) each(visit func(*entry)) {
	e, cursor := &h.entry, h.tuples.Read()
	e.id, e.last = h.id, true
	for tuple := cursor.Next(); tuple != nil; {
		next := cursor.Next()
		fields := spill.Fields(tuple)
		_, _, _, _ = fields.Hash(), fields.Text(), fields.Number(), fields.Number()
		e.first, e.last = e.last, !bytes.HasPrefix(next, tuple[:len(tuple)-len(fields)])
		e.rank = fields.Number()
		e.sighting = sightingIn(fields)
		visit(e)
		tuple = next
	}
}

// eachByValue is each, with every group split into one for each value.
func (h *history) eachByValue(space *spill.Space, visit func(*entry)) {
	byValue, file := space.NewSorter(), space.NewFile()
	defer byValue.Close()
	defer file.Close()
	// The value takes the place of the id's hash, in front of the tuple.
	var tuple []byte
	cursor := h.tuples.Read()
	h.each(func(e *entry) {
		if fields := spill.Fields(cursor.Next()); fields != nil {
			fields.Hash()
			tuple = append(spill.AppendHash(tuple[:0], e.value), fields...)
			byValue.Add(tuple)
		}
	})
	split := history{id: h.id, tuples: file.Drain(spill.Merge(byValue))}
	split.each(visit)
}
