package overuse

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/kdedup/kdedup/dedup"
)

const (
	// variants is how many different payloads an event's copies may have, and still never count again.
	variants = 8
	// mostSuspects bounds a lane's tallies of ids that are not overused.
	mostSuspects = 512
	// MostOverused is how many overused ids a lane can hold.
	MostOverused = 1000
)

// NoOriginal stands in a verdict for a record whose id is overused. That record is no duplicate.
var NoOriginal = dedup.Origin{Partition: -1}

// Policy is how a lane's owner counts.
type Policy struct {
	Lane int32
	// Limit is the count at which an id is overused. Zero means that there is none.
	Limit  int64
	Window time.Duration
	// RepairUntil gives the offset below which a source is being read again. Those records are counted, but keep their
	// verdicts, since only those say whether the output holds them already.
	RepairUntil func(source int32) int64
	// Board is nil if the lane sees all drops of its ids.
	Board *Board
}

func (p *Policy) joins(a, b int64) bool {
	return p.Window == dedup.Forever || max(a, b)-min(a, b) < p.Window.Milliseconds()
}

// Counter is a lane's tallies, with what it has counted since its last commit. It is for one goroutine.
type Counter struct {
	policy   Policy
	sieve    *sieve
	tallies  map[string]*Tally
	overused int
	changed  map[string]bool
	found    []Tally
}

// NewCounter goes on from a lane's committed tallies. It counts nothing until [Counter.Begin].
func NewCounter(committed Table) *Counter {
	c := &Counter{tallies: map[string]*Tally{}, changed: map[string]bool{}}
	for id, t := range committed {
		c.tallies[id] = new(t.clone())
		if t.Overused {
			c.overused++
		}
	}
	return c
}

// Begin sets the policy. One with no limit ends all tallies, so that their ids are ids again.
func (c *Counter) Begin(policy Policy) {
	c.policy = policy
	for _, t := range c.tallies {
		if policy.Limit == 0 {
			c.remove(t)
		} else {
			c.post(t)
		}
	}
}

// Review counts the drops among a store's verdicts, and gives each event of an overused id the verdict [NoOriginal].
func (c *Counter) Review(events []dedup.Event, verdicts []dedup.Verdict, payloads Payloads) {
	if c.policy.Limit == 0 {
		return
	}
	for i := range events {
		if verdicts[i].Duplicate || c.overused > 0 {
			c.review(&events[i], &verdicts[i], payloads)
		}
	}
}

func (c *Counter) review(e *dedup.Event, verdict *dedup.Verdict, payloads Payloads) {
	t := c.tallies[string(e.ID)]
	if t != nil && t.Overused {
		c.free(t, e.Origin, verdict)
		return
	}
	if !verdict.Duplicate {
		return
	}
	switch payload := payloads.Digest(e.Origin.Offset); {
	case t == nil || !c.policy.joins(t.Time, e.Time):
		c.sift(e, verdict.Original, payload)
	case !slices.Contains(t.Recent, payload):
		c.count(t, e.Time, payload)
	}
}

func (c *Counter) free(t *Tally, at dedup.Origin, verdict *dedup.Verdict) {
	if at.Offset < c.policy.RepairUntil(at.Partition) {
		return
	}
	*verdict = dedup.Verdict{Duplicate: true, Original: NoOriginal}
	if t.Frees(at) {
		return
	}
	if t.Since == nil {
		t.Since = map[int32]int64{}
	}
	t.Since[at.Partition] = at.Offset
	c.changed[string(t.ID)] = true
}

// sift begins a tally at an id's second drop, if that differs from the first.
func (c *Counter) sift(e *dedup.Event, original dedup.Origin, payload uint16) {
	if c.sieve == nil {
		c.sieve = new(sieve)
	}
	earlier, differs := c.sieve.differs(e.Origin, original, payload)
	if !differs {
		return
	}
	if len(c.tallies)-c.overused >= mostSuspects {
		c.thin(e.Time)
	}
	t := &Tally{ID: slices.Clone(e.ID), Count: 1, Time: e.Time, First: original, Recent: []uint16{earlier}}
	c.tallies[string(e.ID)] = t
	c.count(t, e.Time, payload)
}

func (c *Counter) count(t *Tally, time int64, payload uint16) {
	if len(t.Recent) >= variants {
		t.Recent = slices.Delete(t.Recent, 0, 1)
	}
	t.Recent = append(t.Recent, payload)
	t.Count++
	c.changed[string(t.ID)] = true
	c.post(t)

	count, overused := t.Count, false
	if board := c.policy.Board; board != nil {
		count, overused = board.sum(t.ID, time, &c.policy)
	}
	if !overused && count < c.policy.Limit {
		return
	}
	t.Overused, t.Recent = true, nil
	c.overused++
	c.post(t)
	if !overused { // otherwise another lane has reported it
		c.found = append(c.found, *t)
	}
}

// thin ends half of the tallies that are not overused: those whose window has passed, and then the lowest.
func (c *Counter) thin(now int64) {
	weight := func(t *Tally) int64 {
		if !c.policy.joins(t.Time, now) {
			return 0
		}
		return t.Count
	}
	suspects := slices.DeleteFunc(slices.Collect(maps.Values(c.tallies)), func(t *Tally) bool { return t.Overused })
	slices.SortFunc(suspects, func(a, b *Tally) int {
		return cmp.Or(cmp.Compare(weight(a), weight(b)), cmp.Compare(a.Time, b.Time), slices.Compare(a.ID, b.ID))
	})
	for _, t := range suspects[:len(suspects)/2] {
		c.remove(t)
	}
}

func (c *Counter) remove(t *Tally) {
	if t.Overused {
		c.overused--
	}
	delete(c.tallies, string(t.ID))
	c.changed[string(t.ID)] = true
	t.Count = 0
	c.post(t)
}

func (c *Counter) post(t *Tally) {
	if board := c.policy.Board; board != nil {
		board.post(c.policy.Lane, t)
	}
}

// Overused counts the ids that are.
func (c *Counter) Overused() int { return c.overused }

// Found returns the ids that have become overused since the last call.
func (c *Counter) Found() (found []Tally) {
	found, c.found = c.found, nil
	return found
}

// Take returns the changes since the last call, for [Table.Apply].
func (c *Counter) Take() (changes []byte) {
	if len(c.changed) == 0 {
		return nil
	}
	for _, id := range slices.Sorted(maps.Keys(c.changed)) {
		changes = cmp.Or(c.tallies[id], &Tally{ID: dedup.ID(id)}).Append(changes)
	}
	clear(c.changed)
	return changes
}

// Table returns all the tallies, with the changes that are not committed.
func (c *Counter) Table() Table {
	table := Table{}
	for id, t := range c.tallies {
		table[id] = t.clone()
	}
	return table
}
