package simulation

import (
	"fmt"
	"slices"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// landing is one appearance of a record in a destination.
type landing struct {
	copied
	batch *stored
	in    *destination
}

// judge holds what the destinations have against the contract. It knows the input, and nothing of the lanes.
type judge struct {
	chance     *chance
	kafka      *kafka
	witness    *witness
	definition *spec.Definition

	landings map[*record][]landing
	kept     map[string][]landing // by id, each record's first in the output
}

func judgeAll(c *chance, k *kafka, w *witness, d *spec.Definition) {
	j := &judge{chance: c, kafka: k, witness: w, definition: d, landings: map[*record][]landing{}, kept: map[string][]landing{}}
	for _, to := range k.destinations {
		j.read(to)
		for source := range k.partitions() {
			j.judgeOrder(to, source)
		}
	}
	for _, to := range k.destinations {
		j.judgeWarnings(to)
	}
	for _, r := range k.input.all {
		if r.Offset < k.offsets[r.Partition].Next {
			j.judgePresence(r)
		}
		j.judgePlaces(r)
		j.judgeCopies(r)
	}
	if c.weather.faultless() {
		j.judgeCounts()
	}
}

func (j *judge) read(d *destination) {
	for _, b := range d.delivered() {
		for _, c := range b.records {
			if d.fate == spec.Keep && c.id != "" && j.first(c.record, spec.Keep) == nil {
				j.kept[c.id] = append(j.kept[c.id], landing{c, b, d})
			}
			j.landings[c.record] = append(j.landings[c.record], landing{c, b, d})
		}
	}
}

// first returns a record's first landing with a fate, or nil.
func (j *judge) first(r *record, fate spec.Fate) *landing {
	for i, l := range j.landings[r] {
		if l.in.fate == fate {
			return &j.landings[r][i]
		}
	}
	return nil
}

// late reports whether a batch was on its way for longer than the design allows for.
func (b *stored) late() bool { return b.landed-b.sent > plan.Transit && b.transaction == nil }

// crossedAmendment reports whether a late batch may have been given up by its plan.
func (j *judge) crossedAmendment(b *stored) bool {
	return b.late() && j.witness.amended[b.records[0].Partition] > b.sent
}

// uncertain reports whether the group was entitled not to know of a landing.
func (j *judge) uncertain(l landing) bool {
	return j.crossedAmendment(l.batch) || (l.batch.erased && j.witness.unsure[l.in.name].given)
}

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
			switch {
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
		c.reach(repeatAcrossAmendment)
	default:
		return false
	}
	// A stream that is given up sees nothing more, and its successor begins at the end that it finds.
	seeable := d.fate == spec.Keep && first.Producer == last.Producer && last.Producer == j.lastProducer(d) &&
		!slices.ContainsFunc(batches, func(b *stored) bool { return b.erased })
	if seeable && !j.witness.unexpected[d.name].given {
		j.witness.accuse(silent, "%s has %v after %v", d.name, last, first)
	}
	return true
}

