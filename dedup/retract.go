package dedup

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/kdedup/kdedup/dedup/internal/exact"
)

// retraction is a partition's offsets [From, To).
type retraction struct {
	Partition int32 `json:"partition"`
	From      int64 `json:"from"`
	To        int64 `json:"to"`
}

// retractions are in order, and neither overlap nor touch.
type retractions []retraction

// retractionsOf takes them in any order.
func retractionsOf(lists ...[]retraction) (set retractions) {
	all := slices.Concat(lists...)
	slices.SortFunc(all, func(a, b retraction) int {
		return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.From, b.From))
	})
	for _, r := range all {
		set = set.add(r)
	}
	return set
}

// UnmarshalJSON puts them in order, which version 1 of the journal did not keep.
func (set *retractions) UnmarshalJSON(text []byte) error {
	var list []retraction
	err := json.Unmarshal(text, &list)
	*set = retractionsOf(list)
	return err
}

// reaching returns the index of the first retraction that ends at or after an origin.
func (set retractions) reaching(at Origin) int {
	index, _ := slices.BinarySearchFunc(set, at, func(r retraction, at Origin) int {
		return cmp.Or(cmp.Compare(r.Partition, at.Partition), cmp.Compare(r.To, at.Offset))
	})
	return index
}

func (set retractions) add(r retraction) retractions {
	if r.From >= r.To {
		return set
	}
	first := set.reaching(Origin{r.Partition, r.From})
	end := first
	for ; end < len(set) && set[end].Partition == r.Partition && set[end].From <= r.To; end++ {
		r.From, r.To = min(r.From, set[end].From), max(r.To, set[end].To)
	}
	return slices.Replace(set, first, end, r)
}

// past returns the end of the retraction that holds an origin, or else the origin's own offset.
func (set retractions) past(at Origin) int64 {
	if i := set.reaching(at); i < len(set) && set[i].Partition == at.Partition && set[i].From <= at.Offset {
		return set[i].To
	}
	return at.Offset
}

// Retract says that the events kept in a partition's offsets [from, to) will never be delivered, so that they make
// nothing a duplicate from now on. It is for accidents: retractions never expire, and the journal repeats them all
// whenever something else does.
func (s *Store) Retract(partition int32, from, to int64) {
	s.retracted = s.retracted.add(retraction{partition, from, to})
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
	known := s.past.Retracted
	if s.prepared != nil {
		known = s.prepared.past.Retracted
	}
	return max(known.past(at), s.retracted.past(at))
}

// Reconsider is [Store.Decide] for an event that was found a duplicate of one which has since been retracted.
// Later events of its partition have been decided meanwhile, and it is never a duplicate of those.
func (s *Store) Reconsider(event Event) (Verdict, error) {
	s.batch.reconsidering, s.batch.later = true, nil
	defer func() { s.batch.reconsidering = false }()
	var verdicts [1]Verdict
	if err := s.Decide([]Event{event}, verdicts[:]); err != nil || verdicts[0].Duplicate {
		return verdicts[0], err
	}
	// A look-up goes from the newest entry back, and stops at the first that lies before a tombstone.
	// The new entry must not hide the later ones from it.
	for _, later := range slices.Backward(s.batch.later) {
		later.ID = event.ID
		s.keep(s.filterHash(&later), s.indexKey(&later), &later)
	}
	return Verdict{}, nil
}

// passLater notes an entry that lies after the event which is being reconsidered.
func (s *Store) passLater(g *generation, kept exact.Entry, sameBucket bool) {
	if g == s.newest() && sameBucket {
		s.batch.later = append(s.batch.later, kept)
	}
}
