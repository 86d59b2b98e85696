package simulation

import (
	"slices"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// judgePresence checks that a record which the group has passed is not lost.
func (j *judge) judgePresence(r *record) {
	c, w := j.chance, j.witness
	if j.first(r, spec.Keep) != nil || j.first(r, spec.DeadLetter) != nil {
		return
	}
	listed := j.first(r, spec.Drop) != nil
	if (!listed && (r.compacted || r.truncated)) || (w.skipped(r) && (!listed || w.readAgainByRepair(r))) {
		return
	}
	if !listed && !w.dropsUnlisted && !j.witness.readAgainByRepair(r) {
		w.accuse(misfiled, "%v is in no destination", r)
	}
	if slices.ContainsFunc(j.kept[r.id], func(kept landing) bool { return j.mayDrop(r, kept.record) }) {
		c.reach(duplicateDropped)
		return
	}
	originals := slices.DeleteFunc(slices.Clone(j.kafka.input.all), func(o *record) bool {
		return r.id == "" || o.id != r.id || o.Partition == r.Partition || j.first(o, spec.Keep) != nil || !j.mayDrop(r, o)
	})
	switch {
	case slices.ContainsFunc(originals, func(o *record) bool { return j.pastRecall(r, o) }):
	case slices.ContainsFunc(originals, j.setAside):
		w.accuse(silent, "%v is lost, since one of %v is set aside", r, originals)
	default:
		w.accuse(lost, "%v; its id was kept as %v", r, j.kept[r.id])
	}
}

// pastRecall reports whether the contract lets a drop stand whose original has not reached the output: that lay in
// another partition, and was then set aside, or judged anew by a rebuilt group. Only a lost log excuses the lack of a warning.
func (j *judge) pastRecall(r, original *record) bool {
	freed := j.setAside(original) && j.witness.warnedOfFreeing(original)
	rebuilt := j.witness.rebuiltBetween(r, original) && (j.witness.verdictsForgotten || j.witness.lostFrom != nil)
	if r.Partition == original.Partition || (!freed && !rebuilt) {
		return false
	}
	j.chance.reachIf(freed, dropPastRecall)
	return true
}

func (j *judge) near(a, b *record) bool {
	window := j.definition.Window
	return window == dedup.Forever || max(a.time-b.time, b.time-a.time) < window.Milliseconds()
}

// mayDrop reports whether a kept record with the same id makes r a duplicate.
func (j *judge) mayDrop(r, kept *record) bool {
	if r.Partition != kept.Partition {
		return !j.definition.PerPartition && j.near(r, kept)
	}
	if j.witness.readAgainByRepair(r) || j.witness.readAgainAfterLoss(r) { // it is judged by all that the output holds
		return j.near(r, kept)
	}
	// A repaired record lies after the tombstones, and a rebuild remembers a record that it does not know to be delivered.
	if l := j.first(kept, spec.Keep); l != nil && (l.byRepair() || (len(j.witness.rebuilds) > 0 && j.uncertain(*l))) {
		return j.near(r, kept)
	}
	delivered := func(tombstone *record) bool {
		l := j.first(tombstone, spec.Keep)
		return l != nil && !j.uncertain(*l)
	}
	return kept.Offset < r.Offset && j.near(r, kept) && !slices.ContainsFunc(j.tombstonesBetween(kept, r), delivered)
}

// mustDrop is mayDrop, but any tombstone counts: the group may have seen one that was then set aside.
func (j *judge) mustDrop(r, kept *record) bool {
	return j.mayDrop(r, kept) && (r.Partition != kept.Partition || (kept.Offset < r.Offset && len(j.tombstonesBetween(kept, r)) == 0))
}

func (j *judge) tombstonesBetween(earlier, r *record) (between []*record) {
	for _, t := range j.kafka.input.partitions[r.Partition] {
		if t.tombstone && t.key == r.key && earlier.Offset < t.Offset && t.Offset < r.Offset {
			between = append(between, t)
		}
	}
	return between
}

// judgeCopies checks that a kept record is no duplicate of another.
func (j *judge) judgeCopies(r *record) {
	own := j.first(r, spec.Keep)
	if own == nil {
		return
	}
	for _, other := range j.kept[r.id] {
		neighbours := other.Partition == r.Partition && j.near(r, other.record)
		j.chance.reachIf(neighbours && len(j.tombstonesBetween(other.record, r)) > 0, keyReset)
		switch {
		case other.record == r || !j.mustDrop(r, other.record):
		case j.mayBeOverused(r):
			j.chance.reach(overusedIDPassed)
		case own.countedLate() || other.countedLate():
			j.chance.reach(repeatCountedLate)
		case j.uncertain(*own) || j.uncertain(other):
		case j.witness.readAgainAfterLoss(r) && j.passesItsOwnCopy(*own):
		case j.tombstoneRepeatedBetween(other, *own):
		case j.replacesOriginal(other.record, r) && slices.Contains(j.witness.revived, r.Partition):
		default:
			j.witness.accuse(repeated, "%v is kept, and so is %v", r, other)
		}
	}
}

// mayBeOverused reports whether the input has enough records with an id for an original, the drops, and one more.
func (j *judge) mayBeOverused(r *record) bool {
	namesakes := slices.DeleteFunc(slices.Clone(j.kafka.input.all), func(o *record) bool {
		return o.id != r.id && (o.wrongID != r.wrongID || !j.chance.weather[repair])
	})
	if j.witness.lostFrom != nil || j.chance.weather[repair] { // a record that is read again is then dropped for its own copy in the output
		return j.chance.weather[overuse] && len(namesakes) >= maxCopies
	}
	return j.chance.weather[overuse] && len(namesakes) >= maxCopies+2
}

// tombstoneRepeatedBetween reports whether a straggler has put a tombstone between two copies in the output,
// where a rebuild finds it.
func (j *judge) tombstoneRepeatedBetween(earlier, l landing) bool {
	resets := func(t copied) bool { return t.tombstone && t.key == l.key }
	return len(j.witness.rebuilds) > 0 && earlier.in == l.in && slices.ContainsFunc(l.in.batches, func(b *stored) bool {
		return b.late() && earlier.batch.From < b.From && b.From < l.batch.From && slices.ContainsFunc(b.records, resets)
	})
}

// replacesOriginal reports whether a kept record may have been a duplicate at first, of one that was then set aside.
// A later copy keeps the verdict that it had got meanwhile.
func (j *judge) replacesOriginal(r, later *record) bool {
	return r.Partition == later.Partition && slices.ContainsFunc(j.kafka.input.partitions[r.Partition], func(o *record) bool {
		return o.id == r.id && j.first(o, spec.Keep) == nil && j.setAside(o) && j.mayDrop(r, o) && !j.mustDrop(later, o)
	})
}

func (j *judge) setAside(r *record) bool {
	// A record that is claimed before a truncation has come to light is passed over, and judged anew in the next era.
	judgedAnew := j.chance.weather[truncation] && j.witness.warnedOfFreeing(r)
	return j.first(r, spec.DeadLetter) != nil || j.witness.skipped(r) || r.compacted || r.truncated || judgedAnew
}

// countedLate reports whether the group was free to have forgotten the record's original.
func (l landing) countedLate() bool {
	return l.time < l.batch.horizon || l.time > dawn.Add(dedup.MaxAhead).UnixMilli()
}
