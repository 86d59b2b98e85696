package exact

import (
	"math/bits"
	"slices"
)

// recent is a hash table of the slots that are in no run yet.
// Chains lead from new to old, so a look-up meets the newest entry first and an undo pops from the end.
type recent struct {
	slots []slot
	older []uint32 // per slot, one more than the index of the next in its chain; 0 ends it
	heads []uint32
}

func (r *recent) head(prefix uint64) *uint32 { return &r.heads[prefix&uint64(len(r.heads)-1)] }

func (r *recent) add(s slot) {
	r.slots = append(r.slots, s)
	if len(r.slots) > len(r.heads) {
		r.relink()
		return
	}
	r.link(s)
}

func (r *recent) link(s slot) {
	head := r.head(s.prefix())
	r.older = append(r.older, *head)
	*head = uint32(len(r.older))
}

func (r *recent) relink() {
	if len(r.slots) > len(r.heads) {
		r.heads = make([]uint32, max(64, 1<<bits.Len(uint(len(r.slots)))))
	} else {
		clear(r.heads)
	}
	r.older = r.older[:0]
	for _, s := range r.slots {
		r.link(s)
	}
}

// undo removes the newest count slots.
func (r *recent) undo(count int) {
	keep := len(r.slots) - count
	for i := len(r.slots) - 1; i >= keep; i-- {
		*r.head(r.slots[i].prefix()) = r.older[i]
	}
	r.slots, r.older = r.slots[:keep], r.older[:keep]
}

// before counts the slots of pages below page.
func (r *recent) before(page int64) int {
	count, _ := slices.BinarySearchFunc(r.slots, page, func(s slot, page int64) int { return int(s.page() - page) })
	return count
}

// dropOldest removes the oldest count slots.
func (r *recent) dropOldest(count int) {
	r.slots = slices.Delete(r.slots, 0, count)
	r.relink()
}

// find visits the pages indexed under prefix, newest first, and reports whether visit wanted more.
func (r *recent) find(prefix uint64, visit func(page int64) bool) bool {
	if len(r.slots) == 0 {
		return true
	}
	for at := *r.head(prefix); at != 0; at = r.older[at-1] {
		if s := r.slots[at-1]; s.prefix() == prefix && !visit(s.page()) {
			return false
		}
	}
	return true
}
