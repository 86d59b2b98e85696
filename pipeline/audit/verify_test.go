package audit

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline"
)

func (r rules) verify(t *testing.T, in, out topic, config VerifyConfig) *VerifyReport {
	t.Helper()
	return r.verifySources(t, in.source(false), out.source(false), config)
}

func (r rules) verifySources(t *testing.T, in, out *source, config VerifyConfig) *VerifyReport {
	t.Helper()
	return runVerification(t, &verification{job: r.job(t), config: config, input: in, output: out})
}

func runVerification(t *testing.T, v *verification) *VerifyReport {
	t.Helper()
	v.config.Listed = 5
	report, err := v.run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func asJSON[T any](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}

// spell lists the findings as KIND PARTITION:INPUT:OUTPUT.
func spell(r *VerifyReport) string {
	var found []string
	for name, findings := range map[string]Findings{
		"lost": r.Lost, "repeated": r.Repeated, "reordered": r.Reordered, "altered": r.Altered, "foreign": r.Foreign, "late": r.Late,
	} {
		for _, f := range findings.Listed {
			found = append(found, fmt.Sprintf("%s %d:%s:%s", name, f.Partition, asJSON(f.InputOffset), asJSON(f.OutputOffset)))
		}
	}
	slices.Sort(found)
	return strings.ReplaceAll(strings.Join(found, ", "), "null", "-")
}

func wantNoFault(t *testing.T, r *VerifyReport) {
	t.Helper()
	if r.Faults > 0 {
		t.Fatalf("%d faults in a right output: %s\n%s", r.Faults, spell(r), asJSON(r.Partitions))
	}
}

func wantRight(t *testing.T, r *VerifyReport) {
	t.Helper()
	if wantNoFault(t, r); !r.Whole || r.Late.Count > 0 {
		t.Fatalf("not all was judged, or some is late: %s", asJSON(r))
	}
}

func TestVerifyPassesARightOutput(t *testing.T) {
	eachWorld(t, 80, func(t *testing.T, w *world) {
		wantRight(t, w.verify(t, w.in, w.kept.renumbered(), VerifyConfig{}))
	})
}

// isRight is the naive judge of an output that is some of its input's records.
func (w *world) isRight(kept topic) bool {
	all := slices.Concat(kept...)
	for _, r := range slices.Concat(w.in...) {
		if slices.Contains(kept[r.Partition], r) == slices.ContainsFunc(all, func(k record) bool { return w.excuses(w.in, k, r) }) {
			return false
		}
	}
	return true
}

// isUnique reports whether no other input record is identical, so that the output shows whether this one was kept.
func (w *world) isUnique(r record) bool {
	return !slices.ContainsFunc(w.in[r.Partition], func(other record) bool { return other != r && other.content() == r.content() })
}

func TestVerifyAgreesWithANaiveJudge(t *testing.T) {
	eachWorld(t, 80, func(t *testing.T, w *world) {
		kept := w.kept.clone()
		toggle := func(r record) {
			at, found := slices.BinarySearchFunc(kept[r.Partition], r, func(a, b record) int { return a.compare(b.Position) })
			if found {
				kept[r.Partition] = slices.Delete(kept[r.Partition], at, at+1)
			} else {
				kept[r.Partition] = slices.Insert(kept[r.Partition], at, r)
			}
		}
		// Changing one or two records of an id gives faults, and also other right outputs.
		all := slices.Concat(w.in...)
		id := all[w.rng.IntN(len(all))].id
		all = slices.DeleteFunc(all, func(r record) bool { return r.id != id || !w.isUnique(r) })
		for _, i := range w.rng.Perm(len(all))[:min(len(all), 1+w.rng.IntN(2))] {
			toggle(all[i])
		}
		r := w.verify(t, w.in, kept.renumbered(), VerifyConfig{Complete: true})
		if right := w.isRight(kept); right != (r.Faults+r.Late.Count == 0) {
			t.Fatalf("the output is right: %v; the findings are %q", right, spell(r))
		}
	})
}

// pick returns a place in the output, away from its ends, whose record passes a test.
func (w *world) pick(suits func(record) bool) (p int32, at int) {
	for {
		p = w.rng.Int32N(int32(len(w.kept)))
		if at = 8 + w.rng.IntN(len(w.kept[p])-16); suits(w.kept[p][at]) {
			return p, at
		}
	}
}

// hasOnlyTwins reports whether a record has an id, and every copy of it is identical and would be dropped for it.
func (w *world) hasOnlyTwins(r record) bool {
	return r.id != "" && !slices.ContainsFunc(slices.Concat(w.in...), func(other record) bool {
		return other.id == r.id && other != r && (other.content() != r.content() || !w.excuses(w.in, r, other))
	})
}

func TestVerifyNamesOneFaultOnce(t *testing.T) {
	eachWorld(t, 80, func(t *testing.T, w *world) {
		p, at := w.pick(w.hasOnlyTwins)
		victim, far := w.kept[p][at], 2+w.rng.IntN(6)
		restamped, rewritten := victim, victim
		restamped.time++
		rewritten.payload = -1
		without := func(out []record) []record { return slices.Delete(out, at, at+1) }
		for _, fault := range []struct {
			kind   string
			output int
			plant  func(out []record) []record
		}{
			{"lost", none, without},
			{"repeated", at + far, func(out []record) []record { return slices.Insert(out, at+far, victim) }},
			{"reordered", at + far, func(out []record) []record { return slices.Insert(without(out), at+far, victim) }},
			{"reordered", at - far, func(out []record) []record { return slices.Insert(without(out), at-far, victim) }},
			{"altered", at, func(out []record) []record { return slices.Replace(out, at, at+1, restamped) }},
			{"altered", at, func(out []record) []record { return slices.Replace(out, at, at+1, rewritten) }},
			{"foreign", at, func(out []record) []record { return slices.Insert(out, at, record{time: 1, key: "x", id: "x"}) }},
		} {
			out := w.kept.clone()
			out[p] = fault.plant(out[p])
			r := w.verify(t, w.in, out.renumbered(), VerifyConfig{Complete: true})
			got, want := spell(r), fmt.Sprintf("%s %d:%d:%d", fault.kind, p, victim.Offset, fault.output)
			if fault.kind == "foreign" {
				want = fmt.Sprintf("foreign %d:-:%d", p, at)
			}
			// Which of identical records is meant, or whether it moved or was lost for a later twin, cannot always be told.
			if r.Faults+r.Late.Count != 1 || (got != strings.Replace(want, ":-1", ":-", 1) && w.isUnique(victim)) {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	})
}

func TestVerifyWhileTheOutputLags(t *testing.T) {
	eachWorld(t, 80, func(t *testing.T, w *world) {
		out := w.kept.clone()
		for p := range out {
			out[p] = out[p][:w.rng.IntN(len(out[p]))]
		}
		r := w.verify(t, w.in, out.renumbered(), VerifyConfig{})
		if wantNoFault(t, r); r.Whole || r.Pending == 0 {
			t.Fatalf("a missing tail passes silently: %s", asJSON(r))
		}
		if r := w.verify(t, w.in, out.renumbered(), VerifyConfig{Complete: true}); r.Lost.Count == 0 {
			t.Fatalf("a missing tail is not lost from a complete output: %s", asJSON(r))
		}
	})
}

// isMostlyReplays reports an input in which a cut may leave no record whose place is certain.
func (w *world) isMostlyReplays() bool { return len(slices.Concat(w.in...)) > 3*steps/2 }

func TestVerifyAfterRetention(t *testing.T) {
	eachWorld(t, 0, func(t *testing.T, w *world) {
		in, out := w.in.clone(), w.kept.renumbered()
		for p := range in {
			in[p] = in[p][w.rng.IntN(2)*w.rng.IntN(len(in[p])/3):]
			out[p] = out[p][w.rng.IntN(2)*w.rng.IntN(len(out[p])/3):]
		}
		r := w.verify(t, in, out, VerifyConfig{Complete: true})
		if wantNoFault(t, r); w.isMostlyReplays() {
			return
		}
		again := out[0][len(out[0])-1]
		again.Offset++
		out[0] = append(out[0], again)
		if r := w.verify(t, in, out, VerifyConfig{Complete: true}); r.Faults+r.Late.Count == 0 && again.id != "" {
			t.Fatalf("a repeat in the overlap passes: %s", asJSON(r))
		}
	})
}

// compacted removes the records before a point that a later one with their key replaces.
func compacted(records []record, before int) (left []record) {
	for i, r := range records {
		if i >= before || r.key == "" || !slices.ContainsFunc(records[i+1:before], func(later record) bool { return later.key == r.key }) {
			left = append(left, r)
		}
	}
	return left
}

func TestVerifyAfterCompaction(t *testing.T) {
	eachWorld(t, 0, func(t *testing.T, w *world) {
		in, out := w.in.clone(), w.kept.renumbered()
		for p := range in {
			in[p], out[p] = compacted(in[p], w.rng.IntN(len(in[p])/2)), compacted(out[p], w.rng.IntN(len(out[p])/2))
		}
		r := w.verifySources(t, in.source(true), out.source(true), VerifyConfig{Complete: true})
		if wantNoFault(t, r); r.Unjudged() == r.InputRecords && !w.isMostlyReplays() {
			t.Fatalf("nothing was judged: %s", asJSON(r))
		}
	})
}

// script reads records such as "x@90": an id and its time in seconds. "!" is a tombstone. All have one key.
// "x*5@90" is five records with different ids, and "x@none" has no timestamp.
func script(partitions string) (t topic) {
	for partition := range strings.SplitSeq(partitions, "|") {
		var records []record
		for word := range strings.FieldsSeq(partition) {
			id, at, _ := strings.Cut(word, "@")
			after, _ := time.ParseDuration(at + "s")
			r := record{key: "k", id: strings.Trim(id, "!"), tombstone: id == "!", time: epoch + after.Milliseconds()}
			if at == "none" {
				r.time = -1
			}
			name, times, several := strings.Cut(id, "*")
			if !several {
				records = append(records, r)
			}
			count, _ := strconv.Atoi(times)
			for n := range count {
				r.id = fmt.Sprint(name, n)
				records = append(records, r)
			}
		}
		t = append(t, records)
	}
	return t.renumbered()
}

func TestVerifyCases(t *testing.T) {
	for _, c := range []struct {
		name, in, out, want string
		since               int64
	}{
		{name: "dropped for a later record", in: "x@0 y@1 x@2", out: "y@1 x@2", want: "lost 0:0:-"},
		{name: "dropped across a tombstone", in: "x@0 !@1 x@2 y@3", out: "x@0 !@1 y@3", want: "lost 0:2:-"},
		{name: "a tombstone is dropped", in: "!@0 !@0 y@3", out: "!@0 y@3", want: "lost 0:1:-"},
		{name: "a dropped copy extends the window", in: "x@0 x@40 x@80", out: "x@0", want: "lost 0:2:-"},
		{name: "kept in two partitions", in: "x@0|x@1", out: "x@0|x@1", want: "repeated 1:0:0"},
		{name: "in another partition", in: "x@0 y@1|z@1", out: "y@1|x@0 z@1", want: "foreign 1:-:0, lost 0:0:-"},
		{name: "an extra partition", in: "x@0", out: "x@0|y@1", want: "foreign 1:-:0"},
		{name: "delivered twice, however late", in: "x@0 y@100 z@101", out: "x@0 y@100 z@101 x@0", want: "repeated 0:0:3"},
		{name: "a swap among identical replays", in: "a@0 b@1 c@2 d@3 a@0 b@1 c@2 d@3", out: "a@0 c@2 b@1 d@3", want: "reordered 0:1:2"},
		{name: "a repaired past", since: 10, in: "a@0 b@1 c@2 d@10 b@11 e@12", out: "a@0 c@2 d@10 b@1 e@12"},
		{name: "an adopted past", since: 10, in: "a@0 d@10 a@11|b@1", out: "b@1 b@2 d@10|a@0"},
		{name: "a repeat of the past", since: 10, in: "a@0 a@11", out: "a@0 a@11", want: "repeated 0:1:1"},
		{name: "the past never had it", since: 10, in: "a@0 a@11 b@12", out: "b@12", want: "lost 0:1:-"},
	} {
		config := VerifyConfig{Complete: true}
		if c.since > 0 {
			config.Since = time.UnixMilli(epoch + 1000*c.since)
		}
		if got := spell(rules{time.Minute, pipeline.ScopeTopic}.verify(t, script(c.in), script(c.out), config)); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestVerifyCountsARepeatedBlockAndListsAFew(t *testing.T) {
	const events, block = 3 * inputSight, 4 * outputSight
	var once []record
	for i := range events {
		once = append(once, record{time: epoch + int64(i), id: fmt.Sprint(i)})
	}
	in, out := topic{slices.Concat(once, once)}, topic{slices.Concat(once[:2*block], once[block:])}
	r := rules{dedup.Forever, pipeline.ScopeTopic}.verify(t, in.renumbered(), out.renumbered(), VerifyConfig{Complete: true})
	if r.Faults != block || r.Repeated.Count != block || len(r.Repeated.Listed) != 5 || *r.Repeated.Listed[0].OutputOffset != 2*block {
		t.Errorf("want %d repeated, and got %s", block, asJSON(r))
	}
}
