package dedup_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kdedup/kdedup/dedup"
)

func openStore(tb testing.TB, dir string, options dedup.Options) *dedup.Store {
	tb.Helper()
	store, err := dedup.Open(dir, options)
	noError(tb, err)
	tb.Cleanup(func() { noError(tb, store.Close()) })
	return store
}

func noError(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// uuidEvents returns events numbered from on, a millisecond apart, each with a UUID of its own.
func uuidEvents(from, count int) []dedup.Event {
	events := make([]dedup.Event, count)
	ids := make(dedup.ID, 0, count*dedup.MaxIDLen/4)
	for i := range events {
		number := from + i
		source := rand.NewPCG(uint64(number), 7)
		raw := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, source.Uint64()), source.Uint64())
		start := len(ids)
		ids = dedup.AppendID(ids, fmt.Appendf(nil, "%x-%x-%x-%x-%x", raw[:4], raw[4:6], raw[6:8], raw[8:10], raw[10:]))
		events[i] = dedup.Event{ID: ids[start:], Time: 1_000_000 + int64(number), Origin: dedup.Origin{Partition: int32(number / 50 % 8), Offset: int64(number)}}
	}
	return events
}

func countDuplicates(store *dedup.Store, events []dedup.Event) (duplicates int, err error) {
	verdicts := make([]dedup.Verdict, len(events))
	err = store.Decide(events, verdicts)
	for _, verdict := range verdicts {
		if verdict.Duplicate {
			duplicates++
		}
	}
	return duplicates, err
}

func fill(tb testing.TB, store *dedup.Store, from, count int, clocks func(now int64) dedup.Clocks) {
	tb.Helper()
	for at := from; at < from+count; at += 1000 {
		events := uuidEvents(at, 1000)
		if duplicates, err := countDuplicates(store, events); duplicates > 0 || err != nil {
			tb.Fatalf("new events from %d on: %d duplicates, error %v", at, duplicates, err)
		}
		_, err := store.Prepare(clocks(events[len(events)-1].Time))
		noError(tb, errors.Join(err, store.Commit()))
	}
}

func noClocks(int64) dedup.Clocks      { return dedup.Clocks{} }
func keepingUp(now int64) dedup.Clocks { return dedup.Clocks{Lowest: now, Highest: now} }

// diskUse returns what the store takes once it is checkpointed and has no merge under way.
func diskUse(tb testing.TB, store *dedup.Store, dir string, options dedup.Options) (reopened *dedup.Store, bytes int64) {
	tb.Helper()
	noError(tb, errors.Join(store.Checkpoint(nil)(), store.Close()))
	files, err := os.ReadDir(dir)
	noError(tb, err)
	for _, file := range files {
		info, err := file.Info()
		noError(tb, err)
		bytes += info.Size()
	}
	return openStore(tb, dir, options), bytes
}

func TestAUUIDTakesAtMost40BytesOfDisk(t *testing.T) {
	const count = 200_000
	dir, options := t.TempDir(), dedup.Options{Window: dedup.Forever, Buffer: 5000}
	store := openStore(t, dir, options)
	fill(t, store, 0, count, noClocks)
	store, bytes := diskUse(t, store, dir, options)
	t.Logf("%.1f bytes per id", float64(bytes)/count)
	if bytes > 40*count {
		t.Errorf("%d ids take %d bytes", count, bytes)
	}
	if duplicates, err := countDuplicates(store, uuidEvents(0, count)); duplicates != count || err != nil {
		t.Errorf("found %d of %d ids again, error %v", duplicates, count, err)
	}
}

func TestStateLevelsOffOverManyWindows(t *testing.T) {
	const perWindow = 8000
	dir, options := t.TempDir(), dedup.Options{Window: perWindow * time.Millisecond, Buffer: 1000}
	store := openStore(t, dir, options)
	for round := range 5 {
		fill(t, store, round*4*perWindow, 4*perWindow, keepingUp)
		var bytes int64
		store, bytes = diskUse(t, store, dir, options)
		if held := store.Stats().Held; held < perWindow || held > perWindow*3/2 || bytes > 45*held {
			t.Fatalf("after %d windows of %d ids it holds %d in %d bytes", 4*(round+1), perWindow, held, bytes)
		}
	}
}

