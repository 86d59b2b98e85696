package simulation

import (
	"slices"

	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// judgeOrder checks that a source's records rise in a destination, so that none is there twice.
func (j *judge) judgeOrder(d *destination, source int32) {
	own := slices.DeleteFunc(d.delivered(), func(b *stored) bool { return b.records[0].Partition != source })
	for i, b := range own {
		for n, r := range b.records[1:] {
			if r.Partition != source || r.Offset <= b.records[n].Offset {
				j.witness.accuse(reordered, "%s has %v", d.name, b)
			}
		}
		for _, r := range b.records {
			same := slices.IndexFunc(own[:i], func(earlier *stored) bool {
				return slices.ContainsFunc(earlier.records, func(c copied) bool { return c.record == r.record })
			})
			higher := slices.IndexFunc(own[:i], func(earlier *stored) bool { return earlier.records[len(earlier.records)-1].Offset > r.Offset })
			switch l := (landing{r, b, d}); {
			case j.witness.readAgainAfterLoss(r.record) && (d.fate != spec.Keep || j.passesItsOwnCopy(l)):
				j.chance.reachIf(same >= 0, repeatAfterLostLog)
			case same < 0 && slices.ContainsFunc(j.landings[r.record], func(l landing) bool { return l.in != d && j.uncertain(l) }):
			case same < 0 && (l.byRepair() || j.witness.readAgainAfterLoss(r.record)):
				j.chance.reachIf(higher >= 0 && d.fate == spec.Keep && l.byRepair(), recordRepaired)
			case same >= 0 && !j.excusesRepeat(d, own[same:i+1]):
				j.witness.accuse(repeated, "%s has %v in %v and in %v", d.name, r, own[same], b)
			case same < 0 && higher >= 0 && !j.excusesRepeat(d, own[higher:i+1]):
				j.witness.accuse(reordered, "%s has %v after %v", d.name, r, own[higher])
			}
		}
	}
}

// excusesRepeat reports whether the contract lets the last of some batches go back to where the first had been.
func (j *judge) excusesRepeat(d *destination, batches []*stored) bool {
	c, first, last := j.chance, batches[0], batches[len(batches)-1]
	forgotten := func(b *stored) bool { return b.before.forgotten }
	switch {
	case slices.ContainsFunc(batches[:len(batches)-1], func(b *stored) bool { return b.erased }) && j.witness.unsure[d.name].given:
		c.reach(repeatAfterErasure)
		return true
	case slices.ContainsFunc(batches, (*stored).late) && slices.ContainsFunc(batches[1:], forgotten):
		c.reach(repeatOnForgottenProducer)
	case slices.ContainsFunc(batches, j.crossedAmendment):
	default:
		return false
	}
	// It takes a later batch of the same stream to see that: a new stream begins at the end that it finds.
	all := d.delivered()
	final := all[len(all)-1]
	seeable := d.fate == spec.Keep && first.Producer == last.Producer && last.Producer == final.Producer && !final.late() &&
		!slices.ContainsFunc(batches, func(b *stored) bool { return b.erased })
	if seeable && !j.witness.unexpected[d.name].given {
		j.witness.accuse(silent, "%s has %v after %v", d.name, last, first)
	}
	return true
}

// judgeWarnings checks that each warning about a destination had a cause.
func (j *judge) judgeWarnings(d *destination) {
	if j.witness.unsure[d.name].byOwner && !slices.ContainsFunc(d.batches, func(b *stored) bool { return b.erased }) {
		j.witness.accuse(falseAlarm, "%s is said to have deleted records", d.name)
	}
	odd := func(b *stored) bool {
		return (len(b.records) == 0 && b.transaction == nil && d.fate == spec.Keep) || b.late() || b.erased
	}
	if j.witness.unexpected[d.name].byOwner && !slices.ContainsFunc(d.batches, odd) {
		j.witness.accuse(falseAlarm, "%s is said to hold records that were not planned", d.name)
	}
	j.chance.reachIf(j.witness.unexpected[d.name].byOwner, unexpectedCounted)
}
