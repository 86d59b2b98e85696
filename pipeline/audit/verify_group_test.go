package audit

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/kdedup/kdedup/pipeline"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

var aMinute = rules{time.Minute, pipeline.ScopeTopic}

func byPartition(offsets ...int64) map[int32]int64 {
	m := map[int32]int64{}
	for p, offset := range offsets {
		m[int32(p)] = offset
	}
	return m
}

// groupAt is a group with a definition, at a position in each partition.
func groupAt(d spec.Definition, offsets ...int64) groupState {
	positions := map[int32]spec.Position{}
	for p, offset := range offsets {
		positions[int32(p)] = spec.Position{Next: offset}
	}
	return stateOf(&d, positions)
}

func (t topic) ends() (ends []int64) {
	for _, records := range t {
		ends = append(ends, records[len(records)-1].Offset+1)
	}
	return ends
}

func (r rules) verifyGroup(t *testing.T, in, out topic, g groupState) *VerifyReport {
	t.Helper()
	return runVerification(t, &verification{job: r.job(t), group: g, input: in.source(false), output: out.source(false)})
}

func TestVerdicts(t *testing.T) {
	var plain spec.Definition
	late := spec.Definition{Start: byPartition(2)}
	rebuilt := spec.Definition{Rebuilt: true, Start: byPartition(2)}
	repairing := spec.Definition{Rebuilt: true, Repair: &spec.Repair{Until: byPartition(3)}}
	for _, c := range []struct {
		name, in, out string
		group         groupState
		want          string
	}{
		{"all is there", "a@0 b@1 a@2", "a@0 b@1", groupAt(plain, 3), "right "},
		{"all is there, with no group", "a@0 b@1 a@2", "a@0 b@1", groupState{}, "right "},
		{"a lost tail", "a@0 b@1 c@2", "a@0", groupAt(plain, 3), "wrong lost 0:1:-, lost 0:2:-"},
		{"an empty output", "a@0", "", groupAt(plain, 1), "wrong lost 0:0:-"},
		{"a tail that is partly lost", "a@0 b@1 c@2", "a@0", groupAt(plain, 2), "wrong lost 0:1:-"},
		{"lag", "a@0 b@1 c@2", "a@0", groupAt(plain, 1), "partly_judged "},
		{"lag or loss", "a@0 b@1 c@2", "a@0", groupState{}, "not_proven "},
		{"the output is ahead of the position", "a@0 b@1 c@2", "a@0 b@1 c@2", groupAt(plain, 1), "right "},
		{"a gap past the position", "a@0 b@1 c@2", "a@0 c@2", groupAt(plain, 1), "wrong lost 0:1:-"},
		{"dropped for a record that is on its way", "a@0 b@1|b@1", "a@0|", groupAt(plain, 2, 0), "partly_judged "},
		{"no input", "", "", groupAt(plain, 0), "not_proven "},
		{"nothing is copied yet", "a@0", "", groupAt(plain, 0), "not_proven "},
		{"a late start", "a@0 b@1 a@2 c@3", "a@2 c@3", groupAt(late, 4), "right "},
		{"a late start, and a replay", "a@0 b@1 b@1 a@0", "b@1 a@0", groupAt(late, 4), "right "},
		{"a late start, and its first record lost", "a@0 b@1 a@2 c@3", "c@3", groupAt(late, 4), "wrong lost 0:2:-"},
		{"a late start, and nothing since", "a@0 b@1", "", groupAt(late, 2), "not_proven "},
		{"a late start after another writer", "a@0 b@1 c@2 a@3 d@4", "b@9 a@0 a@0 c@2 d@4", groupAt(late, 5), "partly_judged "},
		{"a loss after another writer", "a@0 b@1 c@2 d@4", "b@9 a@0 c@2", groupAt(late, 4), "wrong lost 0:3:-"},
		{"a rebuild hides nothing", "a@0 b@1 c@2", "a@0 c@2", groupAt(rebuilt, 3), "wrong lost 0:1:-"},
		{"a repair that has yet to run", "a@0 b@1 c@2", "a@0 c@2", groupAt(repairing, 0), "not_proven "},
		{"a repair that has run in vain", "a@0 b@1 c@2", "a@0 c@2", groupAt(repairing, 3), "wrong lost 0:1:-"},
	} {
		r := aMinute.verifyGroup(t, script(c.in), script(c.out), c.group)
		if got := fmt.Sprint(r.Verdict, " ", spell(r)); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestPositionsTellLossFromLag(t *testing.T) {
	eachWorld(t, 80, func(t *testing.T, w *world) {
		out := w.kept.clone()
		var positions []int64
		for p := range out {
			delivered := 1 + w.rng.IntN(len(out[p])-1)
			positions = append(positions, w.rng.Int64N(out[p][delivered].Offset+1))
			out[p] = out[p][:delivered]
		}
		r := w.verifyGroup(t, w.in, out.renumbered(), groupAt(spec.Definition{}, positions...))
		if wantNoFault(t, r); !r.Verdict.Passed() {
			t.Fatalf("a group that lags does not pass: %s", asJSON(r))
		}
		r = w.verifyGroup(t, w.in, out.renumbered(), groupAt(spec.Definition{}, w.in.ends()...))
		if all := w.verify(t, w.in, out.renumbered(), VerifyConfig{Complete: true}); r.Lost.Count != all.Lost.Count || !r.Whole {
			t.Fatalf("a group at the end has lost %d events, and the report is %s", all.Lost.Count, asJSON(r))
		}
	})
}

func TestVerifyFromTheGroupsStart(t *testing.T) {
	eachWorld(t, 80, func(t *testing.T, w *world) {
		var starts []int64
		for _, records := range w.in {
			starts = append(starts, w.rng.Int64N(int64(len(records)/2)))
		}
		read := slices.DeleteFunc(w.in.byArrival(), func(r record) bool { return r.Offset < starts[r.Partition] })
		kept, _ := w.run(w.in, read)
		g := groupAt(spec.Definition{Start: byPartition(starts...)}, w.in.ends()...)
		wantRight(t, w.verifyGroup(t, w.in, kept.renumbered(), g))
	})
}