func TestGenerationsStayFew(t *testing.T) {
	for name, c := range map[string]struct {
		window time.Duration
		clocks func(int64) dedup.Clocks
	}{
		"forever":                      {dedup.Forever, keepingUp},
		"a backfill that is held back": {100 * time.Millisecond, func(now int64) dedup.Clocks { return dedup.Clocks{Highest: now} }},
	} {
		store := openStore(t, t.TempDir(), dedup.Options{Window: c.window, Buffer: 1000})
		fill(t, store, 0, 200_000, c.clocks)
		if stats := store.Stats(); stats.Held != 200_000 || stats.Newest-stats.Oldest >= 20 {
			t.Errorf("%s: %+v", name, stats)
		}
	}
}

func TestNeitherTheWallClockNorAStrayTimeForgets(t *testing.T) {
	store := openStore(t, t.TempDir(), dedup.Options{Window: time.Minute, Buffer: 100})
	events := uuidEvents(0, 1000)
	events[500].Time, events[501].Time = math.MaxInt64, math.MinInt64
	_, err := countDuplicates(store, events)
	noError(t, err)
	for range 3 {
		_, err := store.Prepare(dedup.Clocks{Lowest: events[999].Time, Highest: events[999].Time, Wall: math.MaxInt64 / 2})
		noError(t, errors.Join(err, store.Commit()))
	}
	if duplicates, err := countDuplicates(store, events); duplicates != len(events) || err != nil {
		t.Errorf("found %d of %d again, error %v", duplicates, len(events), err)
	}
}

func TestAStrayTimeDoesNotKeepAGenerationForGood(t *testing.T) {
	store := openStore(t, t.TempDir(), dedup.Options{Window: time.Minute, Buffer: 100})
	events := uuidEvents(0, 1000)
	events[0].Time = math.MaxInt64
	_, err := countDuplicates(store, events)
	noError(t, err)
	wall := events[999].Time
	for _, now := range []int64{wall, wall + (dedup.MaxAhead + time.Minute).Milliseconds()} {
		_, err := store.Prepare(dedup.Clocks{Lowest: now, Highest: now, Wall: now})
		noError(t, errors.Join(err, store.Commit()))
	}
	if stats := store.Stats(); stats.Held != 0 {
		t.Errorf("it still holds %+v", stats)
	}
}

// Whichever file is damaged, and however, the store says so or still knows every id.
func TestDamageIsNeverAWrongVerdict(t *testing.T) {
	const count = 6000
	sound, options := t.TempDir(), dedup.Options{Window: dedup.Forever, Buffer: 500}
	store := openStore(t, sound, options)
	fill(t, store, 0, count, noClocks)
	noError(t, errors.Join(store.Checkpoint(nil)(), store.Close()))
	names, err := filepath.Glob(filepath.Join(sound, "*.kdedup-*"))
	noError(t, err)
	events, noticed := uuidEvents(0, count), map[string]int{}
	for _, name := range names {
		bytes, err := os.ReadFile(name)
		noError(t, err)
		flipped := append([]byte(nil), bytes...)
		flipped[len(flipped)/3] ^= 4
		for how, content := range map[string][]byte{"flipped": flipped, "cut short": bytes[:len(bytes)/2], "deleted": nil} {
			dir := t.TempDir()
			noError(t, os.CopyFS(dir, os.DirFS(sound)))
			path := filepath.Join(dir, filepath.Base(name))
			if noError(t, os.WriteFile(path, content, 0o600)); content == nil {
				noError(t, os.Remove(path))
			}
			duplicates, held := 0, int64(0)
			damaged, err := dedup.Open(dir, options)
			if err == nil {
				held = damaged.Stats().Held
				duplicates, err = countDuplicates(damaged, events)
				noError(t, damaged.Close())
			}
			if _, kind, _ := strings.Cut(name, ".kdedup-"); errors.Is(err, dedup.ErrCorrupt) {
				noticed[kind]++
			} else if err != nil || int64(duplicates) != held {
				t.Errorf("%s %s: it claims %d ids and finds %d, error %v", kind, how, held, duplicates, err)
			}
		}
	}
	if min(noticed["checkpoint"], noticed["filter"], noticed["ids"], noticed["run"]) < 2 {
		t.Errorf("damage noticed, by kind of file: %v", noticed)
	}
}

