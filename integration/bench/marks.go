package main

import (
	"errors"
	"time"
)

// The warm stretch ends by this share of the backlog. After it, partitions run
// dry one by one and the last commit waits out its interval.
const warmTo = 0.9

// committerSearch is how many commits the end mark may move back.
const committerSearch = 4

// A mark is the state of a trial at one moment. A drain takes one as each commit
// becomes visible, since only then does committed progress match the work done:
// between commits, the clock and the CPU run ahead of it.
type mark struct {
	at             time.Time
	committed      offsets
	cpu, brokerCPU float64 // seconds
	diskRead       float64 // bytes
	warm           bool    // start-up, compilation and rebalancing are over
}

func (t *trial) mark(committed offsets) (mark, error) {
	cpu, err := t.cpu()
	brokerCPU, brokerErr := t.brokerCPU()
	diskRead, diskErr := t.total(diskReadBytes)
	return mark{at: time.Now(), committed: committed, cpu: cpu, brokerCPU: brokerCPU, diskRead: diskRead}, errors.Join(err, brokerErr, diskErr)
}

// share is how much was committed of the backlog that there was at the start.
func (m mark) share(start mark, records int) float64 {
	return float64(m.committed.records()-start.committed.records()) / float64(records-start.committed.records())
}

// warmStretch picks the two marks to measure between, as indexes. marks[0] is
// the start of the drain, and not a commit. The input ends at records.
//
// Threads and members commit independently, so a mark misses what the others
// have done since their own last commits. If both marks are of one committer,
// that backlog is about the same at each, and cancels out.
func warmStretch(marks []mark, records int) (first, last int, ok bool) {
	for i, m := range marks {
		switch {
		case m.share(marks[0], records) > warmTo:
		case !m.warm:
			first = 0
		case first == 0:
			first = i
		default:
			last = i
		}
	}
	if first == 0 || last <= first {
		return 0, 0, false
	}
	for i := last; i > max(first, last-committerSearch); i-- {
		if sameCommitter(marks, first, i) {
			return first, i, true
		}
	}
	return first, last, true
}

// sameCommitter reports whether two commits moved a common partition.
func sameCommitter(marks []mark, a, b int) bool {
	for p := range marks[a].committed {
		moved := func(i int) bool { return marks[i].committed[p] > marks[i-1].committed[p] }
		if moved(a) && moved(b) {
			return true
		}
	}
	return false
}
