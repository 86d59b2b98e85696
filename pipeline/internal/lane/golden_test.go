package lane

import (
	"bytes"
	"encoding/hex"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kdedup/kdedup/checkpoint"
	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/claim"
	"github.com/kdedup/kdedup/pipeline/internal/overuse"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

var update = flag.Bool("update", false, "write the golden files of version 2 again, which is only right while it is not released")

// Nothing here can write the files of version 1.
const (
	logV1, stateV1 = "testdata/log-v1.hex", "testdata/state-v1"
	logV2, stateV2 = "testdata/log-v2.hex", "testdata/state-v2"
)

func goldenLog(tb testing.TB, file string) (log [][]byte) {
	pinned, err := os.ReadFile(file)
	if err != nil {
		tb.Fatal(err)
	}
	for line := range strings.FieldsSeq(string(pinned)) {
		record, err := hex.DecodeString(line)
		if err != nil {
			tb.Fatal(err)
		}
		log = append(log, record)
	}
	return log
}

// wantGoldenContent checks what the golden logs of both versions hold.
func (r *rig) wantGoldenContent() {
	r.Helper()
	survey, stats := r.survey(), r.Stats()
	since, err := r.Since([]byte("k"), dedup.Origin{Offset: 20})
	r.check(err)
	at := r.Positions()[0]
	got := fmt.Sprintln(at.Next, at.Clock, at.Latest, since, stats.Whole, r.LateBefore(), stats.Held, survey.Holding(), survey.Sources().Positions()[0] == at,
		r.ask(claimOf(3, 5000, "a old adopted")))
	want := "10 4000 5000 10 true 3000 4 {4 5000 5000 2000} true [{3 {1 1}} {5 {0 -4611686018427387900}}]\n"
	if got != want {
		r.Errorf("read\n%swant\n%s", got, want)
	}
}

func TestALogOfVersion1GoesOnInVersion2(t *testing.T) {
	old := goldenLog(t, logV1)
	r := replayed(t, old)
	if !r.Stats().Transactional || !r.survey().Transactional() {
		t.Error("a barrier alone has upgraded it")
	}
	r.wantGoldenContent()

	// What a member of version 1 writes after the first commit of version 2 is void.
	again := replayed(t, slices.Concat(r.log.values, old))
	if stats := again.Stats(); stats.Transactional || again.survey().Transactional() || stats.Held != 5 {
		t.Errorf("upgraded, it has %+v", stats)
	}
	again.commit(5400) // begins a generation
	if got := replayed(t, again.log.values).ask(claimOf(3, 5000, "a old adopted old")); got != "[{3 {1 1}} {5 {0 -4611686018427387900}} {6 {1 4}}]" {
		t.Errorf("the drops are %s", got)
	}
}

// planEverything makes every kind of change to a plan, and leaves source 0 at offset 10 with some of it undelivered.
func (r *rig) planEverything(latest int64) {
	book := r.Plans()
	book.Set(2, &plan.Progress{Sent: 1})
	book.Remove(2)
	book.Open(0, plan.Stream{Target: plan.Target{Topic: definition.Output}, Producer: 40, Offset: 100})
	book.Open(0, plan.Stream{Target: plan.Target{Topic: spec.Topic{Name: "side", ID: "s"}, Partition: 1}, Producer: 41})
	book.Plan(0, plan.Step{End: spec.Position{Next: 10, Clock: 4000, Latest: latest}, Oldest: 3000, Runs: []plan.Run{{Span: span(0, 9)}}})
	book.Note(0, plan.Note{Count: 9, Offset: 109, LastTime: 4500})
	book.Plan(0, plan.Step{End: spec.Position{Next: 20, Latest: latest}, Runs: []plan.Run{{Span: span(10, 20)}}})
	book.SetUnquiet(0, false)
	book.Amend(0)
	book.SetUnquiet(0, true)
	letter := plan.Run{Span: span(13, 15), Fate: spec.DeadLetter, Stream: 1, Reason: "too_large"}
	book.SetAside(0, []plan.Run{{Span: letter.Span, Fate: letter.Fate, Reason: letter.Reason}, {Span: span(30, 31), Fate: spec.Pass}})
	book.Plan(0, plan.Step{End: spec.Position{Next: 15, Clock: 4100, Latest: latest, Leader: 3}, Oldest: 3900, Runs: []plan.Run{
		{Span: span(10, 12)}, {Span: span(12, 13), Fate: spec.Drop, Stream: 1, Original: dedup.Origin{Partition: 1, Offset: 2}}, letter,
	}})

	book.Recall(4, span(3, 5))
	book.BeginEra(4, 2)
	book.SetLeader(4, 7)
	book.Plan(4, plan.Step{End: spec.Position{Next: 1, Evidence: spec.Evidence{Candidate: 50, Lead: 2, Behind: 9, Stray: 70}}})
}

func (r *rig) wantEverythingPlanned(latest int64) {
	r.Helper()
	want := fmt.Sprintf("&{{10 4000 %[1]d {0 0 0 0} 3} "+
		"[{{15 4100 %[1]d {0 0 0 0} 3} 3900 [{{10 12} 0 0  {0 0}} {{12 13} 1 1  {1 2}} {{13 15} 2 1 too_large {0 0}}]}] "+
		"[{{{out o} 0} 40 1 0 109 4500} {{{side s} 1} 41 1 0 0 0}] 9 true [{{13 15} 2 0 too_large {0 0}} {{30 31} 3 0  {0 0}}] [{15 20}] 0 []} "+
		"&{{1 0 0 {50 2 9 70} 0} [] [] 0 false [{{0 140737488355330} 3 0  {0 0}}] [{3 5}] 7 [140737488355330]}", latest)
	if got := fmt.Sprint(r.committed.Sources[0], r.committed.Sources[4]); got != want {
		r.Errorf("the plan is\n%s, want\n%s", got, want)
	}
}

type offsetPayloads struct{}

func (offsetPayloads) Digest(offset int64) uint16 { return uint16(offset) }

// overuse has source 3 send an id that the lane holds three times, with different payloads and a limit of two.
func (r *rig) overuse(id string) {
	r.Copies().Begin(overuse.Policy{Limit: 2, Window: definition.Window, RepairUntil: definition.RepairUntil})
	c := claimOf(0, 5000, strings.Repeat(id+" ", 3))
	c.Source, c.Leader, c.Payloads = 3, 4, offsetPayloads{}
	for i := range c.Events {
		c.Events[i].Origin.Partition = c.Source
	}
	r.ask(c)
}

// TestTheLogKeepsItsForm writes every kind of record and entry.
func TestTheLogKeepsItsForm(t *testing.T) {
	r := founded(t)
	r.ask(claimOf(0, 1000, "old"))
	r.commit(2000)
	r.ask(claimOf(1, 5000, "a 123e4567-e89b-12d3-a456-426614174000 a"))
	r.overuse("a")
	r.write(Retirement())
	r.planEverything(5000)
	change, err := r.Prepare(dedup.Clocks{})
	r.check(err)
	r.Rollback()
	for part, kind := range []byte{kindFirst, kindMiddle, kindLast} { // by hand, since a writer's parts are big
		size := len(change.Entries)
		r.log.values = append(r.log.values, encodePart(kind, int64(len(r.log.values)), change.Entries[part*size/3:(part+1)*size/3]))
	}
	r.take(r.log.values)
	r.check(r.Tombstone([]byte("k"), dedup.Origin{Offset: 9}, 5000))
	r.check(r.Remember([]dedup.Event{{ID: dedup.AppendID(nil, []byte("adopted")), Time: 5000, Origin: spec.Adopted(0, 4)}}))
	r.EndRebuild(0)
	r.commit(5000)
	var written strings.Builder
	for _, record := range r.log.values {
		fmt.Fprintf(&written, "%x\n", record)
	}
	if *update {
		r.check(os.WriteFile(logV2, []byte(written.String()), 0o600))
	}
	log := goldenLog(t, logV2)
	if !slices.EqualFunc(r.log.values, log, bytes.Equal) {
		t.Errorf("wrote\n%s", &written)
	}
	for _, records := range [][][]byte{log[:len(log)-1], log} { // from the changes, and from the snapshot
		r = replayed(t, records)
		r.wantEverythingPlanned(5000)
		got := fmt.Sprint(r.Tallies(0), r.committed.Accounts[3].Reigns)
		if want := "[{[1 97] 2 5000 {1 1} [] true map[3:2]}] [{4 0}]"; got != want {
			t.Errorf("the tallies and the reigns are %s, want %s", got, want)
		}
	}
	if stats := r.Stats(); stats.Transactional || stats.Rebuilding {
		t.Errorf("it has %+v", stats)
	}
	r.wantGoldenContent()
}

func TestANewerLogIsRefusedAndNotDiscarded(t *testing.T) {
	newer := barrier()
	newer[len(magic)]++
	_, err := founded(t).Replay(Record{5, newer})
	if err == nil || !strings.Contains(err.Error(), "upgrade kdedup") || Disposable(err) {
		t.Errorf("got %v", err)
	}
}

// writeGoldenState leaves a generation that has expired, a sealed one on disk, and an open one with a run and a tail.
func writeGoldenState(t *testing.T) {
	if err := os.RemoveAll(stateV2); err != nil {
		t.Fatal(err)
	}
	r := opened(t, stateV2).found()
	r.ask(claimOf(0, 1000, "expired"))
	r.commit(2000)
	r.ask(claimOf(1, 5000, numbered("sealed", 1200)))
	r.commit(5000)
	r.ask(claimOf(1201, 5100, numbered("indexed", 1100)))
	r.ask(claimOf(2301, 5100, "tail sealed-7 skipped withdrawn"))
	r.free(2303, 2305)
	r.check(r.Tombstone([]byte("k"), dedup.Origin{Offset: 9}, 5100))
	r.planEverything(5100)
	r.commit(0)
	r.check(errors.Join(r.Checkpoint(), os.Remove(filepath.Join(stateV2, "lock"))))
}

func copyOf(t *testing.T, golden string) string {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(golden)); err != nil {
		t.Fatal(err)
	}
	return dir
}

