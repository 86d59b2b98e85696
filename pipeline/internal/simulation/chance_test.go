package simulation

import (
	"cmp"
	"container/heap"
	"fmt"
	"io"
	"math/rand/v2"
	"time"
)

// dawn is when every history begins.
var dawn = time.Date(2030, time.March, 1, 12, 0, 0, 0, time.UTC)

const (
	ms  = time.Millisecond
	day = 24 * time.Hour
)

// chance is a history's time and luck, which all parts of the model share.
type chance struct {
	*rand.Rand
	weather weather
	// stormy says that faults may still strike. rarity scales how seldom they do.
	stormy bool
	rarity map[trait]int

	now     time.Duration // since dawn
	agenda  agenda
	planned int

	seen  coverage
	trace io.Writer // may be nil
}

func newChance(seed uint64, forced weather) *chance {
	c := &chance{Rand: rand.New(rand.NewPCG(seed, 13)), stormy: true, rarity: map[trait]int{}, seen: coverage{}}
	c.weather = drawWeather(c.Rand, forced)
	for _, o := range odds {
		c.rarity[o.trait] = pick(c, 1, 2, 5)
		if forced[o.trait] {
			c.rarity[o.trait] = 1
		}
	}
	return c
}

func pick[T any](c *chance, choices ...T) T { return choices[c.IntN(len(choices))] }

func (c *chance) oneIn(n int) bool { return c.IntN(n) == 0 }

// strikes reports whether a fault does so now: at most one time in n.
func (c *chance) strikes(fault trait, n int) bool {
	return c.stormy && c.weather[fault] && c.oneIn(n*c.rarity[fault])
}

func (c *chance) upTo(longest time.Duration) time.Duration {
	return time.Duration(c.Int64N(int64(longest)))
}

// moment is how long something takes when all is well.
func (c *chance) moment() time.Duration { return ms + c.upTo(4*ms) }

// latency is how long a message takes.
func (c *chance) latency() time.Duration {
	if c.strikes(delays, 12) {
		return c.upTo(pick(c, 100*ms, 100*ms, time.Second, 5*time.Second, 30*time.Second))
	}
	return c.moment()
}

func (c *chance) wall() time.Time { return dawn.Add(c.now) }

func (c *chance) after(delay time.Duration, do func()) {
	c.planned++
	heap.Push(&c.agenda, appointment{c.now + delay, c.planned, do})
}

// every calls do at intervals of about a period.
func (c *chance) every(period time.Duration, do func()) {
	c.after(period/2+c.upTo(period), func() {
		do()
		c.every(period, do)
	})
}

// runUntil lets time pass until done holds, and reports whether that was within a limit.
func (c *chance) runUntil(limit time.Duration, done func() bool) bool {
	for end := c.now + limit; !done(); {
		if len(c.agenda) == 0 || c.agenda[0].at > end {
			c.now = end
			return false
		}
		next := heap.Pop(&c.agenda).(appointment)
		c.now = next.at
		next.do()
	}
	return true
}

func (c *chance) run(period time.Duration) { c.runUntil(period, func() bool { return false }) }

func (c *chance) logf(format string, args ...any) {
	if c.trace != nil {
		fmt.Fprintf(c.trace, "%9.3f %s\n", c.now.Seconds(), fmt.Sprintf(format, args...))
	}
}

// reach notes that the history has met a situation.
func (c *chance) reach(s situation) {
	if c.seen[s] == 0 {
		c.logf("* %s", s)
	}
	c.seen[s] = 1
}

func (c *chance) reachIf(met bool, s situation) {
	if met {
		c.reach(s)
	}
}

type appointment struct {
	at    time.Duration
	order int
	do    func()
}

// agenda is a heap.
type agenda []appointment

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(x any)   { *a = append(*a, x.(appointment)) }

func (a agenda) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(a[i].at, a[j].at), cmp.Compare(a[i].order, a[j].order)) < 0
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}
