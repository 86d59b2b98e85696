// Package plan says what a source is going to deliver, and how much of that has arrived. It does no I/O.
//
// A plan gives each record a stream, and a stream numbers its records. The number is the producer's sequence, so
// equal sequences mean equal records, whoever sends them and however they are cut into batches.
package plan

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// Progress is all that a lane remembers of one of its own sources.
type Progress struct {
	// Reached is the first undelivered record, with the clock of the last step that was delivered whole.
	Reached spec.Position `json:"reached"`
	// Steps hold the planned records that are not known to be delivered. The first has some.
	Steps   []Step   `json:"steps,omitempty"`
	Streams []Stream `json:"streams,omitempty"`
	// Sent is past the last record that is known to be delivered. A side topic that lags keeps Reached below it.
	Sent int64 `json:"sent,omitempty"`
	// Unquiet says that a request may still be on its way, even if its records have arrived by another.
	Unquiet bool `json:"unquiet,omitempty"`
	// Aside holds the records whose fate is fixed without a verdict, in order. Every owner obeys it, whatever its
	// own flags, so that all of them ask the lanes the same questions.
	Aside []Run `json:"aside,omitempty"`
	// Recalled holds kept records that an amendment took out of the plan. Their ids are in use,
	// and must be freed if the records have vanished by the time they are planned again.
	Recalled spec.Spans `json:"recalled,omitempty"`
	// Leader is the newest whose records may be in Aside or Recalled.
	Leader spec.Leader `json:"leader,omitempty"`
	// Eras holds the offset at which each era after the first begins.
	Eras []int64 `json:"eras,omitempty"`
}

// Step plans the offsets from the end of the step before it up to End. Those that no run has go nowhere.
type Step struct {
	End spec.Position `json:"end"`
	// Oldest is the lowest timestamp of its records.
	Oldest int64 `json:"oldest"`
	Runs   []Run `json:"runs,omitempty"`
}

// Run is records with one fate, one at each offset of a span.
type Run struct {
	spec.Span
	Fate spec.Fate `json:"fate"`
	// Stream is an index into Streams. It has no meaning in Aside.
	Stream int `json:"stream,omitempty"`
	// Reason is for a dead letter, and Original for a duplicate, whose run is of one record.
	Reason   string       `json:"reason,omitempty"`
	Original dedup.Origin `json:"original,omitzero"`
}

// Frees reports whether records that are set aside must give back any id that they have used up.
func (r *Run) Frees() bool { return r.Fate == spec.Pass || r.Fate == spec.DeadLetter }

// Target is one partition of a destination.
type Target struct {
	Topic     spec.Topic `json:"topic"`
	Partition int32      `json:"partition"`
}

// Stream carries a source's records to one target.
type Stream struct {
	Target
	Producer int64 `json:"producer"`
	Epoch    int16 `json:"epoch"`
	// Number is that of the first undelivered record, counting from 0 in each epoch.
	Number int64 `json:"number"`
	// Offset is where that record lies in the target, or will lie, at the earliest.
	Offset int64 `json:"offset"`
	// LastTime is the newest timestamp of the last delivered batch, by which the broker expires the producer.
	// It is 0 until there is one.
	LastTime int64 `json:"last_time,omitempty"`
}

// Sequence is the producer's sequence for the first undelivered record.
func (s *Stream) Sequence() int32 { return int32(s.Number & math.MaxInt32) }

// Planned returns the end of the plan.
func (p *Progress) Planned() spec.Position {
	if len(p.Steps) == 0 {
		return p.Reached
	}
	return p.Steps[len(p.Steps)-1].End
}

// Pending yields the undelivered runs that lie in a span, cut to it.
func (p *Progress) Pending(span spec.Span) iter.Seq[Run] {
	return func(yield func(Run) bool) {
		first, _ := slices.BinarySearchFunc(p.Steps, span.From+1, func(s Step, end int64) int { return cmp.Compare(s.End.Next, end) })
		for _, step := range p.Steps[first:] {
			for _, run := range runsFrom(step.Runs, span.From) {
				if run.From >= span.To {
					return
				}
				run.Span = run.Within(span)
				if !yield(run) {
					return
				}
			}
		}
	}
}

// Everything is a span that has every offset.
var Everything = spec.Span{To: math.MaxInt64}

// Undelivered counts a stream's undelivered records.
func (p *Progress) Undelivered(stream int) (count int64) {
	for run := range p.Pending(Everything) {
		if run.Stream == stream {
			count += run.To - run.From
		}
	}
	return count
}

// AsideIn returns the runs of Aside that overlap a span.
func (p *Progress) AsideIn(span spec.Span) []Run {
	runs := runsFrom(p.Aside, span.From)
	count, _ := slices.BinarySearchFunc(runs, span.To, func(r Run, to int64) int { return cmp.Compare(r.From, to) })
	return runs[:count]
}

// Offsets returns those of the runs for which has holds.
func Offsets(runs []Run, has func(*Run) bool) (set spec.Spans) {
	for i := range runs {
		if has(&runs[i]) {
			set = set.Add(runs[i].Span)
		}
	}
	return set
}

// Extend appends a run, or lengthens the last one if that says the same.
func Extend(runs []Run, run Run) []Run {
	if n := len(runs); n > 0 && run.Fate != spec.Drop {
		last := &runs[n-1]
		if last.To == run.From && last.Fate == run.Fate && last.Stream == run.Stream && last.Reason == run.Reason {
			last.To = run.To
			return runs
		}
	}
	return append(runs, run)
}

// runsFrom returns the runs that end above an offset.
func runsFrom(runs []Run, offset int64) []Run {
	first, _ := slices.BinarySearchFunc(runs, offset+1, func(r Run, end int64) int { return cmp.Compare(r.To, end) })
	return runs[first:]
}

// Clone returns a copy that shares nothing.
func (p *Progress) Clone() *Progress {
	clone := *p
	clone.Steps, clone.Streams = slices.Clone(p.Steps), slices.Clone(p.Streams)
	clone.Aside, clone.Recalled = slices.Clone(p.Aside), slices.Clone(p.Recalled)
	clone.Eras = slices.Clone(p.Eras)
	for i := range clone.Steps {
		clone.Steps[i].Runs = slices.Clone(p.Steps[i].Runs)
	}
	return &clone
}

// Sound reports whether the invariants of the fields hold.
func (p *Progress) Sound() bool {
	from := p.Reached.Next
	for i, step := range p.Steps {
		if !p.canFollow(from, step) || (i == 0 && len(step.Runs) == 0) {
			return false
		}
		from = step.End.Next
	}
	return rise(p.Aside, Everything)
}

func (p *Progress) canFollow(from int64, step Step) bool {
	strays := func(r Run) bool { return r.Stream < 0 || r.Stream >= len(p.Streams) || r.Fate > spec.DeadLetter }
	span := spec.Span{From: from, To: step.End.Next}
	return span.From <= span.To && rise(step.Runs, span) && !slices.ContainsFunc(step.Runs, strays)
}

// rise reports whether runs are in order, and within a span.
func rise(runs []Run, span spec.Span) bool {
	for _, r := range runs {
		if r.From < span.From || r.Empty() || r.To > span.To || r.Fate > spec.Done {
			return false
		}
		span.From = r.To
	}
	return true
}
