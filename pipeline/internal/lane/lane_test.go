package lane

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/claim"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

func TestAWiderSkipFreesTheRestOfItsRange(t *testing.T) {
	r := founded(t)
	r.ask(claimOf(0, 5000, "a b c d"))
	for _, step := range []struct {
		from, to int64
		news     string
	}{{3, 4, "[{3 4}]"}, {0, 1, "[{0 1}]"}, {0, 4, "[{0 4}]"}, {0, 4, "[]"}, {1, 4, "[]"}} {
		if news := r.free(step.from, step.to); news != step.news {
			t.Fatalf("for %+v, the news is %s", step, news)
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
	if got := r.free(1, 3) + r.free(1, 3); got != "[{1 3}][]" {
		t.Fatalf("the news is %s", got)
	}
	if r.free(4, 5) != "[]" {
		t.Error("offsets that were never decided are news")
	}
	r.commit(0)
	for _, r := range []*rig{replayed(t, r.log.values), r} {
		if got := r.ask(claimOf(3, 5000, "b - a c c b")); got != "[{5 {1 0}} {7 {1 6}} {8 {1 3}}]" {
			t.Errorf("after b and c were skipped, the drops are %s", got)
		}
		if got := replayed(t, r.log.values).ask(claimOf(3, 5000, "b - a")); got != "[{5 {1 0}}]" {
			t.Errorf("the drop that was judged again has come back: %s", got)
		}
	}
}

func TestADeadLetterDoesNotUseUpItsID(t *testing.T) {
	r := founded(t)
	stale, _, err := r.Decide(claimOf(0, 5000, "a b"))
	r.check(err)
	r.commit(6000) // which also seals the generation

	// The next attempt knows that the output refuses b, and c too, which was never decided.
	again := claimOf(0, 5000, "a - -")
	asker := claim.NewAsker(0, 1, 1, 0)
	if len(asker.Ask(claim.Request{Events: again.Events, Payloads: offsetPayloads{}, Freed: again.Freed, To: 2}, 0)) != 1 || asker.Hear(*stale) || asker.Knows(2) {
		t.Fatal("an answer to the first attempt was taken to confirm the freeing")
	}
	asker.Ask(claim.Request{Freed: again.Freed, To: 3}, 0)
	for _, c := range slices.Concat(asker.Open(0), asker.Open(0)) {
		message, err := claim.Parse(c.Encode(1), nil)
		r.check(err)
		answer, _, err := r.Decide(*message.Claim)
		r.check(err)
		message, err = claim.Parse(answer.Encode(1), nil)
		r.check(err)
		asker.Hear(*message.Answer)
	}
	r.commit(0)
	if held := r.Stats().Held; !asker.Knows(3) || held != 2 {
		t.Fatalf("the asker knows all: %t; the lane holds %d entries, want a and b", asker.Knows(3), held)
	}
	copies := claimOf(3, 5000, "a b c b")
	copies.Attempt = 1
	for _, r := range []*rig{replayed(t, r.log.values), r} {
		if got := r.ask(copies); got != "[{3 {1 0}} {6 {1 4}}]" {
			t.Errorf("the drops are %s", got)
		}
	}
}

func (r *rig) wantRecordsToFit() {
	for offset, value := range r.log.values {
		var b batch.Builder
		b.Add(0, make([]byte, len(value)+16), batch.None) // with room for the lengths of its key, value and headers
		if size := batch.HeaderSize + b.Size(); size > spec.InternalBatchLimit {
			r.Errorf("the record at offset %d takes %d bytes", offset, size)
		}
	}
}

func TestLongListsAreSpreadOverSmallRecords(t *testing.T) {
	const copies, sources = 200_000, 20_000
	r := founded(t)
	r.decide(claimOf(0, 5000, strings.Repeat("a ", 1+copies)))
	for source := range int32(sources) {
		r.Plans().Set(2*source, &plan.Progress{Reached: spec.Position{Next: 1 << 40, Clock: 1 << 41, Latest: 1 << 42}})
	}
	r.commit(0)
	r.commit(6000) // begins a generation, so that all of it is logged again
	r.wantRecordsToFit()
	again := opened(t, t.TempDir())
	again.replay(r.log.from(r.writer.Span().From))
	if got := again.committed; len(got.Accounts[1].Drops) != copies || len(got.Sources) != sources {
		t.Errorf("the snapshot has %d drops and %d sources", len(got.Accounts[1].Drops), len(got.Sources))
	}
}

func TestTheSnapshotOfAHugeTopicFitsItsBatches(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	d := definition
	d.Start, d.Repair = map[int32]int64{}, &spec.Repair{Until: map[int32]int64{}}
	for source := range int32(20_000) {
		d.Start[source], d.Repair.Until[source] = random.Int64N(1e12), random.Int64N(1e12)
	}
	r := replayed(t, nil)
	r.write(Founding(&d, 0))
	r.wantRecordsToFit()
	if positions := r.Positions(); len(positions) != 10_000 || positions[19_998].Next != d.Start[19_998] {
		t.Errorf("it has %d positions", len(positions))
	}
}

// commitLong makes a commit of at least three records, and returns its offsets.
func (r *rig) commitLong() spec.Span {
	r.decide(claimOf(1, 5000, numbered("an-id-that-is-long-enough-to-fill-records", 60_000)))
	r.advance(spec.Position{Next: 10})
	r.commit(0)
	written := r.writer.Span()
	if written.To-written.From < 3 {
		r.Fatalf("the commit takes only offsets %v", written)
	}
	return written
}

func TestABarrierDiscardsACommitThatItCuts(t *testing.T) {
	r := founded(t)
	r.ask(claimOf(0, 5000, "a"))
	before := asJSON(r.committed.ledger)
	written := r.commitLong()
	for cut := written.From + 1; cut < written.To; cut++ {
		next := replayed(t, r.log.values[:cut])
		// The old owner's other records land all the same, and one of them where it names.
		next.log.values = append(next.log.values, r.log.values[cut+1:]...)
		next.replay(next.log.from(cut + 1))
		if next.Stats().Held != 1 || asJSON(next.committed.ledger) != before || asJSON(next.survey().ledger) != before {
			t.Errorf("cut at %d, the lane holds %d ids and %s", cut, next.Stats().Held, asJSON(next.committed.ledger))
		}
		next.ask(claimOf(1, 5000, "b"))
		if held := replayed(t, next.log.values).Stats().Held; held != 2 {
			t.Errorf("cut at %d, the next commit leaves %d ids", cut, held)
		}
	}
}

func TestACheckpointNeverLiesInsideACommit(t *testing.T) {
	r := founded(t)
	r.ask(claimOf(0, 5000, "a"))
	written := r.commitLong()
	dir := t.TempDir()
	follower, err := Open(dir, 0, definition, 1000)
	r.check(err)
	for _, record := range r.log.from(0)[:written.To-1] {
		_, err := follower.Replay(record)
		r.check(err)
	}
	follower.Pass(written.To - 1)
	r.check(errors.Join(follower.Checkpoint(), follower.Close()))

	again := opened(t, dir)
	if stats := again.Stats(); stats.Offset != written.From || stats.Held != 1 {
		t.Fatalf("the commit is at %v, and the checkpoint has %+v", written, stats)
	}
	again.replay(r.log.from(written.From))
	if again.Stats() != r.Stats() || asJSON(again.committed) != asJSON(r.committed) {
		t.Errorf("it went on to %+v, want %+v", again.Stats(), r.Stats())
	}
}

// Work goes on while a commit is in flight, and is now and then rolled back.
func TestALaneThatCommitsAndOneThatReplaysAgree(t *testing.T) {
	for seed := range uint64(25) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			rng, r := rand.New(rand.NewPCG(seed, 1)), founded(t)
			follower := opened(t, t.TempDir())
			clock := int64(5000)
			work := func() {
				account := *r.working().accounts.of(1)
				from := account.Floor + rng.Int64N(account.Undecided-account.Floor+1)
				words := make([]string, 1+rng.IntN(12))
				for i := range words { // an offset keeps its id, unless it is freed
					words[i] = fmt.Sprint((from + int64(i)) * (from + int64(i)) % 7)
					if rng.IntN(8) == 0 {
						words[i] = "-"
					}
				}
				c := claimOf(from, clock, strings.Join(words, " "))
				c.Delivered = max(from-10, 0)
				r.decide(c)
				r.advance(spec.Position{Next: r.Plans().Table.Of(0).Planned().Next + rng.Int64N(5), Clock: clock})
				clock += rng.Int64N(120)
			}
			for range 40 {
				work()
				change, err := r.Prepare(dedup.Clocks{Lowest: clock, Highest: clock})
				r.check(err)
				work()
				if rng.IntN(6) == 0 {
					r.Rollback()
					continue
				}
				r.check(r.writer.Write(r.log, change.Entries))
				r.check(r.Commit(r.writer.Span()))
				follower.replay(r.log.from(follower.Stats().Offset))
				if got, want := asJSON(follower.committed), asJSON(r.committed); got != want {
					t.Fatalf("replayed\n%s, want\n%s", got, want)
				}
			}
			r.commit(0)
			working := ledger{Sources: r.work.plans.Table, Accounts: r.work.accounts, Upgraded: true}
			trimmed := opened(t, t.TempDir())
			trimmed.replay(r.log.from(r.Stats().Needed))
			if got, want := asJSON(trimmed.committed.ledger), asJSON(working); got != want || asJSON(r.survey().ledger) != want {
				t.Errorf("the trimmed log has\n%s, want\n%s", got, want)
			}
			if stats := trimmed.Stats(); stats != r.Stats() || !stats.Whole || stats.Needed == 0 {
				t.Errorf("the trimmed log gives %+v, want %+v", stats, r.Stats())
			}
		})
	}
}

