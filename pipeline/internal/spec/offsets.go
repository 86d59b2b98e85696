package spec

import (
	"cmp"
	"fmt"
	"slices"
)

// Span is a range of offsets, without its end.
type Span struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

// Empty reports whether the span has no offset.
func (s Span) Empty() bool { return s.From >= s.To }

// Within returns the part of the span that lies in another. It may be empty.
func (s Span) Within(other Span) Span { return Span{max(s.From, other.From), min(s.To, other.To)} }

// Spans is a set of offsets: spans that are in order, and neither are empty nor overlap.
type Spans []Span

// Union makes a set of any spans.
func Union(spans ...Span) (set Spans) {
	for _, s := range slices.SortedFunc(slices.Values(spans), func(a, b Span) int { return cmp.Compare(a.From, b.From) }) {
		set = set.Add(s)
	}
	return set
}

// Add appends a span that begins no earlier than the set's last.
func (set Spans) Add(s Span) Spans {
	last := len(set) - 1
	switch {
	case s.Empty():
	case last >= 0 && s.From <= set[last].To:
		set[last].To = max(set[last].To, s.To)
	default:
		set = append(set, s)
	}
	return set
}

// From returns the spans that end above an offset.
func (set Spans) From(offset int64) Spans {
	first, _ := slices.BinarySearchFunc(set, offset+1, func(s Span, end int64) int { return cmp.Compare(s.To, end) })
	return set[first:]
}

// Past returns the first offset from this one on that is not in the set.
func (set Spans) Past(offset int64) int64 {
	for _, s := range set.From(offset) {
		if s.From > offset {
			break
		}
		offset = s.To
	}
	return offset
}

// Has reports whether an offset is in the set.
func (set Spans) Has(offset int64) bool { return len(set) > 0 && set.Past(offset) != offset }

// Within returns the offsets of a span that are in the set.
func (set Spans) Within(span Span) (inside Spans) {
	for _, s := range set.From(span.From) {
		if s.From >= span.To {
			break
		}
		inside = inside.Add(s.Within(span))
	}
	return inside
}

// Lacks returns the offsets of a span that are not in the set.
func (set Spans) Lacks(span Span) (outside Spans) {
	for _, s := range set.Within(span) {
		outside = outside.Add(Span{span.From, s.From})
		span.From = s.To
	}
	return outside.Add(span)
}

// Position is how far a source has been copied.
type Position struct {
	// Next is the first offset that is not handled yet.
	Next int64 `json:"next"`
	// Clock is the time that the source has reached, or 0 if that is unknown.
	Clock int64 `json:"clock"`
	// Latest is the highest time so far, but for strays that the source has left behind.
	Latest int64 `json:"latest"`
	Evidence
	// Leader is that of the last batch that was read.
	Leader Leader `json:"leader,omitempty"`
}

// Evidence is what a source's records have shown of its time, beside its clock. It is stored so that it can add up over
// many short runs. Zero means unknown.
type Evidence struct {
	// Candidate is the clock's next reading, and Lead how many more records have borne it out than have not.
	Candidate int64 `json:"candidate,omitempty"`
	Lead      int64 `json:"lead,omitempty"`
	// Behind is about how old the last records were when they were read, in milliseconds.
	Behind int64 `json:"behind,omitempty"`
	// Stray is the highest time that Latest has had and given up.
	Stray int64 `json:"stray,omitempty"`
}

// Skip is a range of a source's offsets as users write it, with both ends included.
type Skip struct {
	Partition int32
	From, To  int64
}

// SkipOf names a span of a source.
func SkipOf(source int32, span Span) Skip {
	return Skip{source, InKafka(span.From), InKafka(span.To - 1)}
}

func (s Skip) String() string {
	if s.From == s.To {
		return fmt.Sprintf("%d:%d", s.Partition, s.From)
	}
	return fmt.Sprintf("%d:%d-%d", s.Partition, s.From, s.To)
}
