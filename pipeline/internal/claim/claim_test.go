package claim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// judge is a lane with no log.
type judge struct {
	t        *testing.T
	store    *dedup.Store
	accounts [4]Account
}

func newJudge(t *testing.T) *judge {
	store, err := dedup.Open(t.TempDir(), dedup.Options{Window: time.Hour, Buffer: 1000})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := store.Close(); err != nil {
			t.Error(err)
		}
	})
	return &judge{t: t, store: store}
}

// decide returns nil if the claim is not admitted.
func (j *judge) decide(c Claim) *Decision {
	account := &j.accounts[c.Source]
	if !account.Admits(c) {
		return nil
	}
	d, err := account.Decide(c, j.store, make([]dedup.Verdict, len(c.Events)))
	if err != nil || !account.Sound() {
		j.t.Fatalf("error %v, with the account %+v", err, account)
	}
	return &d
}

func (j *judge) want(c Claim, want string) {
	j.t.Helper()
	got := "refused"
	if d := j.decide(c); d != nil {
		got = fmt.Sprint(d.Drops, d.Retracted)
	}
	if got != want {
		j.t.Errorf("%+v: got %s, want %s", c.Question, got, want)
	}
}

// later spells a claim of source 3, one record a word. A dash is a record that is freed, and a dot one of another lane.
func later(attempt, from int64, words string) Claim {
	c := Claim{Question: Question{Source: 3, Attempt: attempt, Span: span(from, from)}}
	for word := range strings.FieldsSeq(words) {
		if word == "-" {
			c.Freed = c.Freed.Add(span(c.To, c.To+1))
		} else if word != "." {
			c.Events = append(c.Events, event(word, c.To))
		}
		c.To++
	}
	return c
}

func first(attempt, from int64, words string) Claim {
	c := later(attempt, from, words)
	c.First = true
	return c
}

func TestClaimsAreAdmittedInOrderOnly(t *testing.T) {
	j := newJudge(t)
	j.want(later(1, 2, "a c"), "refused")
	j.want(first(1, 0, "a b"), "[] []")
	j.want(later(1, 4, "c"), "refused")
	j.want(later(1, 2, "a c"), "[{2 {3 0}}] []")
	j.want(later(1, 2, "a c"), "[{2 {3 0}}] []")
	// The new attempt's first claim may free an id, so its second waits although the offsets are decided.
	j.want(later(2, 2, "a c"), "refused")
	j.want(first(2, 0, "a"), "[] []")
	j.want(later(2, 2, "a c"), "refused")
	j.want(first(1, 4, "c"), "refused")
	j.want(later(2, 1, "b a c c"), "[{2 {3 0}} {4 {3 3}}] []")
}

func TestNothingIsAskedBelowWhatIsDelivered(t *testing.T) {
	j := newJudge(t)
	j.want(first(1, 0, "a a b"), "[{1 {3 0}}] []")
	next := later(1, 3, "b")
	next.Delivered = 2
	j.want(next, "[{3 {3 2}}] []")
	j.want(first(1, 0, "a a b"), "refused")
	j.want(first(1, 0, "- -"), "refused")
	j.want(first(1, 0, ". . b b"), "[{3 {3 2}}] []")
	if got := fmt.Sprint(j.accounts[3].Floor, j.accounts[3].Drops); got != "2 [{3 {3 2}}]" {
		t.Errorf("the floor and the drops are %s", got)
	}
}

func TestADropIsJudgedAgainWhenItsOriginalIsFreed(t *testing.T) {
	j := newJudge(t)
	j.want(first(1, 0, "a b a a b"), "[{2 {3 0}} {3 {3 0}} {4 {3 1}}] []")
	j.want(first(2, 0, "- b"), "[] [{0 1}]")
	if d := j.decide(later(2, 2, "a a b")); fmt.Sprint(d.Changed, d.Drops) != "2 [{3 {3 2}} {4 {3 1}}]" {
		t.Errorf("the decision is %+v", d)
	}
	j.want(first(3, 0, "- b a a b a"), "[{3 {3 2}} {4 {3 1}} {5 {3 2}}] []")
	j.want(first(4, 0, "- b - a b a"), "[{4 {3 1}} {5 {3 3}}] [{2 3}]")
}

