package sample

import (
	"bytes"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
)

// likelyRetries is how often a key may go back to an identical record before that stops looking like a retry.
const likelyRetries = 2

// histories follows the id of each key from record to record.
type histories struct {
	byKey map[partitionKey]*history
	all   []*history // in order of appearance, so that examples are the first ones

	// varies and outsideKey say of each part of the id whether it has changed within a key, and whether
	// it has ever been something that the key's text does not hold.
	varies, outsideKey map[int]bool

	repeatedKeys, changedKeys int
	moves                     int        // records whose id is not that of their key's record before
	changes                   int        // moves to an id that is new to the key
	stepsBack                 int        // moves that a counter or a clock does not make, retries aside
	returns                   int        // moves to an id that the key has had, retries aside
	example                   []*visited // the first step back: from, and to
}

// history is one key's records since its last tombstone.
type history struct {
	key   partitionKey
	since int64

	visited []*visited // in order of appearance
	byID    map[string]*visited
	records int

	last      *visited
	lastValue []byte
	latest    int64 // the highest time
	// saysMore is set once two values have differed in more than their ids.
	saysMore bool
}

// visited is an id that a key has had.
type visited struct {
	rank    int
	parts   []string
	value   uint64 // a hash of the first
	returns int
}

func newHistories() *histories {
	return &histories{byKey: map[partitionKey]*history{}, varies: map[int]bool{}, outsideKey: map[int]bool{}}
}

func (hs *histories) add(event dedup.Event, record *batch.Record, parts []string) {
	if record.Key == nil {
		return
	}
	for i, part := range parts {
		hs.outsideKey[i] = hs.outsideKey[i] || !bytes.Contains(record.Key, []byte(part))
	}
	h := hs.of(partitionKey{event.Origin.Partition, string(record.Key)}, event.Since)
	h.records++
	if h.records == 2 {
		hs.repeatedKeys++
	}
	to, known := h.byID[string(event.ID)]
	if !known {
		to = &visited{rank: len(h.visited), parts: parts, value: hashOf(record.Value)}
		h.byID[string(event.ID)] = to
		h.visited = append(h.visited, to)
	}
	if h.last != nil && h.last != to {
		hs.moves++
		if known {
			hs.noteReturn(h, to, event.Time, record.Value)
		} else {
			hs.noteChange(h, to, record.Value)
		}
	}
	h.last, h.latest = to, max(h.latest, event.Time)
	h.lastValue = append(h.lastValue[:0], record.Value...)
}

// of returns a key's history, which begins anew after a tombstone.
func (hs *histories) of(key partitionKey, since int64) *history {
	h := hs.byKey[key]
	if h == nil || h.since != since {
		h = &history{key: key, since: since, byID: map[string]*visited{}}
		hs.byKey[key] = h
		hs.all = append(hs.all, h)
	}
	return h
}

// noteChange takes a move to an id that is new to the key.
func (hs *histories) noteChange(h *history, to *visited, value []byte) {
	hs.changes++
	if to.rank == 1 {
		hs.changedKeys++
	}
	idBytes := 0
	for i, part := range to.parts {
		if before := h.last.parts[i]; part != before {
			hs.varies[i] = true
			idBytes += max(len(part), len(before))
		}
	}
	h.saysMore = h.saysMore || differingSpan(h.lastValue, value) > idBytes
	if falls(h.last.parts, to.parts) {
		hs.stepBack(h, to)
	}
}

// noteReturn takes a move to an id that the key has had. That is a retry if it has an old timestamp, and most likely one
// if it repeats a value that says more than its id.
func (hs *histories) noteReturn(h *history, to *visited, time int64, value []byte) {
	to.returns++
	old := time != batch.NoTime && time < h.latest
	if old || h.saysMore && hashOf(value) == to.value && to.returns <= likelyRetries {
		return
	}
	hs.returns++
	if to.rank < h.last.rank { // a replay goes back once, and then forward again
		hs.stepBack(h, to)
	}
}

func (hs *histories) stepBack(h *history, to *visited) {
	hs.stepsBack++
	if hs.example == nil {
		hs.example = []*visited{h.last, to}
	}
}

// differingSpan returns the length of the longer of two values, without the start and the end that they share.
func differingSpan(a, b []byte) int {
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return max(len(a), len(b))
}