func TestALaneKeepsToItsIncarnation(t *testing.T) {
	other := definition
	other.Incarnation++
	r := founded(t)
	r.ask(claimOf(0, 5000, "a"))
	r.write(Retirement())
	if !r.Stats().Rebuilding || !r.survey().Rebuilding() {
		t.Error("a retired lane does not say so")
	}
	r.check(r.writer.Write(r.log, Refounding(&other, 0, plan.Table{1: {Sent: 4}}, nil)))
	if _, err := r.Replay(r.log.from(r.writer.Span().From)[0]); !errors.Is(err, ErrOtherIncarnation) {
		t.Errorf("the next incarnation's snapshot gives %v", err)
	}
	if survey := r.survey(); survey.Definition.Incarnation != other.Incarnation || survey.Holding().IDs != 0 || survey.Sources()[1].Sent != 4 {
		t.Errorf("the survey is %+v", survey)
	}

	next, err := Open(t.TempDir(), 0, other, 1000)
	r.check(err)
	for _, record := range r.log.from(0) {
		_, err := next.Replay(record)
		r.check(err)
	}
	if stats := next.Stats(); stats.Held != 0 || !stats.Whole || !stats.Rebuilding || len(next.Positions()) != 0 {
		t.Errorf("behind an incarnation that is not trimmed away, the next has %+v and %v", stats, next.Positions())
	}
	r.check(next.Close())
}

// Otherwise each repeat of a claim with a dead letter would leave a retraction for good, and a false warning.
func TestOnlyWhatWasDecidedIsRetracted(t *testing.T) {
	r := founded(t)
	r.ask(claimOf(0, 5000, "a - - b"))
	if got := r.free(1, 3); got != "[]" {
		t.Errorf("a repeat retracted %s", got)
	}
	r.commit(0)
	if got := replayed(t, r.log.values).free(0, 4); got != "[{0 1} {3 4}]" {
		t.Errorf("the next owner retracted %s, want the two that were kept", got)
	}
}
