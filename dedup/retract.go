package dedup

import "slices"

// retraction is a partition's offsets [From, To).
type retraction struct {
	Partition int32 `json:"partition"`
	From      int64 `json:"from"`
	To        int64 `json:"to"`
}

// Retract says that the events kept in a partition's offsets [from, to) will never be delivered, so that they make
// nothing a duplicate from now on. It is for rare accidents in which the ids are gone, since every look-up goes
// through all retractions; otherwise use [Event.Withdrawn].
func (s *Store) Retract(partition int32, from, to int64) {
	s.retracted = append(s.retracted, retraction{partition, from, to})
}

// Retracted reports whether [Store.Retract] has named an origin.
func (s *Store) Retracted(at Origin) bool {
	holds := func(r retraction) bool { return r.Partition == at.Partition && r.From <= at.Offset && at.Offset < r.To }
	return slices.ContainsFunc(s.past.Retracted, holds) || slices.ContainsFunc(s.retracted, holds)
}
