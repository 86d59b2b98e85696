package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/integration/internal/workload"
)

// arrival is a record reaching a consumer of the output.
type arrival struct {
	at        time.Time
	partition int32
	seq       int
}

// arrivals are in order of time.
type arrivals []arrival

func (a arrivals) since(t time.Time) arrivals {
	i, _ := slices.BinarySearchFunc(a, t, func(a arrival, t time.Time) int { return a.at.Compare(t) })
	return a[i:]
}

// covering returns the moment by which every partition had delivered a record.
func (a arrivals) covering(partitions int32) (at time.Time, ok bool) {
	seen := map[int32]bool{}
	for _, next := range a {
		if seen[next.partition] = true; len(seen) == int(partitions) {
			return next.at, true
		}
	}
	return time.Time{}, false
}

// longestPause is the longest that any one partition was silent in [from, to].
func (a arrivals) longestPause(partitions int32, from, to time.Time) (longest time.Duration) {
	last := slices.Repeat([]time.Time{from}, int(partitions))
	for _, next := range a.since(from) {
		if next.at.After(to) {
			break
		}
		longest = max(longest, next.at.Sub(last[next.partition]))
		last[next.partition] = next.at
	}
	return max(longest, to.Sub(slices.MinFunc(last, time.Time.Compare)))
}

// watcher notes the arrival of each record added to a trial's output.
type watcher struct {
	trial  *trial
	client *kgo.Client

	mu       sync.Mutex
	arrivals arrivals
	failed   error
}

func (t *trial) watch(ctx context.Context) (*watcher, error) {
	ends, err := t.admin.ListEndOffsets(ctx, t.outputTopic())
	if err == nil {
		err = ends.Error()
	}
	if err != nil {
		return nil, fmt.Errorf("find the end of the output: %w", err)
	}
	isolation := kgo.ReadUncommitted()
	if t.transactional() {
		isolation = kgo.ReadCommitted()
	}
	client, err := kgo.NewClient(
		kgo.SeedBrokers(t.Brokers...),
		kgo.ConsumePartitions(ends.KOffsets()),
		kgo.FetchIsolationLevel(isolation),
	)
	if err != nil {
		return nil, err
	}
	w := &watcher{trial: t, client: client}
	go func() {
		for w.note(client.PollFetches(ctx)) {
		}
	}()
	return w, nil
}

func (w *watcher) close() { w.client.Close() }

func (w *watcher) note(fetches kgo.Fetches) (more bool) {
	now := time.Now()
	w.mu.Lock()
	defer w.mu.Unlock()
	for r := range fetches.RecordsAll() {
		seq, _ := workload.Sequence(r) // the check reports a record without one
		w.arrivals = append(w.arrivals, arrival{now, r.Partition, seq})
	}
	w.failed = fetches.Err()
	return w.failed == nil
}

func (w *watcher) seen() (arrivals, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.arrivals, w.failed
}

// awaitFlow returns the moment by which every partition had delivered a record after since.
func (w *watcher) awaitFlow(ctx context.Context, since time.Time) (at time.Time, err error) {
	err = w.trial.await(ctx, "output on every partition", func() (ok bool, err error) {
		seen, err := w.seen()
		at, ok = seen.since(since).covering(w.trial.Partitions)
		return ok, err
	})
	return at, err
}