// The files' names and hash keys are random, so this pins the reading only. It covers the hashes and the ids' encoding too.
func TestGoldenStateDirectoriesOpenAndGoOn(t *testing.T) {
	if *update {
		t.Run("update", writeGoldenState)
	}
	for golden, wantStats := range map[string]Stats{
		stateV1: {Held: 2305, Total: 2306, Offset: 17, Needed: 3, Whole: true, Transactional: true},
		stateV2: {Held: 2304, Total: 2305, Offset: 9, Needed: 3, Whole: true},
	} {
		t.Run(filepath.Base(golden), func(t *testing.T) {
			dir := copyOf(t, golden)
			r := opened(t, dir)
			if stats := r.Stats(); stats != wantStats {
				t.Errorf("it has %+v", stats)
			}
			if golden == stateV2 {
				r.wantEverythingPlanned(5100)
			}
			since, err := r.Since([]byte("k"), dedup.Origin{Offset: 20})
			r.check(err)
			r.take(make([][]byte, wantStats.Offset))
			at := r.Positions()[0]
			got := fmt.Sprintln(at.Next, at.Clock, at.Latest, since, r.LateBefore(), r.ask(claimOf(2301, 5100, "tail sealed-7")))
			if want := "10 4000 5100 10 3000 [{2302 {1 8}}]\n"; got != want {
				t.Errorf("read\n%swant\n%s", got, want)
			}

			r.advance(spec.Position{Next: 40})
			r.commit(0)
			r.check(r.Checkpoint())
			again := opened(t, copyOf(t, dir))
			if again.Stats().Transactional || asJSON(again.committed) != asJSON(r.committed) {
				t.Errorf("its next checkpoint has\n%s, want\n%s", asJSON(again.committed), asJSON(r.committed))
			}
			again.wantGoldenIDs()
		})
	}
}

