package rebuild

import (
	"maps"
	"slices"

	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// Succeed returns a new incarnation of wanted, and where its sources go on. It does no I/O.
//
// old is the incarnation before it, or nil if there was none with this input. settled has every source, with no
// unfinished plan. repairFrom has the offsets from which a repair reads again, or is nil. A repair that the old
// incarnation had not finished is carried on in any case.
func Succeed(wanted spec.Definition, old *spec.Definition, settled plan.Table, repairFrom map[int32]int64) (*spec.Definition, plan.Table) {
	settled = maps.Clone(settled)
	for source, p := range settled {
		settled[source] = p.InKafka()
	}
	d := wanted.NewIncarnation()
	d.Rebuilt, d.Start, d.Repair = true, map[int32]int64{}, repairOf(d, old, settled, repairFrom != nil)
	sources := plan.Table{}
	for source, p := range settled {
		heir := inherit(p, d.RepairUntil(source))
		if start, repaired := repairFrom[source]; repaired {
			d.Repair.Until[source] = max(d.Repair.Until[source], p.Reached.Next, p.Sent)
			rewind(heir, start, old != nil && dropsAlike(old, d))
		}
		sources[source] = heir
		d.Start[source] = max(heir.Reached.Next, heir.Sent) // below Sent, the old incarnation's verdicts stand
	}
	d.Repaired = repaired(old, d.Repair)
	return d, sources
}

// began returns [spec.Definition.Began]. A group with no old incarnation that is told where to start takes another's
// output over. One that goes on from its own offsets has only lost its log.
func began(d, old *spec.Definition, startGiven bool) map[int32]int64 {
	switch {
	case old == nil && startGiven:
		return maps.Clone(d.Start)
	case old == nil:
		return nil
	}
	first := map[int32]int64{}
	for source, offset := range old.FirstStart() {
		first[source] = min(offset, d.Start[source]) // a repair may reach further back
	}
	return first
}

// repaired returns [spec.Definition.Repaired].
func repaired(old *spec.Definition, repair *spec.Repair) map[int32]int64 {
	below := map[int32]int64{}
	if old != nil {
		maps.Copy(below, old.Repaired)
	}
	raise := func(r *spec.Repair) {
		for source, until := range r.Until {
			below[source] = max(below[source], until)
		}
	}
	if old != nil && old.Repair != nil { // version 1 has no Repaired
		raise(old.Repair)
	}
	if repair != nil {
		raise(repair)
	}
	return below
}

func repairOf(d, old *spec.Definition, settled plan.Table, asked bool) *spec.Repair {
	repair := &spec.Repair{Until: map[int32]int64{}}
	switch {
	case old != nil && old.Repairing(settled.Positions()):
		repair.ID = old.Repair.ID
		maps.Copy(repair.Until, old.Repair.Until)
	case !asked:
		return nil
	case old != nil && !slices.Equal(old.ID, d.ID): // if it is the same, the wrong rule was an earlier incarnation's
		repair.ID = old.ID
	}
	return repair
}

// inherit is [plan.Progress.Bequest], which also hands on what an earlier rebuild left to a repair that is not finished.
func inherit(p *plan.Progress, repairUntil int64) *plan.Progress {
	heir := p.Bequest()
	heir.Aside = nil
	fixed := spec.Span{From: p.Reached.Next, To: max(p.Sent, repairUntil)}
	for _, run := range p.AsideIn(fixed) {
		// A kept record is still missing only if its output is gone. Its id is then remembered only if it is judged again.
		run.Span = run.Within(fixed)
		if run.Fate != spec.Keep && !run.Empty() {
			heir.Aside = append(heir.Aside, run)
		}
	}
	return heir
}

// rewind winds a source back for a repair. Records that a side topic still lacks keep their fates. But the records that
// were dealt with are what a repair is to judge again, and so are the drops of a rule that has changed.
func rewind(p *plan.Progress, start int64, dropsStand bool) {
	p.Reached = spec.Position{Next: min(start, p.Reached.Next), Latest: p.Reached.Latest}
	p.Sent = 0
	p.Aside = slices.DeleteFunc(p.Aside, func(run plan.Run) bool {
		return run.Fate == spec.Done || (run.Fate == spec.Drop && !dropsStand)
	})
}

func dropsAlike(a, b *spec.Definition) bool {
	return slices.Equal(a.ID, b.ID) && a.Window == b.Window && a.PerPartition == b.PerPartition
}
