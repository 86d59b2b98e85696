package lane

import (
	"fmt"
	"slices"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/claim"
)

// Change is a lane's part of a transaction.
type Change struct {
	// Records go to the lane's log. There are none if nothing has changed.
	Records [][]byte
	// Moved holds the positions that the records set.
	Moved   map[int32]Position
	Holding dedup.Holding
	Checks  dedup.Checks
}

type prepared struct {
	records [][]byte
	waiting []claim.Claim
	total   int64
}

// Prepare closes the lane's part of a transaction. Work may go on, for the next, before Commit or Rollback follows.
func (l *Lane) Prepare(clocks dedup.Clocks) (change Change, err error) {
	err = l.use(func() error {
		w := l.working()
		stored, err := l.store.Prepare(clocks)
		if err != nil {
			return err
		}
		var records [][]byte
		for _, entry := range stored.IDs {
			records = append(records, newRecord(kindJournal, entry))
		}
		positions, accounts := w.moved, w.changedAccounts()
		if stored.Begin != nil { // the log may one day start here
			records = append(records, (&snapshot{l.definition, l.store.Stats().Newest, stored.Begin, l.committed.Rebuilding}).record())
			positions, accounts = w.positions, w.allAccounts()
		}
		records = slices.Concat(records, positionRecords(positions), accountRecords(accounts))
		if stored.Expire != nil {
			records = append(records, newRecord(kindJournal, stored.Expire))
		}
		if w.rebuilt {
			records = append(records, newRecord(kindRebuilt, nil))
		}
		change = Change{Records: records, Moved: w.moved, Holding: stored.Holding, Checks: stored.Checks}
		l.prepared = &prepared{records: records, waiting: w.waiting, total: l.store.Stats().Total}
		w.moved, w.waiting, w.rebuilt = map[int32]Position{}, nil, false
		clear(w.logged)
		return nil
	})
	return change, err
}

func (w *work) changedAccounts() map[int32]claim.Account {
	changed := map[int32]claim.Account{}
	for partition, before := range w.logged {
		if now := w.accounts[partition]; now.Floor != before.Floor || now.Undecided != before.Undecided {
			changed[partition] = now.Since(before.Undecided)
		}
	}
	return changed
}

func (w *work) allAccounts() map[int32]claim.Account {
	all := map[int32]claim.Account{}
	for partition, account := range w.accounts {
		all[partition] = *account
	}
	return all
}

// Commit says that the prepared records are committed, at these offsets of the log.
// It returns the answers that may now be sent.
func (l *Lane) Commit(offsets []int64) (answers []claim.Answer, err error) {
	err = l.use(func() error {
		p := l.prepared
		if l.prepared = nil; p == nil || len(offsets) != len(p.records) {
			return fmt.Errorf("%d offsets do not match the prepared records", len(offsets))
		}
		if err := l.store.Commit(); err != nil {
			return err
		}
		for i, record := range p.records {
			if err := l.apply(offsets[i], record, func([]byte) error { return nil }); err != nil {
				return err
			}
		}
		l.settleCommitted(p.total)
		for _, c := range p.waiting {
			if answer, ok := l.committed.Accounts.of(c.Partition).Answer(c); ok {
				answer.Drops, answer.LateBefore = l.appendValid(nil, answer.Drops), l.store.LateBefore()
				answers = append(answers, answer)
			}
		}
		return nil
	})
	return answers, err
}

// Rollback drops all that is not committed. If a transaction's outcome is in doubt, a replay will tell.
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
