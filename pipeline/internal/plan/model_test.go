package plan

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

const source = 3

// model is the naive twin of a source's progress: it keeps each record by itself.
type model struct {
	planned, sent int64
	pending       map[int64]Run // the undelivered records
	aside         map[int64]Run
	recalled      map[int64]bool
	numbers       [spec.Destinations]int64
	epoch         int16
}

// twins makes the same random changes to a book and a model. Each fate has the stream of its own number.
type twins struct {
	model
	rng  *rand.Rand
	book Book
}

func newTwins(seed uint64) *twins {
	w := &twins{
		rng: rand.New(rand.NewPCG(seed, 1)), book: Book{Table: Table{}},
		model: model{pending: map[int64]Run{}, aside: map[int64]Run{}, recalled: map[int64]bool{}},
	}
	w.planned = w.rng.Int64N(3) * 1000
	w.book.Set(source, &Progress{Reached: spec.Position{Next: w.planned}})
	for fate := range spec.Destinations {
		w.book.Open(source, Stream{Target: Target{Topic: spec.Topic{Name: fmt.Sprint(fate)}}, Producer: int64(fate)})
	}
	return w
}

func (m *model) reached() int64 {
	return slices.Min(append(slices.Collect(maps.Keys(m.pending)), m.planned))
}

func one(offset int64, fate spec.Fate) Run {
	run := Run{Span: spec.Span{From: offset, To: offset + 1}, Fate: fate}
	switch fate {
	case spec.Drop:
		run.Original = dedup.Origin{Partition: int32(offset % 3), Offset: offset/2 - 5}
	case spec.DeadLetter:
		run.Reason = []string{"too_large", "no_id"}[offset/4%2]
	default:
	}
	return run
}

func (w *twins) plan() {
	end := w.planned + w.rng.Int64N(12)
	step := Step{End: spec.Position{Next: end, Clock: end * 10, Latest: end*10 + 5, Leader: spec.Leader(end / 20)}, Oldest: w.planned}
	for ; w.planned < end; w.planned++ {
		run, fixed := w.aside[w.planned]
		if !fixed {
			run = one(w.planned, []spec.Fate{spec.Keep, spec.Keep, spec.Keep, spec.Drop, spec.DeadLetter, spec.Pass}[w.rng.IntN(6)])
		}
		delete(w.recalled, w.planned)
		if run.Fate <= spec.DeadLetter {
			run.Stream = int(run.Fate)
			w.pending[w.planned], step.Runs = run, Extend(step.Runs, run)
		}
	}
	w.book.Plan(source, step)
}

// deliver keeps the rule that a record for a side topic waits for the output's records before it.
func (w *twins) deliver() {
	note, most := Note{Stream: w.rng.IntN(spec.Destinations), Offset: w.rng.Int64N(1000)}, w.rng.Int64N(10)
	for _, offset := range slices.Sorted(maps.Keys(w.pending)) {
		run := w.pending[offset]
		if note.Count == most || (run.Fate == spec.Keep && run.Stream != note.Stream) {
			break
		}
		if run.Stream == note.Stream {
			delete(w.pending, offset)
			note.Count, w.sent = note.Count+1, max(w.sent, offset+1)
		}
	}
	w.numbers[note.Stream] += note.Count
	w.book.Note(source, note)
}

func (w *twins) setAside() {
	var runs []Run
	for offset := w.planned; offset < w.planned+10; offset++ {
		if _, fixed := w.aside[offset]; !fixed && w.rng.IntN(4) == 0 {
			w.aside[offset] = one(offset, spec.DeadLetter+spec.Fate(w.rng.IntN(2)))
			runs = Extend(runs, w.aside[offset])
		}
	}
	w.book.SetAside(source, runs)
}

func (w *twins) amend() {
	reached := w.reached()
	for offset := reached; offset < w.planned; offset++ {
		run, undelivered := w.pending[offset]
		switch {
		case offset < w.sent && undelivered:
			w.aside[offset] = run
		case offset < w.sent:
			w.aside[offset] = one(offset, spec.Done)
		case undelivered && run.Fate == spec.Keep:
			w.recalled[offset] = true
		}
	}
	clear(w.pending)
	clear(w.numbers[:])
	w.planned, w.epoch = reached, w.epoch+1
	w.book.Amend(source)
}

