package decode_test

import (
	"fmt"
	"log/slog"
	"math"
	"strings"
	"testing"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/encode"
	"github.com/kdedup/kdedup/pipeline/internal/identity"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/security"
)

const now = 1_800_000_000_000

// example is one batch of source 3: two ids, a record with none, a large one, and another id.
type example struct {
	span   spec.Span
	source decode.Source
	noID   spec.NoIDPolicy
	limits spec.Limits
}

func destination(name string, bytes int) spec.Destination {
	return spec.Destination{Topic: spec.Topic{Name: name}, BatchBytes: bytes, Compression: "uncompressed", Before: math.MaxInt64, After: math.MaxInt64}
}

func (e example) decode(t *testing.T) *decode.Stretch {
	rule, err := identity.ParseRule([]string{"json:id"}, security.Registry{}, slog.Default())
	if err != nil {
		t.Fatal(err)
	}
	var values [][]byte
	for _, value := range []string{`{"id":"a"}`, `{"id":"b"}`, `{}`, `{"id":"c"}` + strings.Repeat(" ", 2000), `{"id":"d"}`} {
		values = append(values, []byte(value))
	}
	batches := batch.OfValues(values, now, 1<<20)
	batches[0].Sign(batch.NoProducer, -1)
	if !e.limits[spec.Keep].Used() {
		e.limits[spec.Keep] = destination("out", 1<<20)
	}
	if e.span.Empty() {
		e.span.To = 5
	}
	e.source.Number = 3
	job := &spec.Job{Input: "in", Output: "out", DeadLetter: e.limits[spec.DeadLetter].Topic.Name, NoID: e.noID}
	d := &spec.Definition{Lanes: 1}
	decoder := decode.NewDecoder(t.Context(), decode.Rules{Job: job, Definition: d, Rule: rule}, e.source)
	st := decoder.Unpack(e.span, batches)
	decoder.Sort(st, &e.limits, now)
	return st
}

// spell gives each record's offset, with * if it has an event, and any reason.
func spell(st *decode.Stretch) string {
	var text strings.Builder
	for _, r := range st.Records {
		fmt.Fprint(&text, r.Offset, map[bool]string{true: "*"}[r.Lane != decode.NoLane], r.Reason, " ")
	}
	return fmt.Sprintf("%sto=%d skipped=%d", &text, st.To, st.Counts.Skipped)
}

func TestWhatAStretchHolds(t *testing.T) {
	small := destination("out", 1000)
	for name, c := range map[string]struct {
		example
		want, fault string
	}{
		"all of a batch":  {example{}, "0* 1* 2 3* 4* to=5 skipped=0", ""},
		"part of a batch": {example{span: spec.Span{From: 1, To: 4}}, "1* 2 3* to=4 skipped=0", ""},
		"a gap after it":  {example{span: spec.Span{From: 4, To: 9}}, "4* to=9 skipped=0", ""},
		"skipped and done": {
			example{source: decode.Source{Skipped: spec.Spans{{From: 3, To: 4}}, Done: spec.Spans{{From: 0, To: 2}}}}, "2 4* to=5 skipped=1", "",
		},
		"all skipped":         {example{source: decode.Source{Skipped: spec.Spans{{From: 0, To: 5}}}}, "to=5 skipped=5", ""},
		"no id, and no mercy": {example{noID: spec.NoIDFail}, "0* 1* to=2 skipped=0", "--skip 3:2"},
		"no id, in a repair":  {example{noID: spec.NoIDFail, source: decode.Source{RepairUntil: 5}}, "0* 1* 2* 3* 4* to=5 skipped=0", ""},
		"refused":             {example{limits: spec.Limits{small}}, "0* 1* 2 to=3 skipped=0", `topic "out" refuses the record at offset 3`},
		"refused by both":     {example{limits: spec.Limits{small, {}, destination("dead", 1000)}}, "0* 1* 2 to=3 skipped=0", `topic "dead" refuses`},
		"dead letters": {
			example{noID: spec.NoIDDeadLetter, limits: spec.Limits{small, {}, destination("dead", 9000)}},
			"0* 1* 2no_id_missing 3refused_too_large 4* to=5 skipped=0", "",
		},
	} {
		st := c.decode(t)
		if got := spell(st); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
		if (st.Fault == nil) != (c.fault == "") || !strings.Contains(fmt.Sprint(st.Fault), c.fault) {
			t.Errorf("%s: the fault is %v, want %q", name, st.Fault, c.fault)
		}
	}
}

func TestASideRecordSaysWhereItWas(t *testing.T) {
	records := example{}.decode(t).Records[1:2]
	records[0].Fate, records[0].Original = spec.Drop, spec.Adopted(math.MaxInt32, 1<<61)
	input := strings.Repeat("t", 249)
	load := encode.Load{Input: input, Source: 3, Parts: [][]decode.Record{records}, Size: encode.Size(&records[0], input), Limit: 1 << 20}
	b := load.Batch()
	b.Sign(batch.NoProducer, -1)
	if len(b) > batch.HeaderSize+load.Size || b.Count() != 1 {
		t.Errorf("the batch has %d records in %d bytes, which Size gave as %d", b.Count(), len(b), load.Size)
	}
	err := b.Each(0, func(r *batch.Record) error {
		topic, at, ok := decode.Provenance(r)
		if want := (dedup.Origin{Partition: 3, Offset: 1}); !ok || topic != input || at != want || string(r.Value) != `{"id":"b"}` {
			t.Errorf("%s was at %v of %q (%v), want %v", r.Value, at, topic, ok, want)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
