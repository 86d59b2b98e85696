package lane

import (
	"fmt"
	"maps"

	"github.com/kdedup/kdedup/pipeline/internal/overuse"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
)

// ledger is what a lane's commits add up to, apart from its ids.
type ledger struct {
	Sources  plan.Table    `json:"sources"`
	Accounts accounts      `json:"accounts"`
	Tallies  overuse.Table `json:"tallies,omitempty"`
	// Rebuilding says that a rebuild has begun and not ended, so that the lane must decide nothing.
	Rebuilding bool `json:"rebuilding,omitempty"`
	// Upgraded says that a commit of version 2 has counted. Records of version 1 that follow it are void.
	Upgraded bool `json:"upgraded,omitempty"`
}

func newLedger() ledger {
	return ledger{Sources: plan.Table{}, Accounts: accounts{}, Tallies: overuse.Table{}}
}

// reader is the part of reading a log in which a [Lane] and a [Survey] differ.
type reader interface {
	// founded reports whether a snapshot has been accepted. Entries before that are of another incarnation,
	// or the rest of a generation whose beginning was deleted.
	founded() bool
	// accept reports whether a snapshot, in the commit at an offset, is to be applied.
	accept(s *snapshot, offset int64) (bool, error)
	journal(entry []byte) error
}

// apply is the only way in which a ledger changes, so a lane that commits and one that replays cannot differ.
func (l *ledger) apply(c *commit, r reader) error {
	if c.transactional && l.Upgraded {
		return nil
	}
	err := c.eachEntry(func(kind byte, body []byte) error {
		switch {
		case kind == entrySnapshot:
			return l.applySnapshot(c, body, r)
		case !r.founded():
			return nil
		case kind == entryJournal:
			return r.journal(body)
		}
		return l.applyEntry(kind, body)
	})
	if !c.transactional && r.founded() {
		l.Upgraded = true
	}
	return err
}

func (l *ledger) applySnapshot(c *commit, body []byte, r reader) error {
	s, err := parseSnapshot(body)
	if err != nil {
		return err
	}
	if accepted, err := r.accept(s, c.offset); !accepted {
		return err
	}
	if !c.transactional { // in version 1 they follow, in entries of their own
		*l = newLedger()
		maps.Copy(l.Sources, s.Sources)
		maps.Copy(l.Accounts, s.Accounts)
		maps.Copy(l.Tallies, s.Tallies)
	}
	l.Rebuilding = s.Rebuilding
	if s.Begin == nil {
		return nil
	}
	return r.journal(s.Begin)
}

func (l *ledger) applyEntry(kind byte, body []byte) error {
	switch kind {
	case entryPlans:
		return l.Sources.Apply(body)
	case entryAccounts:
		return l.Accounts.applyChanges(body)
	case entryPassed:
		return l.Accounts.applyPassed(body)
	case entryReigns:
		return l.Accounts.applyReigns(body)
	case entryTallies:
		return l.Tallies.Apply(body)
	case entryOldPositions:
		return applyOldPositions(body, l.Sources)
	case entryOldAccounts:
		return applyOldAccounts(body, l.Accounts)
	case entryRebuilding, entryRebuilt:
		l.Rebuilding = kind == entryRebuilding
		return nil
	}
	return fmt.Errorf("an entry's kind %q is unknown", kind)
}