func (j *judge) lastProducer(d *destination) int64 {
	batches := d.delivered()
	return batches[len(batches)-1].Producer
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

// judgePresence checks that a record which the group has passed is not lost.
func (j *judge) judgePresence(r *record) {
	c, w := j.chance, j.witness
	if j.first(r, spec.Keep) != nil || j.first(r, spec.DeadLetter) != nil {
		return
	}
	listed := j.first(r, spec.Drop) != nil
	if !listed && (r.compacted || w.skipped(r)) {
		return
	}
	if !listed && !w.dropsUnlisted {
		w.accuse(misfiled, "%v is in no destination", r)
	}
	if slices.ContainsFunc(j.kept[r.id], func(kept landing) bool { return j.mayDrop(r, kept.record) }) {
		c.reach(duplicateDropped)
		return
	}
	// The one exception: its original lay in another partition, and was set aside when the drop was past recall.
	originals := slices.DeleteFunc(slices.Clone(j.kafka.input.all), func(o *record) bool {
		setAside := j.first(o, spec.DeadLetter) != nil || w.skipped(o)
		return r.id == "" || o.id != r.id || o.Partition == r.Partition || !setAside || !j.mayDrop(r, o)
	})
	switch {
	case len(originals) == 0:
		w.accuse(lost, "%v; its id was kept as %v", r, j.kept[r.id])
	case !slices.ContainsFunc(originals, w.warnedOfFreeing):
		w.accuse(silent, "%v is lost, since %v is set aside", r, originals)
	default:
		c.reach(dropPastRecall)
	}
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
	delivered := func(tombstone *record) bool {
		l := j.first(tombstone, spec.Keep)
		return l != nil && !j.uncertain(*l)
	}
	return kept.Offset < r.Offset && j.near(r, kept) && !slices.ContainsFunc(j.tombstonesBetween(kept, r), delivered)
}

// mustDrop is mayDrop, but any tombstone counts: the group may have seen one that was then set aside.
func (j *judge) mustDrop(r, kept *record) bool {
	return j.mayDrop(r, kept) && (r.Partition != kept.Partition || len(j.tombstonesBetween(kept, r)) == 0)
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
		j.chance.reachIf(other.Partition == r.Partition && j.near(r, other.record) && len(j.tombstonesBetween(other.record, r)) > 0, keyReset)
		switch {
		case other.record == r || !j.mustDrop(r, other.record):
		case own.countedLate() || other.countedLate():
			j.chance.reach(repeatCountedLate)
		case j.uncertain(*own) || j.uncertain(other):
		default:
			j.witness.accuse(repeated, "%v is kept, and so is %v", r, other)
		}
	}
}

// countedLate reports whether the group was free to have forgotten the record's original.
func (l landing) countedLate() bool {
	return l.time < l.batch.horizon || l.time > dawn.Add(dedup.MaxAhead).UnixMilli()
}

// judgePlaces checks that a record has one fate, and that a side topic says the truth of it.
func (j *judge) judgePlaces(r *record) {
	c, w, landings := j.chance, j.witness, j.landings[r]
	if slices.ContainsFunc(landings, j.uncertain) {
		return
	}
	for _, l := range landings {
		if l.in != landings[0].in {
			w.accuse(repeated, "%v is in %s and in %s", r, landings[0].in.name, l.in.name)
		}
		switch l.in.fate {
		case spec.DeadLetter:
			c.reachIf(l.reason == "refused_by_broker", refusalUnforeseen)
			c.reachIf(l.reason == "refused_too_large", refusalForeseen)
			if !r.awkward && (r.id != "" || r.tombstone) {
				w.accuse(misfiled, "%v is a dead letter, as %s", r, l.reason)
			}
		case spec.Drop:
			j.judgeOriginal(l)
		default:
		}
	}
}

// judgeOriginal checks the header that names a duplicate's original.
func (j *judge) judgeOriginal(l landing) {
	for _, o := range j.kafka.input.all {
		if fmt.Sprintf("%d:%d", o.Partition, o.Offset) != l.kept || o.id != l.id || !j.mayDrop(l.record, o) {
			continue
		}
		if j.first(o, spec.Keep) != nil || (o.Partition != l.Partition && j.witness.warnedOfFreeing(o)) {
			return
		}
	}
	j.witness.accuse(misfiled, "%v is listed as a duplicate of %s; its id was kept as %v", l.record, l.kept, j.kept[l.id])
}

// judgeCounts is for a history in which no count was lost with its owner.
func (j *judge) judgeCounts() {
	var want spec.Counts
	for _, r := range j.kafka.input.all {
		switch {
		case j.first(r, spec.Keep) != nil:
			want.Kept++
		case j.first(r, spec.DeadLetter) != nil:
			want.DeadLettered++
		default:
			want.Dropped++
		}
	}
	got := j.witness.counts
	if got.Read != int64(len(j.kafka.input.all)) || got.Kept != want.Kept || got.Dropped != want.Dropped || got.DeadLettered != want.DeadLettered {
		j.witness.accuse(miscounted, "the counts are %+v, and the topics say %+v", got, want)
	}
	if j.chance.seen[repeatCountedLate] > 0 && got.Late == 0 {
		j.witness.accuse(silent, "copies have passed as late, and none is counted")
	}
	j.chance.reach(faultlessRun)
}
