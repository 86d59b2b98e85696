package lane

import (
	"errors"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// Change is what a lane has to commit.
type Change struct {
	// Entries are for a [Writer]. They are empty if nothing has changed.
	Entries []byte
	Holding dedup.Holding
	Checks  dedup.Checks
}

type prepared struct {
	entries []byte
	total   int64
}

// Prepare closes a commit. Work may go on, for the next, before Commit or Rollback follows.
func (l *Lane) Prepare(clocks dedup.Clocks) (change Change, err error) {
	err = l.use(func() error {
		w := l.working()
		stored, err := l.store.Prepare(clocks)
		if err != nil {
			return err
		}
		change = Change{Entries: l.entries(stored), Holding: stored.Holding, Checks: stored.Checks}
		l.prepared = &prepared{entries: change.Entries, total: l.store.Stats().Total}
		w.rebuilt = false
		clear(w.logged)
		return nil
	})
	return change, err
}

func (l *Lane) entries(stored dedup.Change) []byte {
	w, plans, tallies := l.work, l.work.plans.Take(), l.work.copies.Take()
	accounts := w.accounts.appendChanges(nil, w.logged)
	size := len(plans) + len(accounts) + len(tallies) + 32
	for _, ids := range stored.IDs {
		size += len(ids) + 8
	}
	entries := make([]byte, 0, size)
	add := func(kind byte, body []byte) {
		if len(body) > 0 {
			entries = appendEntry(entries, kind, body)
		}
	}
	for _, ids := range stored.IDs {
		add(entryJournal, ids)
	}
	if stored.Begin != nil { // the log may one day start here
		s := snapshot{
			Definition: l.definition, Generation: l.store.Stats().Newest, Begin: stored.Begin, Rebuilding: l.committed.Rebuilding,
			Sources: w.plans.Table, Accounts: w.accounts, Tallies: w.copies.Table(),
		}
		entries = s.appendTo(entries)
	} else {
		add(entryPlans, plans)
		add(entryAccounts, accounts)
		add(entryPassed, w.accounts.appendPassed(nil, w.logged))
		add(entryReigns, w.accounts.appendReigns(nil, w.logged))
		add(entryTallies, tallies)
	}
	add(entryJournal, stored.Expire)
	if w.rebuilt {
		entries = appendEntry(entries, entryRebuilt, nil)
	}
	return entries
}

// Commit says that the prepared entries have counted, in these offsets of the log.
// If there were none, they need not have been written, and the span is then empty.
func (l *Lane) Commit(span spec.Span) error {
	return l.use(func() error {
		p := l.prepared
		if p == nil || (span.Empty() && len(p.entries) > 0) {
			return errors.New("a commit does not match what was prepared")
		}
		l.prepared = nil
		if err := l.store.Commit(); err != nil || span.Empty() {
			return err
		}
		stored := func([]byte) error { return nil }
		if err := l.committed.apply(&commit{offset: span.From, entries: p.entries}, laneReader{l, stored}); err != nil {
			return err
		}
		l.settle(p.total)
		l.pass(span.To)
		return nil
	})
}

// Rollback drops all that is not committed. If a write's outcome is in doubt, a replay will tell.
func (l *Lane) Rollback() {
	_ = l.use(func() error { // a broken lane has nothing to go back to
		l.rollback()
		return nil
	})
}

func (l *Lane) rollback() {
	if l.work != nil {
		l.store.Rollback()
		l.work, l.prepared = nil, nil
	}
}
