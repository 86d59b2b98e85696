package lane

import (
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
	moved   map[int32]Position
	logged  map[int32]claim.Account // for each account that was used, its Floor and Undecided before
	waiting []claim.Claim           // to be answered, without their events
	rebuilt bool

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
		ok, drops = answered && answer.From == from, l.appendValid(drops, answer.Drops)
		account.Raise(to)
		return nil
	})
	return drops, ok, err
}

// appendValid leaves out the drops that were made in favour of a record which has since been retracted.
func (l *Lane) appendValid(dst, drops []claim.Drop) []claim.Drop {
	for _, drop := range drops {
		if !l.store.Retracted(drop.Original) {
			dst = append(dst, drop)
		}
	}
	return dst
}

// Retract says that a partition's offsets [from, to) are passed over, and reports whether that is news to the lane:
// it had decided some of them, for a worker on another member that never delivered them.
func (l *Lane) Retract(partition int32, from, to int64) (news bool, err error) {
	err = l.use(func() error {
		account := l.working().accounts.of(partition)
		from, to = max(from, account.Floor), min(to, account.Undecided)
		if news = !l.store.RetractedAll(partition, from, to); news {
			l.store.Retract(partition, from, to)
		}
		return nil
	})
	return news, err
}

// Advance moves one of the lane's own partitions.
func (l *Lane) Advance(partition int32, to Position) {
	l.mu.Lock()
	defer l.mu.Unlock()
	w := l.working()
	w.positions[partition], w.moved[partition] = to, to
}

// Remember is [dedup.Store.Remember], for a rebuild.
func (l *Lane) Remember(events []dedup.Event) error {
	return l.use(func() error {
		l.working()
		return l.store.Remember(events)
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

// Since is [dedup.Store.Since].
func (l *Lane) Since(key []byte, before dedup.Origin) (offset int64, err error) {
	err = l.use(func() (err error) {
		offset, err = l.store.Since(key, before)
		return err
	})
	return offset, err
}
