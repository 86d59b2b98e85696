package lane

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/claim"
)

// work is a lane's state with what it has done since its last commit.
type work struct {
	positions map[int32]Position
	accounts  ledger

	// Since the last Prepare:
	moved    map[int32]Position
	logged   map[int32]claim.Account // for each account that was used, its Floor and Undecided before
	waiting  []claim.Claim           // to be answered, without their events
	verdicts []dedup.Verdict
}

func (l *Lane) working() *work {
	if l.work == nil {
		l.work = &work{
			positions: maps.Clone(l.committed.Positions), accounts: ledger{},
			moved: map[int32]Position{}, logged: map[int32]claim.Account{},
		}
		for partition, account := range l.committed.Accounts {
			l.work.accounts[partition] = account.Clone()
		}
	}
	return l.work
}

func (l *Lane) decide(c claim.Claim) (account *claim.Account, covered bool, err error) {
	w := l.working()
	account = w.accounts.of(c.Partition)
	if _, used := w.logged[c.Partition]; !used {
		w.logged[c.Partition] = claim.Account{Floor: account.Floor, Undecided: account.Undecided}
	}
	w.verdicts = slices.Grow(w.verdicts[:0], len(c.Events))[:len(c.Events)]
	covered, err = account.Decide(c, l.store, w.verdicts)
	return account, covered, err
}

// Receive decides a claim from another member. The answer comes from the Commit that covers it.
func (l *Lane) Receive(c claim.Claim) error {
	return l.use(func() error {
		_, covered, err := l.decide(c)
		if c.Events = nil; covered {
			l.work.waiting = append(l.work.waiting, c)
		}
		return err
	})
}

// Settle decides events of this member's own worker, and appends the duplicates to drops. The events are the lane's
// in the partition's offsets [from, to). The caller must commit a position of at least to in the same transaction,
// which is why these duplicates need not be logged.
//
// ok is false if a later owner of the partition has already committed past from: this member is a zombie.
func (l *Lane) Settle(partition int32, from, to int64, events []dedup.Event, drops []claim.Drop) (_ []claim.Drop, ok bool, err error) {
	err = l.use(func() error {
		c := claim.Claim{Lane: l.index, Partition: partition, From: from, To: to, Committed: from, Events: events}
		account, _, err := l.decide(c)
		if err != nil {
			return err
		}
		answer, answered := account.Answer(c)
		ok, drops = answered && answer.From == from, append(drops, answer.Drops...)
		account.Raise(to)
		return nil
	})
	return drops, ok, err
}

// Advance moves one of the lane's own partitions.
func (l *Lane) Advance(partition int32, to Position) {
	l.mu.Lock()
	defer l.mu.Unlock()
	w := l.working()
	w.positions[partition], w.moved[partition] = to, to
}

// LateBefore is [dedup.Store.LateBefore].
func (l *Lane) LateBefore() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.store.LateBefore()
}

// Tombstone is [dedup.Store.Tombstone], for one of the lane's own partitions.
func (l *Lane) Tombstone(key []byte, at dedup.Origin, latest int64) error {
	return l.use(func() error {
		l.working()
		l.store.Tombstone(key, at, latest)
		return nil
	})
}

// HasTombstones is [dedup.Store.HasTombstones].
func (l *Lane) HasTombstones(partition int32) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.store.HasTombstones(partition)
}

// LastTombstone is [dedup.Store.LastTombstone].
func (l *Lane) LastTombstone(key []byte, before dedup.Origin) (offset int64, err error) {
	err = l.use(func() (err error) {
		offset, err = l.store.LastTombstone(key, before)
		return err
	})
	return offset, err
}

// Change is a lane's part of a transaction.
type Change struct {
	// Records go to the lane's log. There are none if nothing has changed.
	Records [][]byte
	// Moved holds the positions that the records set.
	Moved map[int32]Position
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
			records = append(records, (&snapshot{l.definition, l.store.Stats().Newest, stored.Begin}).record())
			positions, accounts = w.positions, w.allAccounts()
		}
		records = slices.Concat(records, positionRecords(positions), accountRecords(accounts))
		if stored.Expire != nil {
			records = append(records, newRecord(kindJournal, stored.Expire))
		}
		change = Change{Records: records, Moved: w.moved}
		l.prepared = &prepared{records: records, waiting: w.waiting, total: l.store.Stats().Total}
		w.moved, w.waiting = map[int32]Position{}, nil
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
				answer.Drops, answer.LateBefore = slices.Clone(answer.Drops), l.store.LateBefore()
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
