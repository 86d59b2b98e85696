package plan

import (
	"cmp"
	"math"
	"slices"

	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// Note says that more of a stream's records have arrived.
type Note struct {
	Stream int
	Count  int64
	// Offset and LastTime replace the stream's.
	Offset, LastTime int64
}

func (p *Progress) plan(step Step) {
	p.Steps = append(p.Steps, step)
	p.Recalled = p.Recalled.Within(spec.Span{From: step.End.Next, To: math.MaxInt64})
	p.advance()
}

// note reports whether the stream had that many records to deliver.
func (p *Progress) note(n Note) bool {
	s := &p.Streams[n.Stream]
	s.Number, s.Offset, s.LastTime = s.Number+n.Count, n.Offset, n.LastTime
	for i := 0; i < len(p.Steps) && n.Count > 0; i++ {
		runs := p.Steps[i].Runs
		for j := 0; j < len(runs) && n.Count > 0; j++ {
			if run := &runs[j]; run.Stream == n.Stream {
				taken := min(n.Count, run.To-run.From)
				run.From, n.Count = run.From+taken, n.Count-taken
				p.Sent = max(p.Sent, run.From)
			}
		}
		p.Steps[i].Runs = slices.DeleteFunc(runs, func(r Run) bool { return r.Empty() })
	}
	p.advance()
	return n.Count == 0
}

// advance moves Reached to the first undelivered record.
func (p *Progress) advance() {
	for len(p.Steps) > 0 && len(p.Steps[0].Runs) == 0 {
		p.Reached, p.Steps = p.Steps[0].End, p.Steps[1:]
	}
	if len(p.Steps) > 0 {
		p.Reached.Next, p.Reached.Leader = p.Steps[0].Runs[0].From, p.Steps[0].End.Leader
	}
	p.Aside = runsFrom(p.Aside, p.Reached.Next)
}

// setAside takes runs that Aside has no part of.
func (p *Progress) setAside(runs []Run) bool {
	for _, run := range runs {
		if len(p.AsideIn(run.Span)) > 0 {
			return false
		}
		at, _ := slices.BinarySearchFunc(p.Aside, run.From, func(r Run, from int64) int { return cmp.Compare(r.From, from) })
		p.Aside = slices.Insert(p.Aside, at, run)
	}
	return true
}

// amend takes every undelivered record out of the plan, so that it is read and judged again.
// Nothing of the plan may still be on its way, and all that has arrived must be noted.
//
// The streams go on under their next epochs. Otherwise a stale batch would be taken for one of the new plan's,
// whose records may have other numbers.
func (p *Progress) amend() {
	// Below Sent only records for side topics are missing, since those follow the output. Their fates stand.
	settled := spec.Span{From: p.Reached.Next, To: min(max(p.Sent, p.Reached.Next), p.Planned().Next)}
	aside := slices.Collect(p.Pending(settled))
	for _, span := range Offsets(aside, func(*Run) bool { return true }).Lacks(settled) {
		aside = append(aside, Run{Span: span, Fate: spec.Done})
	}
	slices.SortFunc(aside, func(a, b Run) int { return cmp.Compare(a.From, b.From) })
	for _, run := range runsFrom(p.Aside, settled.To) {
		run.From = max(run.From, settled.To)
		aside = append(aside, run)
	}

	kept := Offsets(slices.Collect(p.Pending(Everything)), func(r *Run) bool { return r.Fate == spec.Keep })
	p.recall(kept)
	p.Reached.Latest = p.Planned().Latest
	p.Aside, p.Steps = aside, nil
	p.Streams = slices.DeleteFunc(p.Streams, func(s Stream) bool { return s.Epoch == math.MaxInt16 })
	for i := range p.Streams {
		p.Streams[i].Epoch++
		p.Streams[i].Number = 0
	}
}

func (p *Progress) recall(kept spec.Spans) { p.Recalled = spec.Union(append(kept, p.Recalled...)...) }

// Bequest returns what the next incarnation must know of an amended source: where to go on, and what to leave out.
func (p *Progress) Bequest() *Progress {
	settled := slices.Clone(p.AsideIn(spec.Span{From: p.Reached.Next, To: p.Sent}))
	return &Progress{Reached: p.Reached, Sent: p.Sent, Aside: settled, Leader: p.Leader}
}
