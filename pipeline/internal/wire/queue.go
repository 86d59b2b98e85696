package wire

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

const (
	mostInFlight = 5
	// requestBytes is far below a broker's socket.request.max.bytes. Only a request of one batch may pass it.
	requestBytes = 8 << 20
	// Beside a request in flight, another begins once this much is queued, or the newest is this old.
	// Until then writes gather, since a request costs a broker far more than a batch does.
	gatherBytes = 256 << 10
	gatherTime  = 2 * time.Millisecond
	// The bytes in flight start at firstWindow. They double while requests are quick, and shrink when one is slow,
	// so that on a slow link each still ends within its lease and its timeout.
	leastWindow, firstWindow = 64 << 10, 1 << 20
	quick, slow              = 500 * time.Millisecond, 2 * time.Second
)

// queue holds the writes that wait for one broker, and decides when they go. Its sender's lock guards it.
type queue struct {
	address  string
	writes   []Write
	bytes    int
	inFlight []flight // oldest first
	window   int      // of bytes in flight; zero stands for firstWindow

	timer    *time.Timer
	timerSet bool
}

// flight is a request that has no answer yet.
type flight struct {
	began time.Time
	bytes int
}

// room is how many more bytes may be in flight.
func (q *queue) room() int {
	room := cmp.Or(q.window, firstWindow)
	for _, f := range q.inFlight {
		room -= f.bytes
	}
	return room
}

func (q *queue) add(w Write) {
	q.writes = append(q.writes, w)
	q.bytes += len(w.Batch)
}

// delay says how long the next request should wait. If it is not possible, time alone will not bring one.
func (q *queue) delay(now time.Time) (delay time.Duration, possible bool) {
	switch {
	case len(q.writes) == 0 || len(q.inFlight) == mostInFlight || q.room() <= 0:
		return 0, false
	case len(q.inFlight) == 0 || q.bytes >= gatherBytes:
		return 0, true
	}
	return gatherTime - now.Sub(q.inFlight[len(q.inFlight)-1].began), true
}

// begin takes the writes of one request, sorted by topic.
func (q *queue) begin(now time.Time) []Write {
	taken, left, bytes := make([]Write, 0, len(q.writes)), q.writes[:0], 0
	room := min(q.room(), requestBytes)
	for _, w := range q.writes {
		full := len(taken) > 0 && bytes+len(w.Batch) > room
		if full || slices.ContainsFunc(taken, func(t Write) bool { return t.Partition == w.Partition }) {
			left = append(left, w)
			continue
		}
		taken = append(taken, w)
		bytes += len(w.Batch)
	}
	clear(q.writes[len(left):])
	q.writes = left
	q.bytes -= bytes
	q.inFlight = append(q.inFlight, flight{now, bytes})
	slices.SortFunc(taken, func(a, b Write) int { return strings.Compare(a.Partition.Topic, b.Partition.Topic) })
	return taken
}

// end notes that the request that began at a time is over.
func (q *queue) end(began, now time.Time, written bool) {
	window := cmp.Or(q.window, firstWindow)
	switch took := now.Sub(began); {
	case took > slow:
		q.window = max(window/2, leastWindow)
	case written && took < quick && q.room() < window/2:
		q.window = min(2*window, mostInFlight*requestBytes)
	}
	at := slices.IndexFunc(q.inFlight, func(f flight) bool { return f.began.Equal(began) })
	q.inFlight = slices.Delete(q.inFlight, at, at+1)
}

// drain takes all that waits.
func (q *queue) drain() []Write {
	writes := q.writes
	q.writes, q.bytes = nil, 0
	return writes
}
