package lane

import (
	"github.com/kdedup/kdedup/pipeline/internal/claim"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/varint"
)

// The kinds of entry that only version 1 of the log has. Its other kinds mean what they do now.
const (
	entryOldPositions = 'P'
	entryOldAccounts  = 'A'
)

// upgradeRecord reads a record of version 1 as a commit of one entry.
// A checkpoint may therefore fall within a transaction, which does no harm: the log has all of a committed one.
func upgradeRecord(offset int64, p parsedRecord) *commit {
	if p.kind == kindBarrier {
		return nil
	}
	return &commit{offset: offset, transactional: true, entries: appendEntry(nil, p.kind, p.body)}
}

func applyOldPositions(body []byte, sources plan.Table) error {
	for r := (varint.Reader{Rest: body}); len(r.Rest) > 0; {
		source, at := int32(r.Int()), spec.Position{Next: r.Int(), Clock: r.Int()}
		at.Latest = at.Clock + r.Int()
		if r.Err != nil {
			return r.Err
		}
		sources[source] = &plan.Progress{Reached: at}
	}
	return nil
}

// applyOldAccounts reads accounts whose drops may come in several overlapping parts.
func applyOldAccounts(body []byte, all accounts) error {
	for r := (varint.Reader{Rest: body}); len(r.Rest) > 0; {
		account, later := all.of(int32(r.Int())), claim.Account{Floor: r.Int()}
		later.Undecided, later.Drops = later.Floor+r.Int(), claim.ReadDrops(&r, 0)
		if r.Err != nil || !later.Sound() {
			return varint.ErrShort
		}
		var known int64
		if count := len(account.Drops); count > 0 {
			known = account.Drops[count-1].Offset + 1
		}
		later.Drops = later.DropsFrom(known)
		account.Update(later, known)
	}
	return nil
}