func (w *twins) step() {
	[]func(){w.plan, w.plan, w.plan, w.deliver, w.deliver, w.deliver, w.deliver, w.deliver, w.setAside, w.amend}[w.rng.IntN(10)]()
}

// byRecord spreads runs out, from an offset on.
func byRecord(runs []Run, from int64) map[int64]Run {
	records := map[int64]Run{}
	for _, run := range runs {
		for offset := max(run.From, from); offset < run.To; offset++ {
			record := run
			record.Span, record.Stream = spec.Span{From: offset, To: offset + 1}, 0
			records[offset] = record
		}
	}
	return records
}

func (w *twins) differences() string {
	p, reached := w.book.Table[source], w.reached()
	values := func(records map[int64]Run) []Run { return slices.Collect(maps.Values(records)) }
	recalled := map[int64]bool{}
	for _, span := range p.Recalled {
		for offset := span.From; offset < span.To; offset++ {
			recalled[offset] = true
		}
	}
	part := spec.Span{From: reached + w.rng.Int64N(9), To: reached + 9 + w.rng.Int64N(9)}
	inPart := slices.DeleteFunc(values(w.pending), func(r Run) bool { return r.Within(part).Empty() })
	got := fmt.Sprintln(p.Sound(), p.Reached.Next, p.Planned().Next, p.Sent, recalled, byRecord(p.AsideIn(Everything), reached),
		byRecord(slices.Collect(p.Pending(Everything)), 0), byRecord(slices.Collect(p.Pending(part)), 0))
	want := fmt.Sprintln(true, reached, w.planned, w.sent, w.recalled, byRecord(values(w.aside), reached),
		byRecord(values(w.pending), 0), byRecord(inPart, 0))
	for stream, s := range p.Streams {
		own := slices.DeleteFunc(values(w.pending), func(r Run) bool { return r.Stream != stream })
		got += fmt.Sprintln(s.Number, s.Epoch, p.Undelivered(stream))
		want += fmt.Sprintln(w.numbers[stream], w.epoch, len(own))
	}
	if got == want {
		return ""
	}
	return fmt.Sprintf("got\n%swant\n%s", got, want)
}

func asJSON(t Table) string {
	text, _ := json.Marshal(t)
	return string(text)
}

func TestProgressAgreesWithANaiveModel(t *testing.T) {
	for seed := range uint64(200) {
		w := newTwins(seed)
		for step := range 60 {
			w.step()
			if differences := w.differences(); differences != "" {
				t.Fatalf("seed %d, step %d: %s", seed, step, differences)
			}
		}
	}
}

// A replay may begin at a snapshot, so the twin is now and then a copy that has been through JSON.
func TestChangesReplayToAnEqualTable(t *testing.T) {
	for seed := range uint64(200) {
		w, replayed := newTwins(seed), Table{}
		for step := range 60 {
			before := w.book.Table.Clone()
			was := asJSON(before)
			w.step()
			if asJSON(before) != was {
				t.Fatalf("seed %d, step %d: a change has reached a clone", seed, step)
			}
			if w.rng.IntN(3) > 0 {
				continue
			}
			if err := replayed.Apply(w.book.Take()); err != nil || asJSON(replayed) != asJSON(w.book.Table) {
				t.Fatalf("seed %d, step %d: error %v; replayed\n%s, want\n%s", seed, step, err, asJSON(replayed), asJSON(w.book.Table))
			}
			if w.rng.IntN(3) == 0 {
				replayed = Table{}
				if err := json.Unmarshal([]byte(asJSON(w.book.Table)), &replayed); err != nil {
					t.Fatal(err)
				}
			}
		}
	}
}

// Whatever a table takes leaves it sound, or the lane's next snapshot could not be read.
func FuzzApply(f *testing.F) {
	for seed := range uint64(4) {
		w := newTwins(seed)
		for range 12 {
			w.step()
		}
		w.book.Remove(source + 1)
		f.Add(w.book.Take())
	}
	f.Fuzz(func(t *testing.T, changes []byte) {
		table := Table{}
		if table.Apply(changes) != nil {
			return
		}
		if !table.Sound() {
			t.Fatalf("it is not sound: %s", asJSON(table))
		}
		book := Book{Table: table}
		for source := range table {
			book.Amend(source)
		}
		if !table.Sound() {
			t.Fatalf("amended, it is not sound: %s", asJSON(table))
		}
	})
}
