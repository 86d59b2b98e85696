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

// lookahead lets a reader see items before it takes them.
type lookahead[T any] struct {
	next  func(*T) bool
	items []T
	head  int
}

// peek returns the item that is i places ahead, or nil. It is valid until the next call of pop.
func (l *lookahead[T]) peek(i int) *T {
	for l.head+i >= len(l.items) {
		var blank T
		if l.items = append(l.items, blank); !l.next(&l.items[len(l.items)-1]) {
			l.items = l.items[:len(l.items)-1]
			return nil
		}
	}
	return &l.items[l.head+i]
}

// pop drops the first item, which peek must have returned.
func (l *lookahead[T]) pop() {
	if l.head++; 2*l.head >= len(l.items) {
		l.items, l.head = l.items[:copy(l.items, l.items[l.head:])], 0
	}
}
