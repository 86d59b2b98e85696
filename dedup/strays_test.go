package dedup_test

import (
	"errors"
	"testing"
	"time"

	"github.com/kdedup/kdedup/dedup"
)

func TestStraysDoNotPinTheirNeighbours(t *testing.T) {
	const perWindow, windows, now = 8000, 30, 1_000_000 + 40*8000
	for name, c := range map[string]struct {
		isStray func(number int) bool
		clocks  func(reached int64) dedup.Clocks
	}{
		"one":            {func(n int) bool { return n == 500 }, keepingUp},
		"one in 100":     {func(n int) bool { return n%100 == 0 }, keepingUp},
		"a run of 3,000": {func(n int) bool { return n >= 10_000 && n < 13_000 }, keepingUp},
		"while the clock was unknown": {func(n int) bool { return n == 500 }, func(reached int64) dedup.Clocks {
			if reached < 1_000_000+10*perWindow {
				return dedup.Clocks{}
			}
			return keepingUp(reached)
		}},
		"when they carried the clock away": {func(n int) bool { return n >= 1000 && n < 2000 }, func(reached int64) dedup.Clocks {
			if reached/1000 == 1001 {
				return keepingUp(now)
			}
			return keepingUp(reached)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			dir, options := t.TempDir(), dedup.Options{Window: perWindow * time.Millisecond, Buffer: 1000}
			store := openStore(t, dir, options)
			var strays []dedup.Event
			for from := 0; from < windows*perWindow; from += 1000 {
				events := uuidEvents(from, 1000)
				clocks := c.clocks(events[999].Time)
				for i := range events {
					if c.isStray(from + i) {
						events[i].Time = now
						strays = append(strays, events[i])
					}
				}
				noError(t, store.Remember(events))
				_, err := store.Prepare(clocks)
				noError(t, errors.Join(err, store.Commit()))
			}
			store, bytes := diskUse(t, store, dir, options)
			if stats := store.Stats(); stats.Held-int64(len(strays)) > perWindow*3/2 || stats.Newest-stats.Oldest > 8 || bytes > 50*stats.Held {
				t.Errorf("with %d ids in a window and %d strays, it holds %+v in %d bytes", perWindow, len(strays), stats, bytes)
			}
			if duplicates, err := countDuplicates(store, strays); duplicates != len(strays) || err != nil {
				t.Errorf("found %d of the %d strays again, error %v", duplicates, len(strays), err)
			}
			if before := store.LateBefore(); before > 1_000_000+windows*perWindow {
				t.Errorf("events before %d count as late, which the stream has not reached", before)
			}
		})
	}
}

func TestASweepReadsABigGenerationOverSeveralCommits(t *testing.T) {
	const count = 150_000
	store := openStore(t, t.TempDir(), dedup.Options{Window: time.Minute})
	events := uuidEvents(0, count)
	events[7].Time = 1 << 40
	noError(t, errors.Join(store.Remember(events), store.Commit()))
	commits := 0
	for ; store.Stats().Held > 1 && commits < 10; commits++ {
		_, err := store.Prepare(keepingUp(2_000_000))
		noError(t, errors.Join(err, store.Commit()))
	}
	if duplicates, err := countDuplicates(store, events); commits < 2 || commits == 10 || duplicates != 1 || err != nil {
		t.Errorf("after %d commits it finds %d ids, want only the stray; error %v", commits, duplicates, err)
	}
}

// Were it kept, it would stand in for the later tombstone, and a record from between the two would hide a new one.
func TestAStrayTombstoneDoesNotOutlastALaterOne(t *testing.T) {
	store := openStore(t, t.TempDir(), dedup.Options{Window: time.Second, Buffer: 100})
	store.Tombstone([]byte("key"), dedup.Origin{Offset: 10}, 1<<40)
	store.Tombstone([]byte("key"), dedup.Origin{Offset: 50}, 1_000_000)
	fill(t, store, 100, 5000, keepingUp)
	if since, err := store.Since([]byte("key"), dedup.Origin{Offset: 9000}); since != 51 || err != nil || store.Stats().Held > 2000 {
		t.Errorf("the key counts from offset %d, with %+v held; error %v", since, store.Stats(), err)
	}
}
