package audit

import (
	"fmt"
	"slices"
	"testing"

	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

func repairedBelow(in topic, offsets ...int64) groupState {
	return groupAt(spec.Definition{Rebuilt: true, Repaired: byPartition(offsets...)}, in.ends()...)
}

func TestRepairedCases(t *testing.T) {
	for _, c := range []struct {
		name, in, out string
		below         int64
		want          string
	}{
		{"one repair", "a@0 b@1 c@2 d@3 e@4", "a@0 d@3 b@1 c@2 e@4", 4, "2 "},
		{"two repairs", "a@0 b@1 c@2 d@3 e@4 f@5", "a@0 d@3 c@2 e@4 b@1 f@5", 5, "2 "},
		{"with identical copies", "a@0 b@1 c@2 b@1 d@3 b@1", "a@0 c@2 b@1 d@3", 4, "1 "},
		{"a later copy had been kept", "a@0 b@1 c@2 b@3", "a@0 c@2 b@3", 4, "0 "},
		{"that copy does not count past the repair", "a@0 b@1 c@2 b@3", "a@0 c@2 b@3", 1, "0 lost 0:1:-"},
		{"identical records with no id", "a@0 @1 @1 b@2", "a@0 b@2 @1", 4, "1 "},
		{"different records with no id", "a@0 @1 @2 b@2", "a@0 b@2 @1", 4, "1 lost 0:2:-"},
		{"it arrives after its key's tombstone", "a@0 b@1 !@2 b@3 c@4", "a@0 !@2 c@4 b@1", 5, "1 "},
		{"a copy of it is kept after a tombstone", "a@0 a@1 !@2 a@1 c@4", "a@0 !@2 a@1 c@4", 5, "1 "},
		{"one is still missing", "a@0 b@1 c@2 d@3", "a@0 d@3 b@1", 4, "1 lost 0:2:-"},
		{"one is appended twice", "a@0 b@1 c@2 d@3", "a@0 c@2 b@1 b@1 d@3", 3, "1 repeated 0:1:3"},
		{"one that was there is appended", "a@0 b@1 c@2 d@3", "a@0 c@2 a@0 b@1 d@3", 3, "1 repeated 0:0:2"},
		{"a duplicate is appended", "a@0 a@1 c@2", "a@0 c@2 a@1", 3, "1 repeated 0:1:2"},
		{"disorder past the repair", "a@0 b@1 c@2 d@3 e@4 f@5", "a@0 c@2 b@1 e@4 f@5 d@3", 3, "1 reordered 0:3:5"},
		{"one comes after the repair's end", "a@0 b@1 c@2 d@3", "a@0 c@2 d@3 b@1", 3, "0 reordered 0:1:3"},
		{"a tombstone is out of order", "a@0 !@1 c@2 d@3", "a@0 c@2 d@3 !@1", 4, "0 reordered 0:1:3"},
		{"one is altered", "a@0 b@1 c@2 d@3", "a@0 c@2 b@9 d@3", 3, "0 foreign 0:-:2, lost 0:1:-"},
	} {
		in := script(c.in)
		r := aMinute.verifyGroup(t, in, script(c.out), repairedBelow(in, c.below))
		if got := fmt.Sprint(r.Repaired, " ", spell(r)); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

// repaired returns the right output as a repair leaves it: some records below an offset come after the others below it.
func (w *world) repaired() (out topic, g groupState) {
	all := slices.Concat(w.kept...)
	isAlone := func(r record) bool {
		return !slices.ContainsFunc(all, func(k record) bool {
			return k != r && (k.content() == r.content() || (r.id != "" && k.id == r.id && windowOf(w.window).spans(k.time, r.time)))
		})
	}
	var below []int64
	for _, kept := range w.kept {
		count := len(kept)/2 + w.rng.IntN(len(kept)/4)
		var first, appended []record
		for _, r := range kept[:count] {
			if !r.tombstone && w.rng.IntN(3) == 0 && isAlone(r) {
				appended = append(appended, r)
			} else {
				first = append(first, r)
			}
		}
		out, below = append(out, slices.Concat(first, appended, kept[count:])), append(below, kept[count].Offset)
	}
	return out, repairedBelow(w.in, below...)
}

func TestVerifyPassesARepairedOutput(t *testing.T) {
	eachWorld(t, 80, func(t *testing.T, w *world) {
		out, g := w.repaired()
		r := w.verifyGroup(t, w.in, out.renumbered(), g)
		if wantRight(t, r); r.Repaired == 0 {
			t.Fatalf("nothing is counted as repaired: %s", asJSON(r))
		}

		p, at := w.pick(w.hasOnlyTwins)
		victim := slices.Index(out[p], w.kept[p][at])
		for name, faulty := range map[string][]record{
			"lost":     slices.Delete(slices.Clone(out[p]), victim, victim+1),
			"repeated": slices.Insert(slices.Clone(out[p]), victim+1, out[p][victim]),
		} {
			wrong := out.clone()
			wrong[p] = faulty
			if r := w.verifyGroup(t, w.in, wrong.renumbered(), g); r.Faults+r.Late.Count == 0 {
				t.Errorf("a record that is %s passes: %s", name, asJSON(r))
			}
		}
	})
}

func TestVerifyPassesARepairedOutputAfterRetention(t *testing.T) {
	eachWorld(t, 0, func(t *testing.T, w *world) {
		out, g := w.repaired()
		in, out := w.in.clone(), out.renumbered()
		for p := range in {
			in[p] = in[p][w.rng.IntN(2)*w.rng.IntN(len(in[p])/3):]
			out[p] = out[p][w.rng.IntN(2)*w.rng.IntN(2*len(out[p])/3):]
		}
		wantNoFault(t, w.verifyGroup(t, in, out, g))
	})
}
