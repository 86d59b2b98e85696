package audit

import "slices"

// shortlist keeps the first few, in some order, of all that it is offered.
type shortlist[T any] struct {
	limit int
	order func(a, b T) int
	items []T
	full  bool // the first limit items are sorted, and the last of them is the one to beat
}

func (s *shortlist[T]) offer(item T) {
	if s.limit == 0 || (s.full && s.order(item, s.items[s.limit-1]) >= 0) {
		return
	}
	if s.items = append(s.items, item); len(s.items) >= 2*s.limit {
		s.items, s.full = s.list(), true
	}
}

func (s *shortlist[T]) list() []T {
	slices.SortFunc(s.items, s.order)
	return append([]T{}, s.items[:min(len(s.items), s.limit)]...)
}
