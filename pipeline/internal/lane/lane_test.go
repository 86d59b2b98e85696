package lane

import (
	"encoding/hex"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/claim"
)

var update = flag.Bool("update", false, "write the golden log again, which is only right for a format that is not released")

var definition = Definition{
	Epoch: 7, Cluster: "c", Group: "g", Input: Topic{"in", "i"}, Output: Topic{"out", "o"},
	ID: []string{"json:id"}, Window: time.Second, Lanes: 2, Start: map[int32]int64{0: 0, 1: 0},
}

// rig is lane 0 with its log.
type rig struct {
	*testing.T
	*Lane
	log [][]byte
}

func replayed(t *testing.T, log [][]byte) *rig {
	l, err := Open(t.TempDir(), 0, definition, 1000)
	r := &rig{t, l, log}
	r.check(err)
	t.Cleanup(func() { r.check(l.Close()) })
	for offset, record := range log {
		_, err := l.Replay(int64(offset), record)
		r.check(err)
	}
	return r
}

func founded(t *testing.T) *rig {
	return replayed(t, append(Found(definition, 0, nil, false), Barrier()))
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) commit(clock int64) []claim.Answer {
	change, err := r.Prepare(dedup.Clocks{Lowest: clock, Highest: clock})
	r.check(err)
	var offsets []int64
	for _, record := range change.Records {
		offsets, r.log = append(offsets, int64(len(r.log))), append(r.log, record)
	}
	answers, err := r.Commit(offsets)
	r.check(err)
	return answers
}

// claimOf spells partition 1's events from an offset on, one id a word. The worker has committed nothing.
func claimOf(from, time int64, ids string) claim.Claim {
	const partition = 1
	c := claim.Claim{Partition: partition, From: from, To: from}
	for id := range strings.FieldsSeq(ids) {
		c.Events = append(c.Events, dedup.Event{ID: dedup.AppendID(nil, []byte(id)), Time: time, Origin: dedup.Origin{Partition: partition, Offset: c.To}})
		c.To++
	}
	return c
}

// ask returns the committed answer's drops.
func (r *rig) ask(c claim.Claim) string {
	r.check(r.Receive(c))
	return fmt.Sprint(r.commit(0)[0].Drops)
}

func TestASkippedRecordDoesNotUseUpItsID(t *testing.T) {
	r := founded(t)
	if got := r.ask(claimOf(0, 5000, "a b c b")); got != "[{3 {1 1}}]" {
		t.Fatalf("drops %s", got)
	}
	for _, want := range []bool{true, false} {
		if news, err := r.Retract(1, 1, 3); news != want || err != nil {
			t.Fatalf("news is %t, want %t; error %v", news, want, err)
		}
	}
	if news, _ := r.Retract(1, 4, 9); news {
		t.Error("offsets that were never decided are news")
	}
	r.commit(0)
	for _, r := range []*rig{replayed(t, r.log), r} {
		if got := r.ask(claimOf(3, 5000, "b a c c")); got != "[{4 {1 0}} {6 {1 5}}]" {
			t.Errorf("after b and c were skipped, the drops are %s", got)
		}
	}
}

// TestTheLogKeepsItsForm writes every kind of record, and reads what version 1 wrote.
func TestTheLogKeepsItsForm(t *testing.T) {
	const golden = "testdata/log-v1.hex"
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
		r.check(os.WriteFile(golden, []byte(written.String()), 0o600))
	}
	pinned, err := os.ReadFile(golden)
	if r.check(err); written.String() != string(pinned) {
		t.Errorf("wrote\n%s", &written)
	}

	var log [][]byte
	survey := Survey{Visit: func(dedup.Event, bool) {}}
	for line := range strings.FieldsSeq(string(pinned)) {
		record, err := hex.DecodeString(line)
		r.check(err)
		r.check(survey.Read(record))
		log = append(log, record)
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

func FuzzSurvey(f *testing.F) {
	founding := Found(definition, 0, map[int32]Position{0: {Next: 3}}, false)
	for _, record := range founding {
		f.Add(record)
	}
	f.Add(accountRecords(map[int32]claim.Account{1: {Floor: 1, Undecided: 9, Drops: []claim.Drop{{Offset: 4}}}})[0])
	f.Fuzz(func(t *testing.T, record []byte) {
		survey := Survey{Visit: func(dedup.Event, bool) {}}
		if err := survey.Read(founding[0]); err != nil {
			t.Fatal(err)
		}
		if survey.Read(record) == nil && survey.Definition.Lanes < 1 {
			t.Errorf("accepted %+v", survey.Definition)
		}
		if k, body, err := splitRecord(record); err == nil && k == kindAccounts {
			_ = readAccounts(body, ledger{})
		}
	})
}

func TestADeadLetterDoesNotUseUpItsID(t *testing.T) {
	r := founded(t)
	first := claimOf(0, 5000, "a b")
	r.check(r.Receive(first))
	stale := r.commit(6000)[0] // which also seals the generation

	// The next session knows that the output refuses b, and c too, which was never decided.
	again := claimOf(0, 5000, "a b c")
	again.Events[1].Withdrawn, again.Events[2].Withdrawn = true, true
	asker := claim.NewAsker(0, 1, 0)
	if asker.Hear(stale); len(asker.Ask(again.Events[:2], 2)) != 1 || asker.Hear(stale) || asker.Knows(2) {
		t.Fatal("an answer to the first attempt was taken to confirm the withdrawal")
	}
	asker.Ask(again.Events[2:], 3)
	for _, c := range slices.Concat(asker.Open(), asker.Open()) {
		message, err := claim.Parse(c.Encode(1), nil)
		r.check(errors.Join(err, r.Receive(*message.Claim)))
	}
	for _, answer := range r.commit(0) {
		message, err := claim.Parse(answer.Encode(1), nil)
		r.check(err)
		asker.Hear(*message.Answer)
	}
	if held := r.Stats().Held; !asker.Knows(3) || held != 3 {
		t.Fatalf("the asker knows all: %t; the lane holds %d entries, want a, b and one withdrawal", asker.Knows(3), held)
	}
	for _, r := range []*rig{replayed(t, r.log), r} {
		if got := r.ask(claimOf(3, 5000, "a b c b")); got != "[{3 {1 0}} {6 {1 4}}]" {
			t.Errorf("the drops are %s", got)
		}
	}
}