func TestACheckpointIsSavedWhileTheStoreWorks(t *testing.T) {
	dir, options := t.TempDir(), dedup.Options{Window: dedup.Forever, Buffer: 500}
	store := openStore(t, dir, options)
	fill(t, store, 0, 10_000, noClocks)
	save := store.Checkpoint([]byte("ten thousand"))
	var saving sync.WaitGroup
	var saveErr error
	saving.Go(func() { saveErr = save() })
	fill(t, store, 10_000, 30_000, noClocks)
	saving.Wait()
	noError(t, errors.Join(saveErr, store.Close()))

	store = openStore(t, dir, options)
	duplicates, err := countDuplicates(store, uuidEvents(0, 40_000))
	if duplicates != 10_000 || err != nil || string(store.Meta()) != "ten thousand" {
		t.Errorf("reopened with meta %q and %d ids, error %v", store.Meta(), duplicates, err)
	}
}

func TestAJournalThatBeginsTooLateIsNotWhole(t *testing.T) {
	options := dedup.Options{Window: time.Hour, Buffer: 100, Journal: true}
	store := openStore(t, t.TempDir(), options)
	_, err := countDuplicates(store, uuidEvents(0, 1000))
	noError(t, err)
	change, err := store.Prepare(dedup.Clocks{})
	noError(t, err)
	late := openStore(t, t.TempDir(), options)
	if noError(t, late.Replay(change.Begin)); late.Whole() {
		t.Error("a store that missed the first generation calls itself whole")
	}
}

func TestOpenRefuses(t *testing.T) {
	dir, options := t.TempDir(), dedup.Options{Window: time.Hour}
	store := openStore(t, dir, options)
	if _, err := dedup.Open(dir, options); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("a directory that is in use: %v", err)
	}
	noError(t, errors.Join(store.Checkpoint(nil)(), store.Close()))
	if _, err := dedup.Open(dir, dedup.Options{Window: time.Minute}); !errors.Is(err, dedup.ErrOtherOptions) {
		t.Errorf("another window: %v", err)
	}
	if _, err := dedup.Open(dir, dedup.Options{}); err == nil {
		t.Error("no window was accepted")
	}
}

func TestOpenLeavesOtherFilesAlone(t *testing.T) {
	dir := t.TempDir()
	notes := filepath.Join(dir, "notes.txt")
	noError(t, os.WriteFile(notes, []byte("mine"), 0o600))
	openStore(t, dir, dedup.Options{Window: time.Hour})
	_, err := os.Stat(notes)
	noError(t, err)
}

func TestDecideRefusesARawID(t *testing.T) {
	store := openStore(t, t.TempDir(), dedup.Options{Window: time.Hour})
	for _, size := range []int{0, dedup.MaxIDLen + 1} {
		if _, err := countDuplicates(store, []dedup.Event{{ID: make(dedup.ID, size)}}); err == nil {
			t.Errorf("an id of %d bytes was accepted", size)
		}
	}
}

func TestWindowsAreReadAndWritten(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"1.5s": 1500 * time.Millisecond, "24h": 24 * time.Hour, "7d": 7 * 24 * time.Hour, "1d12h": 36 * time.Hour,
		"0.5d": 12 * time.Hour, "90m": 90 * time.Minute, "forever": dedup.Forever,
	} {
		got, err := dedup.ParseWindow(text)
		again, _ := dedup.ParseWindow(dedup.FormatWindow(got))
		if got != want || again != want || err != nil {
			t.Errorf("%s is %v, and %v once written; want %v; error %v", text, got, again, want, err)
		}
	}
	for _, text := range []string{"", "0", "24", "-1h", "1ns", "d", "7days", "1w", "NaNd", "1e9d", "1d-1h"} {
		if got, err := dedup.ParseWindow(text); err == nil {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}

func FuzzParseEvents(f *testing.F) {
	events := uuidEvents(0, 60)
	events[3].Since, events[4].Time = 2, math.MinInt64
	f.Add(dedup.AppendEvents(nil, events))
	f.Fuzz(func(t *testing.T, data []byte) {
		events, err := dedup.ParseEvents(nil, data)
		if err != nil {
			return
		}
		again, err := dedup.ParseEvents(nil, dedup.AppendEvents(nil, events))
		if err != nil || fmt.Sprint(again) != fmt.Sprint(events) {
			t.Errorf("%v came back as %v, error %v", events, again, err)
		}
	})
}
