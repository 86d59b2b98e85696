package dedup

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
func (s *Store) Retracted(at Origin) bool { return s.pastRetracted(at) != at.Offset }

// RetractedAll reports whether [Store.Retract] has named each of a partition's offsets [from, to), in however many calls.
func (s *Store) RetractedAll(partition int32, from, to int64) bool {
	for from < to {
		next := s.pastRetracted(Origin{partition, from})
		if next == from {
			return false
		}
		from = next
	}
	return true
}

func (s *Store) pastRetracted(at Origin) int64 {
	return max(pastRetracted(s.past.Retracted, at), pastRetracted(s.retracted, at))
}

// pastRetracted returns the end of a retraction that holds an origin, or else the origin's own offset.
func pastRetracted(retractions []retraction, at Origin) int64 {
	for _, r := range retractions {
		if r.Partition == at.Partition && r.From <= at.Offset && at.Offset < r.To {
			return r.To
		}
	}
	return at.Offset
}
