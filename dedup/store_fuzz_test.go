package dedup_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/kdedup/kdedup/checkpoint"
	"github.com/kdedup/kdedup/dedup"
)

var (
	update      = flag.Bool("update", false, "write the golden store again, which is only right for a format that is not released")
	fuzzOptions = dedup.Options{Window: time.Second, Buffer: 16, Journal: true}
)

// hugeFilter matches a generation that is sound, but whose filter would slow the search.
var hugeFilter = regexp.MustCompile(`(?i)capacity"\s*:\s*\d{7,9}\b`)

// sampleJournal fills a store, and returns a journal with every kind of entry.
func sampleJournal(tb testing.TB, store *dedup.Store, perRound int) (journal [][]byte) {
	for round := range 3 {
		events := uuidEvents(round*700, perRound)
		_, err := countDuplicates(store, events)
		noError(tb, err)
		store.Tombstone([]byte("key"), dedup.Origin{Offset: int64(round)}, events[0].Time)
		store.Retract(1, 5, 7)
		change, err := store.Prepare(keepingUp(events[0].Time + 300))
		noError(tb, errors.Join(err, store.Commit()))
		journal = append(append(journal, change.IDs...), change.Begin, change.Expire)
	}
	return slices.DeleteFunc(journal, func(entry []byte) bool { return entry == nil })
}

// Whatever a store replays, a JournalReader reads too, and they agree on what is held.
func FuzzJournal(f *testing.F) {
	separator := []byte("\n\n\n")
	f.Add(bytes.Join(sampleJournal(f, openStore(f, f.TempDir(), fuzzOptions), 2), separator))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, journal []byte) {
		if hugeFilter.Match(journal) {
			t.Skip()
		}
		store := openStore(t, dir, fuzzOptions)
		var reader dedup.JournalReader
		var last *dedup.Event // the journal's last entry, if that is a kept id
		for entry := range bytes.SplitSeq(journal, separator) {
			last = nil
			readErr := reader.Read(entry, func(e dedup.Event, tombstone bool) {
				if last = &e; tombstone || e.Withdrawn {
					last = nil
				}
			})
			if store.Replay(entry) != nil {
				return
			}
			if noError(t, readErr); reader.Holding().IDs != store.Stats().Held {
				t.Fatalf("after %q the reader counts %+v, and the store %+v", entry, reader.Holding(), store.Stats())
			}
		}
		if last != nil && !store.Retracted(last.Origin) {
			if duplicates, err := countDuplicates(store, []dedup.Event{{ID: last.ID, Time: last.Time}}); duplicates != 1 || err != nil {
				t.Errorf("the store does not know %+v; error %v", last, err)
			}
		}
	})
}

// A manifest with a sound checksum is refused as damaged, or gives a store that works and never drops a new id.
func FuzzManifest(f *testing.F) {
	const name = "store.kdedup-checkpoint"
	format, sound := checkpoint.Format{Magic: "KDST", Version: 1}, filepath.Join("testdata", "store-v1")
	if *update {
		noError(f, os.RemoveAll(sound))
		store := openStore(f, sound, fuzzOptions)
		sampleJournal(f, store, 30)
		noError(f, errors.Join(store.Checkpoint([]byte("meta"))(), os.Remove(filepath.Join(sound, "lock"))))
	}
	noError(f, checkpoint.Read(filepath.Join(sound, name), format, func(r io.Reader) error {
		text, err := io.ReadAll(r)
		if file, _ := os.ReadFile(filepath.Join(sound, name)); !bytes.Equal(contained(text), file) {
			f.Fatal("the search would never get past the container")
		}
		f.Add(text)
		for _, change := range [][2]string{
			{`"indexed":`, `"indexed":1`}, {`"indexed":`, `"indexed":-`}, {`"written":`, `"written":-`}, {`"slots":`, `"slots":-`},
			{`"file":`, `"none":`}, {`"oldest":`, `"oldest":9`}, {`"number":`, `"number":9`}, {`"count":`, `"count":-`}, {`"filter":"`, `"filter":"..","x":"`}, {`{`, `[`},
		} {
			f.Add(bytes.ReplaceAll(text, []byte(change[0]), []byte(change[1])))
		}
		return err
	}))
	f.Fuzz(func(t *testing.T, text []byte) {
		dir := t.TempDir()
		noError(t, os.CopyFS(dir, os.DirFS(sound)))
		noError(t, os.WriteFile(filepath.Join(dir, name), contained(text), 0o600))
		if err := useStore(t, dir); err != nil && !errors.Is(err, dedup.ErrCorrupt) && !errors.Is(err, dedup.ErrOtherOptions) {
			t.Errorf("a fault is not reported as damage: %v", err)
		}
	})
}

// contained is what checkpoint.Write makes of a short manifest. Its syncs would take nearly all of the search's time.
func contained(text []byte) (file []byte) {
	var sum uint32
	frame := append(binary.LittleEndian.AppendUint32(nil, uint32(len(text))), text...)
	for _, part := range [][]byte{[]byte("KDST\x01\x00"), frame, make([]byte, 4)} {
		sum = crc32.Update(sum, crc32.MakeTable(crc32.Castagnoli), part)
		file = binary.LittleEndian.AppendUint32(append(file, part...), sum)
	}
	return file
}

func useStore(t *testing.T, dir string) error {
	store, err := dedup.Open(dir, fuzzOptions)
	if err != nil {
		return err
	}
	defer func() { noError(t, store.Close()) }()
	if _, err := countDuplicates(store, uuidEvents(1400, 30)); err != nil {
		return err
	}
	store.Rollback()
	fresh := uuidEvents(5000, 20)
	for _, want := range []int{0, len(fresh)} {
		duplicates, err := countDuplicates(store, fresh)
		if err = errors.Join(err, store.Commit()); err != nil {
			return err
		}
		if duplicates > want || duplicates < want && !store.Retracted(fresh[0].Origin) {
			t.Errorf("%d duplicates, want %d", duplicates, want)
		}
	}
	return nil
}
