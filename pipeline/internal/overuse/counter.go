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

// suspect is a tally that is in use.
type suspect struct {
	Tally
	// recent holds the last different payloads. They are not stored, so after a restart each counts once more.
	recent []uint16
}

// Counter is a lane's tallies, with what it has counted since its last commit. It is for one goroutine.
type Counter struct {
	policy   Policy
	sieve    *sieve
	suspects map[string]*suspect
	overused int
	changed  map[string]bool
	found    []Tally
}

// NewCounter goes on from a lane's committed tallies. It counts nothing until [Counter.Begin].
func NewCounter(committed Table) *Counter {
	c := &Counter{suspects: map[string]*suspect{}, changed: map[string]bool{}}
	for id, t := range committed {
		c.suspects[id] = &suspect{Tally: t.clone()}
		if t.Overused {
			c.overused++
		}
	}
	return c
}

// Begin sets the policy. One with no limit ends all tallies, so that their ids are ids again.
func (c *Counter) Begin(policy Policy) {
	c.policy = policy
	for _, s := range c.suspects {
		if policy.Limit == 0 {
			c.remove(s)
		} else {
			c.post(s)
		}
	}
}

// Review counts the drops among a store's verdicts, and gives each event of an overused id the verdict [NoOriginal].
func (c *Counter) Review(events []dedup.Event, verdicts []dedup.Verdict) {
	if c.policy.Limit == 0 {
		return
	}
	for i := range events {
		if verdicts[i].Duplicate || c.overused > 0 {
			c.review(&events[i], &verdicts[i])
		}
	}
}

func (c *Counter) review(e *dedup.Event, verdict *dedup.Verdict) {
	s := c.suspects[string(e.ID)]
	switch {
	case s != nil && s.Overused:
		c.free(s, e.Origin, verdict)
	case !verdict.Duplicate:
	case s == nil || !c.policy.joins(s.Time, e.Time):
		c.sift(e, verdict.Original)
	case !slices.Contains(s.recent, e.Payload):
		c.count(s, e)
	}
}

func (c *Counter) free(s *suspect, at dedup.Origin, verdict *dedup.Verdict) {
	if at.Offset < c.policy.RepairUntil(at.Partition) {
		return
	}
	*verdict = dedup.Verdict{Duplicate: true, Original: NoOriginal}
	if s.Frees(at) {
		return
	}
	if s.Since == nil {
		s.Since = map[int32]int64{}
	}
	s.Since[at.Partition] = at.Offset
	c.changed[string(s.ID)] = true
}

// sift begins a tally at an id's second drop, if that differs from the first.
func (c *Counter) sift(e *dedup.Event, original dedup.Origin) {
	if c.sieve == nil {
		c.sieve = new(sieve)
	}
	earlier, differs := c.sieve.differs(e, original)
	if !differs {
		return
	}
	if len(c.suspects)-c.overused >= mostSuspects {
		c.thin(e.Time)
	}
	s := &suspect{Tally: Tally{ID: slices.Clone(e.ID), Count: 1, Time: e.Time, First: original}, recent: []uint16{earlier}}
	c.suspects[string(e.ID)] = s
	c.count(s, e)
}

func (c *Counter) count(s *suspect, e *dedup.Event) {
	if len(s.recent) == variants {
		s.recent = slices.Delete(s.recent, 0, 1)
	}
	s.recent = append(s.recent, e.Payload)
	s.Count++
	c.changed[string(s.ID)] = true
	c.post(s)

	count, overused := s.Count, false
	if board := c.policy.Board; board != nil {
		count, overused = board.sum(s.ID, e.Time, &c.policy)
	}
	if !overused && count < c.policy.Limit {
		return
	}
	s.Overused, s.recent = true, nil
	c.overused++
	c.post(s)
	if !overused { // otherwise another lane has reported it
		c.found = append(c.found, s.Tally)
	}
}

// thin ends half of the tallies that are not overused: those whose window has passed, and then the lowest.
func (c *Counter) thin(now int64) {
	weight := func(s *suspect) int64 {
		if !c.policy.joins(s.Time, now) {
			return 0
		}
		return s.Count
	}
	suspects := slices.DeleteFunc(slices.Collect(maps.Values(c.suspects)), func(s *suspect) bool { return s.Overused })
	slices.SortFunc(suspects, func(a, b *suspect) int {
		return cmp.Or(cmp.Compare(weight(a), weight(b)), cmp.Compare(a.Time, b.Time), slices.Compare(a.ID, b.ID))
	})
	for _, s := range suspects[:len(suspects)/2] {
		c.remove(s)
	}
}

func (c *Counter) remove(s *suspect) {
	if s.Overused {
		c.overused--
	}
	delete(c.suspects, string(s.ID))
	c.changed[string(s.ID)] = true
	s.Count = 0
	c.post(s)
}

func (c *Counter) post(s *suspect) {
	if board := c.policy.Board; board != nil {
		board.post(c.policy.Lane, &s.Tally)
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
		tally := &Tally{ID: dedup.ID(id)}
		if s := c.suspects[id]; s != nil {
			tally = &s.Tally
		}
		changes = tally.Append(changes)
	}
	clear(c.changed)
	return changes
}

// Table returns all the tallies, with the changes that are not committed.
func (c *Counter) Table() Table {
	table := Table{}
	for id, s := range c.suspects {
		table[id] = s.clone()
	}
	return table
}
