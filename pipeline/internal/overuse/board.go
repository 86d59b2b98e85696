package overuse

import (
	"sync"

	"github.com/kdedup/kdedup/dedup"
)

// Board adds up the lanes' tallies. Partition scope needs that, since each lane there sees only its own sources' drops.
// The zero value is ready, and it is safe for concurrent use.
type Board struct {
	mu    sync.Mutex
	posts map[string]map[int32]Tally // by id and lane
}

// post shows one of a lane's tallies, or withdraws one with no count.
func (b *Board) post(lane int32, t *Tally) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.set(lane, t)
}

// sum adds up the lanes' counts for an id that began less than a window from a time, and reports whether any lane
// has found the id overused.
func (b *Board) sum(id dedup.ID, time int64, policy *Policy) (count int64, overused bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, t := range b.posts[string(id)] {
		overused = overused || t.Overused
		if policy.joins(t.Time, time) {
			count += t.Count
		}
	}
	return count, overused
}

func (b *Board) set(lane int32, t *Tally) {
	if t.Count == 0 {
		b.withdraw(lane, t.ID)
		return
	}
	if b.posts == nil {
		b.posts = map[string]map[int32]Tally{}
	}
	lanes := b.posts[string(t.ID)]
	if lanes == nil {
		lanes = map[int32]Tally{}
		b.posts[string(t.ID)] = lanes
	}
	lanes[lane] = Tally{Count: t.Count, Time: t.Time, Overused: t.Overused}
}

func (b *Board) withdraw(lane int32, id dedup.ID) {
	lanes := b.posts[string(id)]
	delete(lanes, lane)
	if len(lanes) == 0 {
		delete(b.posts, string(id))
	}
}

// Replace shows the tallies of another member's lane, in place of those that were last heard of.
func (b *Board) Replace(lane int32, before, now []Tally) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for i := range before {
		b.withdraw(lane, before[i].ID)
	}
	for i := range now {
		b.set(lane, &now[i])
	}
}
