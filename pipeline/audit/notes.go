package audit

import "github.com/kdedup/kdedup/pipeline/internal/spill"

// notes are tuples that each begin with an offset, in its order, and are read alongside the rows that they are about.
type notes struct {
	tuples interface{ Next() []byte }
	offset int64
	rest   spill.Fields // nil past the end
}

func follow(tuples interface{ Next() []byte }) *notes {
	n := &notes{tuples: tuples}
	n.advance()
	return n
}

func (n *notes) advance() {
	if n.rest = n.tuples.Next(); n.rest != nil {
		n.offset = n.rest.Number()
	}
}

// at returns the other fields of the note on an offset, or nil if there is none. Offsets must not go back.
func (n *notes) at(offset int64) spill.Fields {
	for n.rest != nil && n.offset < offset {
		n.advance()
	}
	if n.offset != offset {
		return nil
	}
	return n.rest
}
