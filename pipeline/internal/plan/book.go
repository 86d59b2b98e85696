package plan

import (
	"encoding/json"
	"errors"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/varint"
)

// Table holds progress by source.
type Table map[int32]*Progress

// Of returns a source's progress. One that the table lacks begins at offset 0.
func (t Table) Of(source int32) *Progress {
	if t[source] == nil {
		t[source] = new(Progress)
	}
	return t[source]
}

// Clone returns a copy that shares nothing.
func (t Table) Clone() Table {
	clone := Table{}
	for source, p := range t {
		clone[source] = p.Clone()
	}
	return clone
}

// Positions returns how far each source is delivered, in Kafka's offsets.
func (t Table) Positions() map[int32]spec.Position {
	positions := map[int32]spec.Position{}
	for source, p := range t {
		at := p.Reached
		at.Next = p.Resumption()
		positions[source] = at.InKafka()
	}
	return positions
}

// Sound is [Progress.Sound] for every source.
func (t Table) Sound() bool {
	for _, p := range t {
		if p == nil || !p.Sound() {
			return false
		}
	}
	return true
}

// The kinds of change. Numbers are coded against the progress that they change.
const (
	kindSet = iota
	kindOpen
	kindAside
	kindStep
	kindNote
	kindAmend
	kindRemove
	kindUnquiet
	kindQuiet
	kindLeader
	kindEra
	kindRecall
	kindWeighedStep // a step whose evidence is not the expected
)

// Book is a table with the changes that are not logged yet. It changes the table by applying what it will log,
// so a lane that commits and one that replays cannot differ.
type Book struct {
	Table   Table
	changes []byte
}

// Take returns the changes since the last call, for [Table.Apply].
func (b *Book) Take() (changes []byte) {
	changes, b.changes = b.changes, nil
	return changes
}

func (b *Book) change(kind int64, source int32, body func([]byte) []byte) {
	from := len(b.changes)
	b.changes = body(varint.Append(b.changes, kind, int64(source)))
	if err := b.Table.Apply(b.changes[from:]); err != nil {
		panic(err)
	}
}

// Set replaces a source's progress.
func (b *Book) Set(source int32, p *Progress) {
	b.change(kindSet, source, func(dst []byte) []byte { return appendJSON(dst, p) })
}

// Remove takes a source out of the table.
func (b *Book) Remove(source int32) {
	b.change(kindRemove, source, func(dst []byte) []byte { return dst })
}

// Open adds a stream.
func (b *Book) Open(source int32, s Stream) {
	b.change(kindOpen, source, func(dst []byte) []byte { return appendJSON(dst, &s) })
}

// SetAside fixes the fate of records that are neither planned nor set aside yet.
func (b *Book) SetAside(source int32, runs []Run) {
	from := b.Table.Of(source).Planned().Next
	b.change(kindAside, source, func(dst []byte) []byte { return appendRuns(dst, from, runs) })
}

// Plan adds a step.
func (b *Book) Plan(source int32, step Step) {
	was, end := b.Table.Of(source).Planned(), step.End
	kind, expected := int64(kindStep), expectedEvidence(was, end.Next)
	if end.Evidence != expected {
		kind = kindWeighedStep
	}
	b.change(kind, source, func(dst []byte) []byte {
		if kind == kindWeighedStep {
			dst = appendEvidence(dst, end.Evidence, expected)
		}
		dst = varint.Append(dst, end.Next-was.Next, end.Clock-was.Clock, end.Latest-was.Latest,
			int64(end.Leader-was.Leader), end.Latest-step.Oldest)
		return appendRuns(dst, was.Next, step.Runs)
	})
}

// Note takes records of a stream as delivered.
func (b *Book) Note(source int32, n Note) {
	s := b.Table.Of(source).Streams[n.Stream]
	b.change(kindNote, source, func(dst []byte) []byte {
		return varint.Append(dst, int64(n.Stream), n.Count, n.Offset-s.Offset-n.Count, n.LastTime-s.LastTime)
	})
}

// SetUnquiet sets [Progress.Unquiet].
func (b *Book) SetUnquiet(source int32, unquiet bool) {
	kind := int64(kindQuiet)
	if unquiet {
		kind = kindUnquiet
	}
	b.change(kind, source, func(dst []byte) []byte { return dst })
}

// Amend takes every undelivered record out of a source's plan. It may change the indexes of the streams.
// The caller must have waited until it is quiet, and then have looked at every stream that has such records.
func (b *Book) Amend(source int32) {
	b.change(kindAmend, source, func(dst []byte) []byte { return dst })
}

// SetLeader sets [Progress.Leader].
func (b *Book) SetLeader(source int32, leader spec.Leader) {
	b.change(kindLeader, source, func(dst []byte) []byte { return varint.Append(dst, int64(leader)) })
}

