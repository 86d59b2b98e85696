package lane

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/batch"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/claim"
)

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

func opened(t *testing.T, dir string) *rig {
	l, err := Open(dir, 0, definition, 1000)
	r := &rig{T: t, Lane: l}
	r.check(err)
	t.Cleanup(func() { r.check(l.Close()) })
	return r
}

func replayed(t *testing.T, log [][]byte) *rig {
	r := opened(t, t.TempDir())
	r.log = log
	for offset, record := range log {
		_, err := r.Replay(int64(offset), record)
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

func TestAWiderSkipFreesTheRestOfItsRange(t *testing.T) {
	r := founded(t)
	r.ask(claimOf(0, 5000, "a b c d"))
	for _, step := range []struct {
		from, to int64
		news     bool
	}{{3, 4, true}, {0, 1, true}, {0, 4, true}, {0, 4, false}, {1, 4, false}} {
		if news, err := r.Retract(1, step.from, step.to); news != step.news || err != nil {
			t.Fatalf("for %+v, news is %t; error %v", step, news, err)
		}
	}
	r.commit(0)
	if got := r.ask(claimOf(4, 5000, "a b c d")); got != "[]" {
		t.Errorf("copies of skipped records were dropped: %s", got)
	}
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

// smallestLimit is the size of batch that a log's topic is sure to take.
const smallestLimit = 512 << 10

func TestLongListsAreSpreadOverSmallRecords(t *testing.T) {
	const copies, partitions = 200_000, 20_000
	r := founded(t)
	r.check(r.Receive(claimOf(0, 5000, strings.Repeat("a ", 1+copies))))
	for partition := range int32(partitions) {
		r.Advance(2*partition, Position{Next: 1 << 40, Clock: 1 << 41, Latest: 1 << 42})
	}
	r.commit(0)
	cut := len(r.log)
	r.commit(6000) // begins a generation, so that all of it is logged again
	for _, record := range r.log {
		if len(record) > dedup.MaxJournalEntry {
			t.Errorf("a record of kind %c has %d bytes", record[3], len(record))
		}
	}
	if again := replayed(t, r.log[cut:]).committed; len(again.Accounts[1].Drops) != copies || len(again.Positions) != partitions {
		t.Errorf("the snapshot is followed by %d drops and %d positions", len(again.Accounts[1].Drops), len(again.Positions))
	}
}

// A snapshot is not split, and its definition has up to two offsets for each input partition.
func TestTheSnapshotOfAHugeTopicFitsABatch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	d := definition
	d.Start, d.Repair = map[int32]int64{}, &Repair{Until: map[int32]int64{}}
	for partition := range int32(20_000) {
		d.Start[partition], d.Repair.Until[partition] = random.Int64N(1e12), random.Int64N(1e12)
	}
	if size := len(batch.OfValues(Found(d, 0, nil, false), 0, smallestLimit)[0]); size > smallestLimit {
		t.Errorf("it takes %d bytes", size)
	}
}
