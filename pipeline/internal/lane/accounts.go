package lane

import (
	"maps"
	"slices"

	"github.com/kdedup/kdedup/pipeline/internal/claim"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/varint"
)

// accounts holds a lane's, by source.
type accounts map[int32]*claim.Account

func (all accounts) of(source int32) *claim.Account {
	if all[source] == nil {
		all[source] = new(claim.Account)
	}
	return all[source]
}

func (all accounts) sound() bool {
	for _, account := range all {
		if account == nil || !account.Sound() {
			return false
		}
	}
	return true
}

// logged is an account as the log has it, and how much of its drops that still holds for.
type logged struct {
	floor, undecided, changed int64
	reign                     claim.Reign
}

// withDrops marks a change that goes on with drops. At a low rate most have none.
const withDrops = 1

// appendChanges codes each changed account against its logged self.
func (all accounts) appendChanges(dst []byte, before map[int32]logged) []byte {
	for _, source := range slices.Sorted(maps.Keys(before)) {
		was, now := before[source], all[source]
		drops, head := now.DropsFrom(was.changed), int64(source)<<1
		if len(drops) > 0 || was.changed < was.undecided {
			head |= withDrops
		}
		dst = varint.Append(dst, head, now.Floor-was.floor, now.Undecided-was.undecided)
		if head&withDrops != 0 {
			dst = claim.AppendDrops(varint.Append(dst, was.undecided-was.changed), was.changed, drops)
		}
	}
	return dst
}

func (all accounts) applyChanges(body []byte) error {
	for r := (varint.Reader{Rest: body}); len(r.Rest) > 0; {
		head := r.Int()
		account := all.of(int32(head >> 1))
		later := claim.Account{Floor: account.Floor + r.Int(), Undecided: account.Undecided + r.Int()}
		changed := account.Undecided
		if head&withDrops != 0 {
			changed -= r.Int()
			later.Drops = claim.ReadDrops(&r, changed)
		}
		if r.Err != nil || !later.Sound() || later.Undecided < account.Undecided || len(later.DropsFrom(changed)) < len(later.Drops) {
			return varint.ErrShort
		}
		account.Update(later, changed)
	}
	return nil
}

// appendPassed codes what has been added to [claim.Account.Passed]. Most commits have nothing.
func (all accounts) appendPassed(dst []byte, before map[int32]logged) []byte {
	for _, source := range slices.Sorted(maps.Keys(before)) {
		a := all[source]
		if fresh := a.Passed.Within(spec.Span{From: max(before[source].undecided, a.Floor), To: a.Undecided}); len(fresh) > 0 {
			dst = claim.AppendSpans(varint.Append(dst, int64(source)), a.Floor, fresh)
		}
	}
	return dst
}

func (all accounts) applyPassed(body []byte) error {
	for r := (varint.Reader{Rest: body}); len(r.Rest) > 0; {
		a := all.of(int32(r.Int()))
		fresh, sound := claim.ReadSpans(&r, spec.Span{From: a.Floor, To: a.Undecided})
		if !sound {
			return varint.ErrShort
		}
		a.Passed = spec.Union(append(fresh, a.Passed...)...)
	}
	return nil
}

// appendReigns codes the reigns of the accounts that have a new one. Most commits have none.
func (all accounts) appendReigns(dst []byte, before map[int32]logged) []byte {
	for _, source := range slices.Sorted(maps.Keys(before)) {
		a := all[source]
		if a.LastReign() == before[source].reign {
			continue
		}
		dst = varint.Append(dst, int64(source), int64(len(a.Reigns)))
		for _, reign := range a.Reigns {
			dst = varint.Append(dst, int64(reign.Leader), reign.Since)
		}
	}
	return dst
}

func (all accounts) applyReigns(body []byte) error {
	r := varint.Reader{Rest: body}
	for len(r.Rest) > 0 {
		a := all.of(int32(r.Int()))
		a.Reigns = nil
		for range r.Count() {
			a.Reigns = append(a.Reigns, claim.Reign{Leader: spec.Leader(r.Int()), Since: r.Int()})
		}
	}
	return r.Err
}
