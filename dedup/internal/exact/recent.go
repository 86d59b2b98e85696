package exact

import (
	"math/bits"
	"slices"
)

// recent is a hash table of the slots that are in no run yet.
// Chains lead from new to old, so a look-up meets the newest entry first and an undo pops from the end.
type recent struct {
	slots  []slot
	older  []uint32 // per linked slot, one more than the index of the next in its chain; 0 ends it
	heads  []uint32
	warmed slot // keeps the compiler from dropping warm's loads
}

func (r *recent) head(prefix uint64) *uint32 { return &r.heads[prefix&uint64(len(r.heads)-1)] }

// add leaves the linking to the next look-up, so that the cache misses of many slots overlap.
func (r *recent) add(s slot) { r.slots = append(doubled(r.slots, 1), s) }

// doubled makes room for more. Past a few hundred elements append grows by only a quarter, and copies five times as much.
func doubled[T any](items []T, more int) []T {
	if cap(items)-len(items) >= more {
		return items
	}
	return append(make([]T, 0, max(2*len(items), len(items)+more)), items...)
}

func (r *recent) link() {
	if len(r.slots) > len(r.heads) {
		r.heads, r.older = make([]uint32, max(64, 1<<bits.Len(uint(len(r.slots))))), r.older[:0]
	}
	linked := len(r.older)
	r.older = doubled(r.older, len(r.slots)-linked)[:len(r.slots)]
	for i := linked; i < len(r.slots); i++ {
		head := r.head(r.slots[i].prefix())
		r.older[i], *head = *head, uint32(i+1)
	}
}

// undo removes the newest count slots.
func (r *recent) undo(count int) {
	keep := len(r.slots) - count
	for i := len(r.older) - 1; i >= keep; i-- {
		*r.head(r.slots[i].prefix()) = r.older[i]
	}
	r.slots, r.older = r.slots[:keep], r.older[:min(keep, len(r.older))]
}

// before counts the slots of pages below page.
func (r *recent) before(page int64) int {
	count, _ := slices.BinarySearchFunc(r.slots, page, func(s slot, page int64) int { return int(s.page() - page) })
	return count
}

// dropOldest removes the oldest count slots.
func (r *recent) dropOldest(count int) {
	r.slots, r.older = slices.Delete(r.slots, 0, count), r.older[:0]
	clear(r.heads)
}

// warm brings the starts of the keys' chains into the processor's cache. The loop has no branch, so its misses overlap.
func (r *recent) warm(keys []uint64) {
	if len(r.slots) == 0 || len(keys) == 0 {
		return
	}
	r.link()
	for _, key := range keys {
		first := max(*r.head(key >> pageBits), 1) - 1
		r.warmed += r.slots[first] + slot(r.older[first])
	}
}

// find visits the pages indexed under prefix, newest first, and reports whether visit wanted more.
func (r *recent) find(prefix uint64, visit func(page int64) bool) bool {
	if len(r.slots) == 0 {
		return true
	}
	r.link()
	for at := *r.head(prefix); at != 0; at = r.older[at-1] {
		if s := r.slots[at-1]; s.prefix() == prefix && !visit(s.page()) {
			return false
		}
	}
	return true
}
