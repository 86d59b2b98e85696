package engine

import (
	"cmp"
	"slices"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// newlyAside returns what this owner sets aside of a stretch, and no earlier one has:
// the records that it skips or that the output would refuse, and recalled ones that have vanished.
func newlyAside(progress *plan.Progress, st *decode.Stretch, skipped spec.Spans) (runs []plan.Run) {
	passed := skipped.Within(st.Span)
	for _, recalled := range progress.Recalled.Within(st.Span) {
		var present spec.Spans
		for _, r := range st.In(recalled) {
			present = present.Add(spec.Span{From: r.Offset, To: r.Offset + 1})
		}
		passed = append(passed, present.Lacks(recalled)...)
	}
	if len(passed) == 0 && st.Refused == 0 {
		return nil
	}
	aside := plan.Offsets(progress.AsideIn(st.Span), func(*plan.Run) bool { return true })
	for _, r := range st.Records {
		if r.Refused && !aside.Has(r.Offset) {
			runs = plan.Extend(runs, plan.Run{Span: spec.Span{From: r.Offset, To: r.Offset + 1}, Fate: spec.DeadLetter, Reason: r.Reason})
		}
	}
	for _, span := range spec.Union(passed...) {
		for _, fresh := range aside.Lacks(span) {
			runs = append(runs, plan.Run{Span: fresh, Fate: spec.Pass})
		}
	}
	slices.SortFunc(runs, func(a, b plan.Run) int { return cmp.Compare(a.From, b.From) })
	return runs
}

// obey gives a stretch's records the fates that are set for them, and takes their events away.
func obey(aside []plan.Run, st *decode.Stretch) {
	var changed bool
	for _, run := range aside {
		records := st.In(run.Span)
		for i := range records {
			r := &records[i]
			changed = changed || r.Lane != decode.NoLane
			r.Fate, r.Reason, r.Original, r.Lane = run.Fate, run.Reason, run.Original, decode.NoLane
		}
	}
	if !changed {
		return
	}
	for index, events := range st.Events {
		st.Events[index] = slices.DeleteFunc(events, func(e dedup.Event) bool { return st.At(e.Origin.Offset).Lane == decode.NoLane })
	}
}