func (r *rig) wantGoldenIDs() {
	const from = 2305
	var want []claim.Drop
	for original := int64(1); original <= 2301; original++ {
		want = append(want, claim.Drop{Offset: from + original - 1, Original: dedup.Origin{Partition: 1, Offset: original}})
	}
	ids := numbered("sealed", 1200) + numbered("indexed", 1100) + "tail expired skipped withdrawn k " + numbered("new", 1000)
	if got := r.decide(claimOf(from, 5200, ids)); got != fmt.Sprint(want) {
		r.Errorf("the drops are %s", got)
	}
}

// withVersion calls test for each kind of checkpoint file, in a state directory where it has another version.
func withVersion(t *testing.T, version uint16, test func(pattern, dir string)) {
	for pattern, magic := range map[string]string{"*.kdedup-checkpoint": "KDST", "*.kdedup-filter": "KDFI"} {
		dir := copyOf(t, stateV1)
		files, _ := filepath.Glob(filepath.Join(dir, pattern))
		if err := checkpoint.Write(files[0], checkpoint.Format{Magic: magic, Version: version}, func(io.Writer) error { return nil }); err != nil {
			t.Fatal(err)
		}
		test(pattern, dir)
	}
}

func TestANewerCheckpointIsRefusedAndLeftAlone(t *testing.T) {
	withVersion(t, 2, func(pattern, dir string) {
		files, _ := filepath.Glob(filepath.Join(dir, "*.kdedup-*"))
		if _, err := Open(dir, 0, definition, 1000); !errors.Is(err, checkpoint.ErrNewer) || Disposable(err) {
			t.Errorf("%s: %v", pattern, err)
		}
		if left, _ := filepath.Glob(filepath.Join(dir, "*.kdedup-*")); !slices.Equal(left, files) {
			t.Errorf("%s: of %v, only %v are left", pattern, files, left)
		}
	})
}

func TestAnOlderCheckpointIsDisposable(t *testing.T) {
	withVersion(t, 0, func(pattern, dir string) {
		if _, err := Open(dir, 0, definition, 1000); !errors.Is(err, checkpoint.ErrOlder) || !Disposable(err) {
			t.Errorf("%s: %v", pattern, err)
		}
	})
}