// BeginEra has a source whose plan is finished go on at one of Kafka's offsets, in its next era.
func (b *Book) BeginEra(source int32, offset int64) {
	b.change(kindEra, source, func(dst []byte) []byte { return varint.Append(dst, offset) })
}

// Recall adds to [Progress.Recalled].
func (b *Book) Recall(source int32, kept spec.Span) {
	b.change(kindRecall, source, func(dst []byte) []byte { return varint.Append(dst, kept.From, kept.To) })
}

var errMalformed = errors.New("a change to a plan is malformed")

// Apply makes the changes that a [Book] has recorded. After an error the table is of no use.
func (t Table) Apply(changes []byte) error {
	for r := (varint.Reader{Rest: changes}); len(r.Rest) > 0; {
		kind, source := r.Int(), int32(r.Int())
		if kind == kindRemove && r.Err == nil {
			delete(t, source)
		} else if source < 0 || !t.Of(source).apply(kind, &r) || r.Err != nil {
			return errMalformed
		}
	}
	return nil
}

func (p *Progress) apply(kind int64, r *varint.Reader) (sound bool) {
	switch kind {
	case kindSet:
		*p = Progress{}
		return json.Unmarshal(r.Bytes(), p) == nil && p.Sound()
	case kindOpen:
		var s Stream
		sound = json.Unmarshal(r.Bytes(), &s) == nil
		p.Streams = append(p.Streams, s)
		return sound
	case kindAside:
		from := p.Planned().Next
		runs := readRuns(r, from)
		return rise(runs, spec.Span{From: from, To: Everything.To}) && p.setAside(runs)
	case kindStep:
		return p.applyStep(r, evidenceSteps{})
	case kindWeighedStep:
		return p.applyStep(r, readEvidenceSteps(r))
	case kindNote:
		return p.applyNote(r)
	case kindUnquiet, kindQuiet:
		p.Unquiet = kind == kindUnquiet
		return true
	case kindLeader:
		p.Leader = spec.Leader(r.Int())
		return true
	case kindEra:
		return p.beginEra(r.Int())
	case kindRecall:
		p.recall(spec.Spans{{From: r.Int(), To: r.Int()}})
		return true
	case kindAmend:
		p.amend()
		return true
	}
	return false
}

func (p *Progress) applyStep(r *varint.Reader, evidence evidenceSteps) (sound bool) {
	was := p.Planned()
	var step Step
	step.End = spec.Position{
		Next: was.Next + r.Int(), Clock: was.Clock + r.Int(), Latest: was.Latest + r.Int(),
		Leader: was.Leader + spec.Leader(r.Int()),
	}
	step.End.Evidence = evidence.from(expectedEvidence(was, step.End.Next))
	step.Oldest = step.End.Latest - r.Int()
	step.Runs = readRuns(r, was.Next)
	if !p.canFollow(was.Next, step) {
		return false
	}
	p.plan(step)
	return true
}

func (p *Progress) applyNote(r *varint.Reader) (sound bool) {
	stream, count := r.Int(), r.Int()
	if stream < 0 || stream >= int64(len(p.Streams)) || count < 0 {
		return false
	}
	s := &p.Streams[stream]
	return p.note(Note{Stream: int(stream), Count: count, Offset: s.Offset + count + r.Int(), LastTime: s.LastTime + r.Int()})
}

func appendJSON[T *Progress | *Stream](dst []byte, value T) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // strings and numbers only
	}
	return varint.AppendBytes(dst, text)
}

const fateBits = 3

func appendRuns(dst []byte, from int64, runs []Run) []byte {
	dst = varint.Append(dst, int64(len(runs)))
	for _, run := range runs {
		dst = varint.Append(dst, run.From-from, run.To-run.From, int64(run.Stream)<<fateBits|int64(run.Fate))
		switch run.Fate {
		case spec.Drop:
			dst = varint.Append(dst, int64(run.Original.Partition), run.From-run.Original.Offset)
		case spec.DeadLetter:
			dst = varint.AppendBytes(dst, []byte(run.Reason))
		default:
		}
		from = run.To
	}
	return dst
}

func readRuns(r *varint.Reader, from int64) []Run {
	runs := make([]Run, r.Count())
	for i := range runs {
		run := &runs[i]
		run.From = from + r.Int()
		run.To = run.From + r.Int()
		code := r.Int()
		run.Stream, run.Fate = int(code>>fateBits), spec.Fate(code&(1<<fateBits-1))
		switch run.Fate {
		case spec.Drop:
			run.Original = dedup.Origin{Partition: int32(r.Int()), Offset: run.From - r.Int()}
		case spec.DeadLetter:
			run.Reason = string(r.Bytes())
		default:
		}
		from = run.To
	}
	return runs
}
