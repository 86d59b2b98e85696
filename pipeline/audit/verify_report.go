package audit

import (
	"cmp"
	"sync"

	"github.com/kdedup/kdedup/pipeline"
)

// VerifyReport is what a verification found.
type VerifyReport struct {
	Scope pipeline.Scope `json:"scope"`
	// Faults counts the findings of every kind but Late.
	Faults int64 `json:"faults"`
	// Whole says that every record of both topics was judged. Only then does having no faults make the output right.
	Whole bool `json:"whole"`
	// Coverage sums the partitions'.
	Coverage
	Partitions []PartitionReport `json:"partitions"`

	// Lost events are missing from the output, with no kept copy that they may be dropped for.
	Lost Findings `json:"lost"`
	// Repeated records were delivered twice, or kept less than a window from another kept copy.
	Repeated  Findings `json:"repeated"`
	Reordered Findings `json:"reordered"`
	// Altered records differ from the input's in key, value, headers or timestamp.
	Altered Findings `json:"altered"`
	// Foreign records are like none in their input partition.
	Foreign Findings `json:"foreign"`
	// Late are the repeats that a run may have forwarded as late. They are not faults.
	Late Findings `json:"late"`
}

// Coverage counts the records that were read, and those of them that could not be judged.
type Coverage struct {
	InputRecords  int64 `json:"input_records"`
	OutputRecords int64 `json:"output_records"`
	DeadLetters   int64 `json:"dead_letters"`
	// Earlier and EarlierOutput are before Since, or before the point from which both topics are whole.
	Earlier       int64 `json:"earlier"`
	EarlierOutput int64 `json:"earlier_output"`
	// Pending records are past the output's end, and no duplicates of anything in it: it lags, or its tail is lost.
	// So are those past the last dead letter that may be one.
	Pending int64 `json:"pending"`
	// Undecided records are missing, perhaps for an original that is pending or has been deleted.
	Undecided int64 `json:"undecided"`
}

// Unjudged counts the input records that were not judged.
func (c *Coverage) Unjudged() int64 { return c.Earlier + c.Pending + c.Undecided }

func (c *Coverage) add(more *Coverage) {
	c.InputRecords += more.InputRecords
	c.OutputRecords += more.OutputRecords
	c.DeadLetters += more.DeadLetters
	c.Earlier += more.Earlier
	c.EarlierOutput += more.EarlierOutput
	c.Pending += more.Pending
	c.Undecided += more.Undecided
}

// PartitionReport says how much of a partition was judged. Its ranges are of the input.
type PartitionReport struct {
	Partition int32 `json:"partition"`
	Held      Range `json:"held"`
	// Judged runs from the first record that is not earlier to the first that is pending.
	Judged Range `json:"judged"`
	Coverage
}

// Findings counts all those of one kind, and lists the first few by partition and offset.
type Findings struct {
	Count  int64     `json:"count"`
	Listed []Finding `json:"listed"`
}

// Finding is a record, at its offset in each topic that has it.
type Finding struct {
	Partition    int32  `json:"partition"`
	InputOffset  *int64 `json:"input_offset,omitempty"`
	OutputOffset *int64 `json:"output_offset,omitempty"`
	// Of is the other kept copy in the output, for a repeat that is not the same input record delivered again.
	Of *Position `json:"of,omitempty"`
}

func findingOf(s *sighting) Finding {
	f := Finding{Partition: s.Partition, InputOffset: new(s.Offset)}
	if s.output != none {
		f.OutputOffset = new(s.output)
	}
	return f
}

func (f Finding) position() Position {
	return Position{f.Partition, *cmp.Or(f.OutputOffset, f.InputOffset)}
}

type kind int

const (
	lost kind = iota
	repeated
	reordered
	altered
	foreign
	late
	kinds
)

// findings gathers a report. Goroutines may share it, if they keep to different partitions.
type findings struct {
	result VerifyReport

	mu     sync.Mutex
	counts [kinds]int64
	lists  [kinds]shortlist[Finding]
}

func newFindings(v *verification) *findings {
	f := &findings{result: VerifyReport{Scope: v.Scope}}
	for k := range kinds {
		f.lists[k] = shortlist[Finding]{limit: v.config.Listed, order: func(a, b Finding) int { return a.position().compare(b.position()) }}
	}
	for _, p := range v.pairs {
		f.result.Partitions = append(f.result.Partitions, PartitionReport{
			Partition: p.partition, Held: p.in.held, Judged: Range{p.in.held.To, p.in.held.To},
			Coverage: Coverage{InputRecords: p.in.records, OutputRecords: p.out.records},
		})
	}
	return f
}

func (f *findings) partition(p int32) *PartitionReport { return &f.result.Partitions[p] }

func (f *findings) add(k kind, finding Finding) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.counts[k]++
	f.lists[k].offer(finding)
}

// settle notes the fate of a record that no other copy excuses or accuses.
func (f *findings) settle(s *sighting) {
	switch s.fate & fateMask {
	case moved:
		f.add(reordered, findingOf(s))
	case changed:
		f.add(altered, findingOf(s))
	case missing:
		f.add(lost, findingOf(s))
	case pending:
		p := f.partition(s.Partition)
		p.Pending, p.Judged.To = p.Pending+1, min(p.Judged.To, s.Offset)
	default:
	}
}

func (f *findings) undecided(s *sighting) { f.partition(s.Partition).Undecided++ }

func (f *findings) report() *VerifyReport {
	r := &f.result
	for k, findings := range [kinds]*Findings{
		lost: &r.Lost, repeated: &r.Repeated, reordered: &r.Reordered, altered: &r.Altered, foreign: &r.Foreign, late: &r.Late,
	} {
		if *findings = (Findings{f.counts[k], f.lists[k].list()}); kind(k) != late {
			r.Faults += findings.Count
		}
	}
	for i := range r.Partitions {
		r.add(&r.Partitions[i].Coverage)
	}
	r.Whole = r.Unjudged()+r.EarlierOutput == 0
	return r
}
