package main

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/integration/internal/cluster"
	"github.com/kdedup/kdedup/integration/internal/workload"
)

// watcher is a read_uncommitted consumer of the output, which notes when each partition gives it records.
type watcher struct {
	mu      sync.Mutex
	from    cluster.Offsets // only records from here on count
	heard   [partitions]time.Time
	reached [partitions]int // the last sequence number
	longest time.Duration
}

func startWatcher(r *rig) *watcher {
	client, err := workload.Reader(r.kafka.addresses(), kgo.ConsumeTopics(output),
		kgo.RetryBackoffFn(func(int) time.Duration { return 250 * time.Millisecond }))
	r.check(err)
	r.Cleanup(client.Close)
	w := new(watcher)
	go func() {
		// The client retries whatever fails. If it never recovers, the output is silent.
		for fetches := (kgo.Fetches{}); !fetches.IsClientClosed(); fetches = client.PollFetches(context.Background()) {
			fetches.EachPartition(func(p kgo.FetchTopicPartition) { w.hear(p.Records, time.Now()) })
			time.Sleep(50 * time.Millisecond) // fewer and larger fetches spare the brokers
		}
	}()
	return w
}

// hear takes the next records of one partition.
func (w *watcher) hear(records []*kgo.Record, now time.Time) {
	if len(records) == 0 {
		return
	}
	last := records[len(records)-1]
	w.mu.Lock()
	defer w.mu.Unlock()
	p := last.Partition
	seq, ok := workload.Sequence(last)
	if !ok {
		return // it is not the members' doing, or else the check at the end reports it
	}
	w.reached[p] = seq
	if last.Offset >= w.from[p] {
		w.longest, w.heard[p] = max(w.longest, now.Sub(w.heard[p])), now
	}
}

// measure begins again. Records that were written before a fault's end do not show that the output flows.
func (w *watcher) measure(since time.Time, from cluster.Offsets) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.from, w.longest = from, 0
	for p := range w.heard {
		w.heard[p] = since
	}
}

// behind lists the partitions that have not gone past a sequence number.
func (w *watcher) behind(goal int) (behind []int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for p, reached := range w.reached {
		if reached <= goal {
			behind = append(behind, p)
		}
	}
	return behind
}

// slowest is the lowest sequence number that a partition has reached.
func (w *watcher) slowest() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Min(w.reached[:])
}

// longestSilence includes those that still last.
func (w *watcher) longestSilence(now time.Time) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return max(w.longest, now.Sub(slices.MinFunc(w.heard[:], time.Time.Compare)))
}
