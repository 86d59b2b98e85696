package plan

import (
	"errors"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

const producer = 77

func span(from, to int64) spec.Span { return spec.Span{From: from, To: to} }

// tenPlanned has ten undelivered records in one stream, whose target is noted up to offset 100.
func tenPlanned(number int64) *Book {
	book := &Book{Table: Table{}}
	book.Open(source, Stream{Producer: producer, Epoch: 2, Number: number, Offset: 100})
	book.Plan(source, Step{End: spec.Position{Next: 10, Clock: 600, Latest: 700}, Oldest: 500, Runs: []Run{{Span: span(0, 10)}}})
	return book
}

func TestFindGoesByTheProducersOwnNumbers(t *testing.T) {
	for _, number := range []int64{0, 40, math.MaxInt32 - 3, math.MaxInt32, 1 << 31, 1<<33 - 5} {
		// own is a batch whose first record lies so far past the first undelivered one.
		own := func(from, to, past int64) spec.Seen {
			return spec.Seen{Span: span(from, to), Producer: producer, Epoch: 2, Sequence: int32((number + past) & math.MaxInt32)}
		}
		inEpoch := func(epoch int16, b spec.Seen) spec.Seen {
			b.Epoch = epoch
			return b
		}
		foreign := func(from, to int64) spec.Seen { return spec.Seen{Span: span(from, to), Producer: 5, Epoch: 9} }
		type seen = []spec.Seen
		for name, c := range map[string]struct {
			end     int64
			batches seen
			want    string // arrived, unsure, repeated and foreign
		}{
			"nothing":                     {100, nil, "0 0 0 0"},
			"all":                         {110, seen{own(100, 110, 0)}, "10 0 0 0"},
			"some, among others":          {120, seen{own(100, 103, 0), foreign(103, 116), own(116, 120, 3)}, "7 0 0 13"},
			"a batch twice":               {108, seen{own(100, 104, 0), own(104, 108, 0)}, "4 0 4 0"},
			"batches that overlap":        {110, seen{own(100, 104, 0), own(104, 110, 2)}, "8 0 2 0"},
			"a stale batch":               {107, seen{own(100, 102, 0), own(102, 107, -5)}, "2 0 5 0"},
			"an earlier epoch":            {104, seen{inEpoch(1, own(100, 104, 0))}, "0 0 4 0"},
			"a hole before a later batch": {108, seen{own(105, 108, 5)}, "8 0 0 0"},
			"a hole after the last":       {109, seen{own(100, 102, 0), foreign(105, 109)}, "2 3 0 4"},
			"a hole at the end":           {106, seen{own(100, 102, 0)}, "2 4 0 0"},
			"a hole wider than the plan":  {5000, nil, "0 10 0 0"},
			"more than is planned":        {111, seen{own(100, 111, 0)}, "overtaken"},
			"a later epoch":               {101, seen{inEpoch(3, own(100, 101, 0))}, "overtaken"},
		} {
			book := tenPlanned(number)
			f, err := book.Table[source].Find(0, spec.Sight{End: c.end, Batches: c.batches})
			got := fmt.Sprint(f.Count, f.Unsure, f.Repeated, f.Foreign)
			if errors.Is(err, ErrOvertaken) {
				got = "overtaken"
			}
			if got != c.want {
				t.Errorf("%s, from number %d: got %s, want %s", name, number, got, c.want)
			}
			if err != nil {
				continue
			}
			book.Note(source, f.Note)
			if p := book.Table[source]; p.Reached.Next != f.Count || p.Streams[0].Number != number+f.Count || p.Streams[0].Offset != c.end {
				t.Errorf("%s, from number %d: noted, the progress is %+v", name, number, p)
			}
		}
	}
}

func TestTheClockMovesOnlyWithAWholeStep(t *testing.T) {
	book := tenPlanned(0)
	book.Note(source, Note{Count: 9})
	before := book.Table[source].Reached
	book.Note(source, Note{Count: 1})
	if after := book.Table[source].Reached; before != (spec.Position{Next: 9}) || after != (spec.Position{Next: 10, Clock: 600, Latest: 700}) {
		t.Errorf("got %v, and then %v", before, after)
	}
}

func TestAStreamEndsWithItsLastEpoch(t *testing.T) {
	book := &Book{Table: Table{}}
	book.Open(source, Stream{Producer: 1, Epoch: math.MaxInt16, Number: 8})
	book.Open(source, Stream{Producer: 2, Epoch: math.MaxInt16 - 1, Number: 8})
	book.Amend(source)
	if streams := book.Table[source].Streams; len(streams) != 1 || streams[0] != (Stream{Producer: 2, Epoch: math.MaxInt16}) {
		t.Errorf("the streams are %+v", streams)
	}
	book.Amend(source)
	if streams := book.Table[source].Streams; len(streams) != 0 {
		t.Errorf("the streams are %+v", streams)
	}
}

func TestABequestHasWhatLagsAndNothingElse(t *testing.T) {
	book := &Book{Table: Table{}}
	book.Open(source, Stream{})
	book.Open(source, Stream{})
	book.SetAside(source, []Run{one(1, spec.DeadLetter), one(9, spec.Pass)})
	letter := one(1, spec.DeadLetter)
	letter.Stream = 1
	book.Plan(source, Step{End: spec.Position{Next: 6}, Runs: []Run{{Span: span(0, 1)}, letter, {Span: span(2, 6)}}})
	book.Note(source, Note{Count: 3})
	book.Amend(source)
	want := &Progress{Reached: spec.Position{Next: 1}, Sent: 4, Aside: []Run{letter, {Span: span(2, 4), Fate: spec.Done}}}
	if got := book.Table[source].Bequest(); asJSON(Table{0: got}) != asJSON(Table{0: want}) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAProducerIsForgettableByItsRecordsAge(t *testing.T) {
	now := time.UnixMilli(1e12)
	fresh, old := now.Add(-time.Minute).UnixMilli(), now.Add(-2*time.Hour).UnixMilli()
	for _, c := range []struct {
		last, oldest int64
		want         bool
	}{{0, fresh, false}, {fresh, fresh, false}, {old, fresh, true}, {fresh, old, true}, {0, old, true}} {
		p := tenPlanned(0).Table[source]
		p.Streams[0].LastTime, p.Steps[0].Oldest = c.last, c.oldest
		if got := p.Forgettable(0, now); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}

func TestMalformedChangesAreRefused(t *testing.T) {
	whole := tenPlanned(0).Take()
	noted := tenPlanned(0)
	noted.Take()
	noted.Note(source, Note{Count: 6})
	note := noted.Take()
	for name, changes := range map[string]string{
		"cut short":                  string(whole[:len(whole)-1]),
		"a note with no stream":      string(note),
		"more noted than is planned": string(whole) + string(note) + string(note),
		"an unknown kind":            "\x7e\x00",
	} {
		if err := (Table{}).Apply([]byte(changes)); err == nil {
			t.Errorf("%s: it was taken", name)
		}
	}
}
