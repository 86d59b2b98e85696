package simulation

import (
	"slices"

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
		if r.at < k.offsets[r.Partition].Next || r.truncated {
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
		j.chance.reachIf(j.crossedAmendment(b), stragglerAcrossAmendment)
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
	source := b.records[0].Partition
	if !b.late() || j.witness.amended[source] <= b.sent {
		return false
	}
	// The next epoch's first batch shuts it out, unless the broker forgets that or the stream has had to end.
	shutsOut := func(e *stored) bool {
		return e.definition == b.definition && e.To <= b.From && e.Producer != b.Producer && e.records[0].Partition == source
	}
	return b.before.forgotten || j.chance.weather[lastEpoch] || !slices.ContainsFunc(b.in.batches, shutsOut)
}

// uncertain reports whether the group was entitled not to know of a landing.
func (j *judge) uncertain(l landing) bool {
	return j.crossedAmendment(l.batch) || (l.batch.erased && j.witness.unsure[l.in.name].given)
}

func (l landing) byRepair() bool {
	return l.batch.definition != nil && l.Offset < l.batch.definition.RepairUntil(l.Partition)
}

// passesItsOwnCopy reports whether a record that is read again is no duplicate of itself in the output.
func (j *judge) passesItsOwnCopy(l landing) bool {
	resetsIt := func(t *record) bool { return t.tombstone && t.key == l.key && j.witness.readAgainAfterLoss(t) }
	return l.id == "" || l.countedLate() || j.mayBeOverused(l.record) ||
		slices.ContainsFunc(j.kafka.input.partitions[l.Partition], resetsIt)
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
	fates := func(c spec.Counts) [3]int64 { return [...]int64{c.Kept, c.Dropped, c.DeadLettered} }
	if got.Read != int64(len(j.kafka.input.all)) || fates(got) != fates(want) {
		j.witness.accuse(miscounted, "the counts are %+v, and the topics say %+v", got, want)
	}
	if j.chance.seen[repeatCountedLate] > 0 && got.Late == 0 {
		j.witness.accuse(silent, "copies have passed as late, and none is counted")
	}
	j.chance.reach(faultlessRun)
}
