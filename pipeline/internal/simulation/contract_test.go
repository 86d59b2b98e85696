package simulation

import (
	"fmt"
	"slices"

	"github.com/kdedup/kdedup/pipeline/internal/claim"
)

// judge holds the output against the contract, knowing only the input.
func (w *world) judge() error {
	delivered := map[record]bool{}
	byID := map[string][]delivery{}
	for _, deliveries := range w.output {
		for i, d := range deliveries {
			if i > 0 && d.origin.Offset <= deliveries[i-1].origin.Offset {
				return fmt.Errorf("reordered: %+v follows %+v", d, deliveries[i-1])
			}
			delivered[d.record], byID[d.id] = true, append(byID[d.id], d)
		}
	}
	delete(byID, "")
	for _, r := range slices.Concat(w.input...) {
		if delivered[r] {
			continue
		}
		if !slices.ContainsFunc(byID[r.id], func(kept delivery) bool { return w.repeats(r, kept.record) }) {
			return fmt.Errorf("lost: %+v; its id was delivered as %+v", r, byID[r.id])
		}
		w.note("a duplicate dropped")
	}
	for _, copies := range byID {
		for i, earlier := range copies {
			for _, later := range copies[i+1:] {
				if !w.repeats(later.record, earlier.record) {
					continue
				}
				if !earlier.late && !later.late {
					return fmt.Errorf("repeated: %+v and %+v", earlier, later)
				}
				w.note("a repeat counted late")
			}
		}
	}
	return w.judgeAnswers(delivered)
}

// judgeAnswers checks the rule on which the rest depends: any answer is true for any attempt, used or not.
func (w *world) judgeAnswers(delivered map[record]bool) error {
	for _, a := range w.answers {
		for _, r := range w.input[a.Partition] {
			if r.origin.Offset < a.From || r.origin.Offset >= a.To || r.id == "" || w.owner(r) != a.Lane {
				continue
			}
			if slices.ContainsFunc(a.Drops, func(d claim.Drop) bool { return d.Offset == r.origin.Offset }) == delivered[r] {
				return fmt.Errorf("untrue: %+v is wrong about %+v", a, r)
			}
		}
	}
	return nil
}

// repeats reports whether r may be dropped for kept.
func (w *world) repeats(r, kept record) bool {
	switch {
	case max(r.time-kept.time, kept.time-r.time) >= window:
		return false
	case r.origin.Partition != kept.origin.Partition:
		return !w.definition.PerPartition
	}
	return kept.origin.Offset < r.origin.Offset && !slices.ContainsFunc(w.input[r.origin.Partition], func(between record) bool {
		return between.id == "" && between.key == r.key && kept.origin.Offset < between.origin.Offset && between.origin.Offset < r.origin.Offset
	})
}
