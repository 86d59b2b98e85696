package member

import (
	"runtime"
	"slices"
	"sync"
	"time"
)

// memory shares a budget for stretches among sources, so that one which cannot deliver does not take it all.
// Sizes are known only afterwards, so any stretch is admitted while there is room at all, and one for each core at a time.
type memory struct {
	limit func() int // it varies if the process has several jobs

	mu       sync.Mutex
	used     int
	unsized  int // stretches that are admitted and not measured yet
	bySource map[int32]holding
	waiting  []*admission
}

type holding struct {
	bytes int
	since time.Time // when it last gave some back, or had none
}

// admission is a source's place in the queue.
type admission struct {
	source  int32
	granted chan struct{}
}

func newMemory(limit func() int) *memory { return &memory{limit: limit, bySource: map[int32]holding{}} }

// ask queues a source for one more stretch. Once that is granted, it must call measured. It may withdraw at any time before.
func (m *memory) ask(source int32) *admission {
	m.mu.Lock()
	defer m.mu.Unlock()
	a := &admission{source, make(chan struct{})}
	m.waiting = append(m.waiting, a)
	m.grant()
	return a
}

// grant keeps the last quarter of the budget for sources that hold nothing.
func (m *memory) grant() {
	cores, limit := runtime.GOMAXPROCS(0), m.limit()
	m.waiting = slices.DeleteFunc(m.waiting, func(a *admission) bool {
		own := m.bySource[a.source].bytes
		if m.unsized >= cores || m.used >= limit || (own > 0 && (m.used >= limit/4*3 || own >= limit/3)) {
			return false
		}
		m.unsized++
		close(a.granted)
		return true
	})
}

func (m *memory) withdraw(a *admission) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if at := slices.Index(m.waiting, a); at >= 0 {
		m.waiting = slices.Delete(m.waiting, at, at+1)
		return
	}
	m.unsized--
	m.grant()
}

// measured ends an admission.
func (m *memory) measured(source int32, bytes int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.unsized--
	m.add(source, bytes)
}

// adjust counts more bytes as in use, or fewer.
func (m *memory) adjust(source int32, bytes int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.add(source, bytes)
}

func (m *memory) add(source int32, bytes int) {
	own := m.bySource[source]
	if bytes < 0 || own.bytes == 0 {
		own.since = time.Now()
	}
	own.bytes += bytes
	m.bySource[source], m.used = own, m.used+bytes
	m.grant()
}

// stalled reports whether a source has held stretches for some time, and has given none back.
func (m *memory) stalled(source int32, patience time.Duration) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	own := m.bySource[source]
	return own.bytes > 0 && time.Since(own.since) >= patience
}
