package audit

import "math"

// reach says how far the stream may have come when each of a partition's records arrived.
// While a partition is idle the others move a run's clock on, at most to where this one's goes next.
type reach struct {
	others int64 // the highest proven clock of any other partition
	ahead  row
	next   func(*row) bool
}

func (p *pair) newReach() *reach {
	r := &reach{next: rows(p.in.tape), ahead: row{offset: none}}
	for _, other := range p.inputs {
		if other != p.in {
			r.others = max(r.others, other.clock.proven)
		}
	}
	return r
}

// at must be given the rows in order.
func (r *reach) at(own *row) int64 {
	if own.proven >= r.others {
		return own.proven
	}
	for r.ahead.offset <= own.offset || r.ahead.recent == own.recent {
		if !r.next(&r.ahead) {
			r.ahead.offset, r.ahead.recent = math.MaxInt64, math.MaxInt64
		}
	}
	return max(own.proven, min(r.ahead.recent, r.others))
}

// couldBeLate reports whether a run may have forgotten one of two kept copies when the other came.
func (v *verification) couldBeLate(kept, original *sighting) bool {
	eitherOrder := original.Partition != kept.Partition && original.fate&fateMask != inherited
	return v.window != endless && ((kept.fate|original.fate)&guessed != 0 ||
		v.isAhead(max(kept.time, original.time)) ||
		v.window.hasPassed(kept.reached, original.time) ||
		(eitherOrder && v.window.hasPassed(original.reached, kept.time)))
}