func TestAnotherSourcesDropStands(t *testing.T) {
	j := newJudge(t)
	other := first(1, 0, "a")
	other.Source, other.Events[0].Origin.Partition = 2, 2
	j.want(first(1, 0, "a"), "[] []")
	j.want(other, "[{0 {3 0}}] []")
	j.want(first(2, 0, "-"), "[] [{0 1}]")
	j.want(other, "[{0 {3 0}}] []")
	j.want(later(2, 1, "a"), "[] []")
}

func TestALongStretchIsSplitIntoClaimsThatJoin(t *testing.T) {
	var events []dedup.Event
	for offset := range int64(2*MaxEvents + 1) {
		events = append(events, event("x", 100+2*offset))
	}
	var got string
	for _, c := range NewAsker(1, 3, 1, 90).Ask(Request{Events: events, Freed: spec.Spans{span(91, 93), span(3000, 3001)}, To: 5000}, 80) {
		got += fmt.Sprintln(c.Span, len(c.Events), c.Freed, c.First, c.Delivered)
	}
	if want := "{90 1124} 512 [{91 93}] true 80\n{1124 2148} 512 [] false 80\n{2148 5000} 1 [{3000 3001}] false 80\n"; got != want {
		t.Errorf("the claims are\n%s", got)
	}
}

func TestAnEarlierAttemptsAnswerConfirmsNothing(t *testing.T) {
	asker := NewAsker(0, 3, 2, 0)
	c := asker.Ask(Request{Freed: spec.Spans{span(1, 2)}, To: 4}, 0)[0]
	stale := Answer{Question: c.Question}
	stale.Attempt--
	if asker.Hear(stale) || !asker.Knows(1) || asker.Knows(2) {
		t.Error("the freeing was taken as confirmed")
	}
	if !asker.Hear(Answer{Question: c.Question}) || !asker.Knows(4) {
		t.Error("its own answer was not heard")
	}
}

// Each attempt frees more records, and cuts the source anew. Messages of all attempts are lost, repeated and reordered.
func TestEveryAttemptLearnsTheNaiveVerdicts(t *testing.T) {
	for seed := range uint64(150) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			rng, j := rand.New(rand.NewPCG(seed, 1)), newJudge(t)
			words := make([]string, 40)
			for i := range words {
				words[i] = string(".abcdef"[rng.IntN(7)])
			}
			var claims []Claim
			var answers []Answer
			for attempt := int64(1); attempt <= 5; attempt++ {
				asker, end := NewAsker(0, 3, attempt, 0), 0
				for limit := 10 + rng.IntN(31); end < limit; {
					to := min(end+1+rng.IntN(8), limit)
					stretch := later(attempt, int64(end), strings.Join(words[end:to], " "))
					claims, end = append(claims, asker.Ask(Request{Events: stretch.Events, Freed: stretch.Freed, To: int64(to)}, 0)...), to
				}
				for round := 0; !asker.Knows(int64(end)); round++ {
					if round > 10_000 {
						t.Fatalf("attempt %d is not answered", attempt)
					}
					if round%8 == 7 {
						claims = append(claims, asker.Open(0)...)
					}
					c := claims[len(claims)-1-rng.IntN(min(len(claims), 20))]
					if d := j.decide(c); d != nil {
						answers = append(answers, Answer{Question: c.Question, Drops: d.Drops})
					}
					if len(answers) > 0 {
						asker.Hear(answers[len(answers)-1-rng.IntN(min(len(answers), 4))])
					}
				}
				got, _ := asker.Take(int64(end))
				// A record that is freed keeps any drop that it had, which its source disregards.
				got = slices.DeleteFunc(got, func(d Drop) bool { return words[d.Offset] == "-" })
				if !slices.Equal(got, naiveDrops(words[:end])) {
					t.Fatalf("attempt %d at %v: the drops are %v, want %v", attempt, words[:end], got, naiveDrops(words[:end]))
				}
				for range 3 {
					words[rng.IntN(len(words))] = "-"
				}
			}
		})
	}
}

func naiveDrops(words []string) (drops []Drop) {
	for offset, word := range words {
		if original := slices.Index(words, word); original < offset && word != "-" && word != "." {
			drops = append(drops, Drop{int64(offset), dedup.Origin{Partition: 3, Offset: int64(original)}})
		}
	}
	return drops
}
