package lane

import (
	"slices"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/claim"
	"github.com/kdedup/kdedup/pipeline/internal/overuse"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
)

// work is a lane's state with what it has done since its last commit.
type work struct {
	plans    plan.Book
	accounts accounts
	copies   *overuse.Counter

	// Since the last Prepare:
	logged  map[int32]logged // for each account that was used
	rebuilt bool

	verdicts []dedup.Verdict
}

func (l *Lane) working() *work {
	if l.work == nil {
		l.work = &work{
			plans: plan.Book{Table: l.committed.Sources.Clone()}, accounts: accounts{}, logged: map[int32]logged{},
			copies: overuse.NewCounter(l.committed.Tallies),
		}
		for source, account := range l.committed.Accounts {
			l.work.accounts[source] = account.Clone()
		}
	}
	return l.work
}

// Plans returns the plans of the lane's own sources. What the caller changes there goes into the next commit.
// The book is for the goroutine that calls Prepare, and is void after a Rollback or a Replay.
func (l *Lane) Plans() *plan.Book {
	l.mu.Lock()
	defer l.mu.Unlock()
	return &l.working().plans
}

// Copies returns what reviews the lane's verdicts for overused ids. It is for the same goroutine as the plans, and as long.
func (l *Lane) Copies() *overuse.Counter {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.working().copies
}

// reviewed is a store whose verdicts are reviewed.
type reviewed struct {
	*dedup.Store
	copies   *overuse.Counter
	payloads overuse.Payloads
}

func (r reviewed) Decide(events []dedup.Event, verdicts []dedup.Verdict) error {
	if err := r.Store.Decide(events, verdicts); err != nil {
		return err
	}
	r.copies.Review(events, verdicts, r.payloads)
	return nil
}

// Decide decides a claim, unless its account does not admit it. The answer is true once the next commit has counted.
func (l *Lane) Decide(c claim.Claim) (answer *claim.Answer, decision claim.Decision, err error) {
	err = l.use(func() (err error) {
		w := l.working()
		account := w.accounts.of(c.Source)
		if !account.Admits(c) {
			return nil
		}
		if account.Contradicts(c) {
			answer = &claim.Answer{Question: c.Question, Contradicted: true}
			return nil
		}
		was, used := w.logged[c.Source]
		if !used {
			was = logged{floor: account.Floor, undecided: account.Undecided, changed: account.Undecided, reign: account.LastReign()}
		}
		w.verdicts = slices.Grow(w.verdicts[:0], len(c.Events))[:len(c.Events)]
		decision, err = account.Decide(c, reviewed{l.store, w.copies, c.Payloads}, w.verdicts)
		if err != nil {
			return err
		}
		was.changed = min(was.changed, decision.Changed)
		w.logged[c.Source] = was
		answer = &claim.Answer{Question: c.Question, LateBefore: l.store.LateBefore(), Drops: decision.Drops}
		return nil
	})
	return answer, decision, err
}

// Remember is [dedup.Store.Remember], for a rebuild.
func (l *Lane) Remember(events []dedup.Event) error {
	return l.use(func() error {
		l.working()
		return l.store.Remember(events)
	})
}

// RememberTombstone is [dedup.Store.RememberTombstone], for a rebuild.
func (l *Lane) RememberTombstone(tombstone dedup.Event) error {
	return l.use(func() error {
		l.working()
		return l.store.RememberTombstone(tombstone)
	})
}

// EndRebuild says that the lane has been told of all that was delivered after a time.
func (l *Lane) EndRebuild(after int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.working().rebuilt = true
	l.store.Miss(after)
}

// LateBefore is [dedup.Store.LateBefore].
func (l *Lane) LateBefore() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.store.LateBefore()
}

// Tombstone is [dedup.Store.Tombstone], for one of the lane's own sources.
func (l *Lane) Tombstone(key []byte, at dedup.Origin, latest int64) error {
	return l.use(func() error {
		l.working()
		l.store.Tombstone(key, at, latest)
		return nil
	})
}

// LastTombstone is [dedup.Store.LastTombstone].
func (l *Lane) LastTombstone(source int32) (offset int64, found bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.store.LastTombstone(source)
}

// Since is [dedup.Store.Since].
func (l *Lane) Since(key []byte, before dedup.Origin) (offset int64, err error) {
	err = l.use(func() (err error) {
		offset, err = l.store.Since(key, before)
		return err
	})
	return offset, err
}
