package dedup_test

import (
	"errors"
	"testing"
	"time"

	"github.com/kdedup/kdedup/checkpoint"
	"github.com/kdedup/kdedup/dedup"
)

func TestStoredTimesAreCorrectedByAReplay(t *testing.T) {
	dir, options := t.TempDir(), dedup.Options{Window: time.Minute, Buffer: 100, Journal: true}
	old, events := openStore(t, dir, options), uuidEvents(0, 1000)
	events[500].Time /= 1000
	noError(t, old.Remember(events))
	change, err := old.Prepare(dedup.Clocks{})
	noError(t, errors.Join(err, old.Commit(), old.Checkpoint(nil)(), old.Close()))

	options.Retime = func(time int64) int64 {
		if time < 10_000 {
			return time * 1000
		}
		return time
	}
	if _, err := dedup.Open(dir, options); !errors.Is(err, checkpoint.ErrOlder) {
		t.Errorf("a checkpoint with a time in seconds: %v", err)
	}
	replayed := openStore(t, t.TempDir(), options)
	for _, entry := range change.IDs {
		noError(t, replayed.Replay(entry))
	}
	if duplicates, err := countDuplicates(replayed, uuidEvents(0, 1000)); duplicates != 1000 || err != nil {
		t.Errorf("found %d of 1000 ids again, error %v", duplicates, err)
	}

	options.Retime = func(time int64) int64 { return time }
	if held := openStore(t, dir, options).Stats().Held; held != 1000 {
		t.Errorf("a checkpoint that needs no correction holds %d ids", held)
	}
}
