package simulation

import (
	"fmt"
	"slices"

	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// judgePlaces checks that a record has one fate, and that a side topic says the truth of it.
func (j *judge) judgePlaces(r *record) {
	c, w, landings := j.chance, j.witness, j.landings[r]
	if slices.ContainsFunc(landings, j.uncertain) || j.witness.readAgainAfterLoss(r) {
		return
	}
	for _, l := range landings {
		if l.in != landings[0].in && !slices.ContainsFunc(landings, landing.byRepair) {
			w.accuse(repeated, "%v is in %s and in %s", r, landings[0].in.name, l.in.name)
		}
		switch l.in.fate {
		case spec.DeadLetter:
			c.reachIf(l.reason == "refused_by_broker", refusalUnforeseen)
			c.reachIf(l.reason == "refused_too_large", refusalForeseen)
			if !r.awkward && (r.id != "" || r.tombstone) && (l.reason != "no_id_overused" || !j.mayBeOverused(r)) {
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
		copies := o.id == l.id || (j.chance.weather[repair] && o.wrongID == l.wrongID)
		if !copies || !slices.Contains(j.names(o), l.kept) || !j.mayDrop(l.record, o) {
			continue
		}
		if j.first(o, spec.Keep) != nil || j.pastRecall(l.record, o) {
			return
		}
	}
	j.witness.accuse(misfiled, "%v is listed as a duplicate of %s; its id was kept as %v", l.record, l.kept, j.kept[l.id])
}

// names returns what a header may call a record: by its place in the input or, after a rebuild, in the output.
func (j *judge) names(r *record) []string {
	names := []string{fmt.Sprintf("%d:%d", r.Partition, r.at)}
	for _, l := range j.landings[r] {
		if l.in.fate == spec.Keep {
			names = append(names, fmt.Sprintf("output:%d:%d", r.Partition, l.batch.From+int64(slices.Index(l.batch.records, l.copied))))
		}
	}
	return names
}
