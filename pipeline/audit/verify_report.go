package audit

import (
	"cmp"
	"math"
	"sync"
	"time"

	"github.com/kdedup/kdedup/pipeline"
)

// Verdict sums a verification up.
type Verdict string

// The verdicts.
const (
	// Right says that every record was judged, and that there is no fault.
	Right Verdict = "right"
	// PartlyJudged says that there is no fault, and that the records which were left out are known to be still
	// to come, or lie where the topics no longer show what happened.
	PartlyJudged Verdict = "partly_judged"
	// NotProven says that no fault was found, but that nothing was judged, or that pending records may be lost: the
	// group is unknown, or has not finished a repair.
	NotProven Verdict = "not_proven"
	// Wrong says that there are faults.
	Wrong Verdict = "wrong"
)

// Passed reports whether something was judged, and nothing is or may be amiss.
func (v Verdict) Passed() bool { return v == Right || v == PartlyJudged }

// VerifyReport is what a verification found.
type VerifyReport struct {
	Verdict Verdict        `json:"verdict"`
	Scope   pipeline.Scope `json:"scope"`
	// Group is nil if no group's positions could be read, and NoGroup then says why.
	Group   *GroupReport `json:"group"`
	NoGroup string       `json:"no_group,omitempty"`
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

	// Overused are the ids that count as none. Their kept records are no repeats, and a missing one is lost unless
	// a kept one has its value.
	Overused OverusedIDs `json:"overused"`
	// Repair is nil unless events with those ids are lost.
	Repair *Repair `json:"repair,omitempty"`
}

// Repair describes the rebuild that delivers the lost events of overused ids.
type Repair struct {
	// From is not after the first of them. It is zero if only the input's start is sure to be.
	From time.Time `json:"from,omitzero"`
	// Without says that the rebuild must be told of the ids that are not known to the group.
	Without bool `json:"without"`
}

// Coverage counts the records that were read, and those of them that could not be judged.
type Coverage struct {
	InputRecords  int64 `json:"input_records"`
	OutputRecords int64 `json:"output_records"`
	DeadLetters   int64 `json:"dead_letters"`
	// BeforeStart counts the input's offsets before the group's start. They are not read, and are in no other count.
	BeforeStart int64 `json:"before_start"`
	// Untimed input records have no timestamp.
	Untimed int64 `json:"untimed"`
	// Repaired records were delivered out of order by a repair, which is no fault.
	Repaired int64 `json:"repaired"`
	// Earlier and EarlierOutput are before Since, or before the point from which both topics are whole.
	Earlier       int64 `json:"earlier"`
	EarlierOutput int64 `json:"earlier_output"`
	// Pending records are missing, but neither the group's position nor the output has passed them. So are those past
	// the position that a repair is to read again, or that may be dead letters on their way.
	Pending int64 `json:"pending"`
	// Undecided records are missing, perhaps for an original that is pending or has been deleted.
	Undecided int64 `json:"undecided"`
}

// Unjudged counts the input records that were not judged.
func (c *Coverage) Unjudged() int64 { return c.Earlier + c.Pending + c.Undecided }

// JudgedRecords counts the others.
func (c *Coverage) JudgedRecords() int64 { return c.InputRecords - c.Unjudged() }

func (c *Coverage) add(more *Coverage) {
	c.InputRecords += more.InputRecords
	c.OutputRecords += more.OutputRecords
	c.DeadLetters += more.DeadLetters
	c.BeforeStart += more.BeforeStart
	c.Untimed += more.Untimed
	c.Repaired += more.Repaired
	c.Earlier += more.Earlier
	c.EarlierOutput += more.EarlierOutput
	c.Pending += more.Pending
	c.Undecided += more.Undecided
}

// PartitionReport says how much of a partition was judged. Its ranges are of the input.
type PartitionReport struct {
	Partition int32 `json:"partition"`
	// Held is what the partition holds, from where the group began.
	Held Range `json:"held"`
	// Position is the group's, if that is known.
	Position *int64 `json:"position,omitempty"`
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

	overused overusedList
	// firstLost is the earliest time of an overused id's lost event, or zero if one has no time of its own.
	firstLost int64

	mu     sync.Mutex
	counts [kinds]int64
	lists  [kinds]shortlist[Finding]
}

func newFindings(v *verification) *findings {
	f := &findings{
		result:   VerifyReport{Scope: v.Scope, Group: v.group.report, NoGroup: v.group.unknown},
		overused: newOverusedList(v.config.Listed), firstLost: math.MaxInt64,
	}
	for k := range kinds {
		f.lists[k] = shortlist[Finding]{limit: v.config.Listed, order: func(a, b Finding) int { return a.position().compare(b.position()) }}
	}
	for _, p := range v.pairs {
		f.result.Partitions = append(f.result.Partitions, PartitionReport{
			Partition: p.partition, Held: p.in.held, Judged: Range{p.in.held.To, p.in.held.To},
			Coverage: Coverage{
				InputRecords: p.in.records, OutputRecords: p.out.records,
				BeforeStart: v.input.skipped[p.partition], Untimed: p.in.untimed,
			},
		})
		if position, known := v.group.positions[p.partition]; known {
			f.partition(p.partition).Position = &position
		}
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

// loseTo notes that a lost event has an overused id.
func (f *findings) loseTo(id *OverusedID, s *sighting) {
	id.Lost++
	f.firstLost = min(f.firstLost, s.time)
	if s.fate&guessed != 0 {
		f.firstLost = 0
	}
	f.result.Repair = cmp.Or(f.result.Repair, new(Repair))
	f.result.Repair.Without = f.result.Repair.Without || !id.KnownToGroup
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
	r.Overused = f.overused.report()
	if r.Repair != nil && f.firstLost > 0 && f.firstLost < time.Now().UnixMilli() {
		r.Repair.From = time.UnixMilli(f.firstLost).Truncate(time.Second).UTC()
	}
	r.Verdict = r.verdict()
	return r
}

func (r *VerifyReport) verdict() Verdict {
	switch {
	case r.Faults > 0:
		return Wrong
	case r.JudgedRecords() == 0, r.Pending > 0 && (r.Group == nil || r.Group.Repairing):
		return NotProven
	case r.Whole:
		return Right
	}
	return PartlyJudged
}
