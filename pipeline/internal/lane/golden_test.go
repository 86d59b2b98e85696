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
)

var update = flag.Bool("update", false, "write the golden files again, which is only right for a format that is not released")

const (
	goldenLogFile = "testdata/log-v1.hex"
	goldenState   = "testdata/state-v1"
)

func goldenLog(tb testing.TB) (log [][]byte) {
	pinned, err := os.ReadFile(goldenLogFile)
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

// TestTheLogKeepsItsForm writes every kind of record, and reads what version 1 wrote.
func TestTheLogKeepsItsForm(t *testing.T) {
	r := founded(t)
	r.ask(claimOf(0, 1000, "old"))
	r.commit(2000)
	r.ask(claimOf(1, 5000, "a 123e4567-e89b-12d3-a456-426614174000 a"))
	r.check(r.Tombstone([]byte("k"), dedup.Origin{Offset: 9}, 5000))
	r.check(r.Remember([]dedup.Event{{ID: dedup.AppendID(nil, []byte("adopted")), Time: 5000, Origin: Adopted(0, 4)}}))
	r.Advance(0, Position{Next: 10, Clock: 4000, Latest: 5000})
	r.EndRebuild(0)
	r.commit(5000)
	var written strings.Builder
	for _, record := range r.log {
		fmt.Fprintf(&written, "%x\n", record)
	}
	if *update {
		r.check(os.WriteFile(goldenLogFile, []byte(written.String()), 0o600))
	}
	log := goldenLog(t)
	if !slices.EqualFunc(r.log, log, bytes.Equal) {
		t.Errorf("wrote\n%s", &written)
	}

	survey := Survey{Visit: func(dedup.Event, bool) {}}
	for _, record := range log {
		r.check(survey.Read(record))
	}
	r = replayed(t, log)
	position, _ := r.Position(0)
	since, err := r.Since([]byte("k"), dedup.Origin{Offset: 20})
	r.check(err)
	got := fmt.Sprint(position, since, r.Whole(), r.LateBefore(), r.Stats().Held, survey.Holding(), survey.Positions, r.ask(claimOf(3, 5000, "a old adopted")))
	if want := "{10 4000 5000} 10 true 3000 4 {4 5000 5000 2000} map[0:{10 4000 5000}][{3 {1 1}} {5 {0 -4611686018427387900}}]"; got != want {
		t.Errorf("read\n%s, want\n%s", got, want)
	}
}

func TestANewerLogIsRefusedAndNotDiscarded(t *testing.T) {
	newer := Barrier()
	newer[len(magic)]++
	_, err := founded(t).Replay(5, newer)
	if err == nil || !strings.Contains(err.Error(), "upgrade kdedup") || Disposable(err) {
		t.Errorf("got %v", err)
	}
}

// numbered spells so many ids with one prefix.
func numbered(prefix string, count int) string {
	var ids strings.Builder
	for number := range count {
		fmt.Fprintf(&ids, "%s-%d ", prefix, number)
	}
	return ids.String()
}

// writeGoldenState leaves a generation that has expired, a sealed one on disk, and an open one with a run and a tail.
func writeGoldenState(t *testing.T) {
	if err := os.RemoveAll(goldenState); err != nil {
		t.Fatal(err)
	}
	r := opened(t, goldenState)
	r.log = Found(definition, 0, nil, false)
	_, err := r.Replay(0, r.log[0])
	r.check(err)
	r.ask(claimOf(0, 1000, "expired"))
	r.commit(2000)
	r.ask(claimOf(1, 5000, numbered("sealed", 1200)))
	r.commit(5000)
	r.ask(claimOf(1201, 5100, numbered("indexed", 1100)))
	last := claimOf(2301, 5100, "tail sealed-7 skipped withdrawn")
	r.ask(last)
	last.Events[3].Withdrawn = true
	r.ask(last)
	_, err = r.Retract(1, 2303, 2304)
	r.check(errors.Join(err, r.Tombstone([]byte("k"), dedup.Origin{Offset: 9}, 5100)))
	r.Advance(0, Position{Next: 10, Clock: 4000, Latest: 5100})
	r.commit(0)
	r.check(errors.Join(r.Checkpoint(), os.Remove(filepath.Join(goldenState, "lock"))))
}

func copyOfGoldenState(t *testing.T) string {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(goldenState)); err != nil {
		t.Fatal(err)
	}
	return dir
}

// The files' names and hash keys are random, so this pins the reading only. It covers the hashes and the ids' encoding too.
func TestAStateDirectoryOfVersion1Opens(t *testing.T) {
	if *update {
		t.Run("update", writeGoldenState)
	}
	r := opened(t, copyOfGoldenState(t))
	position, _ := r.Position(0)
	since, err := r.Since([]byte("k"), dedup.Origin{Offset: 20})
	r.check(err)
	got := fmt.Sprint(position, since, r.Whole(), r.LateBefore(), r.Stats(), r.ask(claimOf(2301, 5100, "tail sealed-7")))
	if want := "{10 4000 5100} 10 true 3000 {2305 2306 17 3 false <nil>}[{2302 {1 8}}]"; got != want {
		t.Errorf("read\n%s, want\n%s", got, want)
	}

	const from = 2305
	var want []claim.Drop
	for original := int64(1); original <= 2301; original++ {
		want = append(want, claim.Drop{Offset: from + original - 1, Original: dedup.Origin{Partition: 1, Offset: original}})
	}
	ids := numbered("sealed", 1200) + numbered("indexed", 1100) + "tail expired skipped withdrawn k " + numbered("new", 1000)
	if got := r.ask(claimOf(from, 5200, ids)); got != fmt.Sprint(want) {
		t.Errorf("the drops are %s", got)
	}
}

func TestANewerCheckpointIsRefusedAndLeftAlone(t *testing.T) {
	for pattern, magic := range map[string]string{"*.kdedup-checkpoint": "KDST", "*.kdedup-filter": "KDFI"} {
		dir := copyOfGoldenState(t)
		files, _ := filepath.Glob(filepath.Join(dir, "*.kdedup-*"))
		newer, _ := filepath.Glob(filepath.Join(dir, pattern))
		if err := checkpoint.Write(newer[0], checkpoint.Format{Magic: magic, Version: 2}, func(io.Writer) error { return nil }); err != nil {
			t.Fatal(err)
		}
		if _, err := Open(dir, 0, definition, 1000); !errors.Is(err, checkpoint.ErrNewer) || Disposable(err) {
			t.Errorf("%s: %v", pattern, err)
		}
		if left, _ := filepath.Glob(filepath.Join(dir, "*.kdedup-*")); !slices.Equal(left, files) {
			t.Errorf("%s: of %v, only %v are left", pattern, files, left)
		}
	}
}
