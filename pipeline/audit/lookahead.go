package audit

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
