package exact

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"reflect"
	"slices"
	"testing"

	"github.com/kdedup/kdedup/checkpoint"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func keyOf(e Entry) uint64 { return uint64(crc32.ChecksumIEEE(e.ID)) << 32 }

func openTestDir(f *testing.F) *Dir {
	dir := must(OpenDir(f.TempDir(), 0))
	f.Cleanup(func() { _ = dir.Close() })
	return dir
}

// sealed stores any bytes as pages with sound checksums.
func sealed(t *testing.T, dir *Dir, content []byte) *pageFile {
	file := must(createPages(dir, "test"))
	t.Cleanup(func() { file.retire(dir) })
	if err := file.append(padToPage(slices.Clone(content))); err != nil {
		t.Fatal(err)
	}
	return file
}

func samplePage() (page []byte) {
	var coder Coder
	for _, e := range []Entry{
		{ID: []byte("a"), Time: 5, Offset: 1},
		{ID: []byte("a"), Time: -5, Offset: 900, Partition: 3, Tombstone: true},
		{ID: []byte("other"), Time: -5, Offset: 901, Partition: 3, Withdrawn: true},
	} {
		page = coder.Append(page, &e)
	}
	return page
}

func wantDamage(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, checkpoint.ErrCorrupt) {
		t.Fatalf("a fault is not reported as damage: %v", err)
	}
}

// A table that opens finds each entry of its pages, and so does one that is built from those entries and indexed on disk.
func FuzzPages(f *testing.F) {
	f.Add(samplePage())
	f.Add(append(padToPage(samplePage()), samplePage()...))
	dir := openTestDir(f)
	f.Fuzz(func(t *testing.T, content []byte) {
		file := sealed(t, dir, content)
		opened, err := Open(dir, 1, Saved{File: file.name, Written: file.pages}, keyOf)
		if err != nil {
			wantDamage(t, err)
			return
		}
		defer opened.Close()
		rebuilt, want := New(dir, 1), map[string][]Entry{}
		defer rebuilt.Close()
		for page := range slices.Chunk(padToPage(slices.Clone(content)), pageSize) {
			must(eachInPage(page, func(e Entry) {
				rebuilt.Add(keyOf(e), &e)
				id := string(e.ID)
				e.ID = nil
				want[id] = slices.Insert(want[id], 0, e)
			}))
		}
		if err := errors.Join(rebuilt.Seal(), rebuilt.Screen(0)); err != nil {
			t.Fatal(err)
		}
		for id, entries := range want {
			for _, table := range []*Table{opened, rebuilt} {
				var got []Entry
				err := table.Find(keyOf(Entry{ID: []byte(id)}), []byte(id), func(e Entry) bool { got = append(got, e); return true })
				if err != nil || !reflect.DeepEqual(got, entries) {
					t.Fatalf("id %x: found %+v, want %+v; error %v", id, got, entries, err)
				}
			}
		}
	})
}

func FuzzRun(f *testing.F) {
	sound := binary.LittleEndian.AppendUint64(nil, uint64(makeSlot(keyOf(Entry{ID: []byte("a")}), 0)))
	f.Add(append(padToPage(slices.Clone(sound)), sound...), int64(1))
	f.Add(bytes.Repeat(sound, 200), int64(70))
	beyond := binary.LittleEndian.AppendUint64(nil, uint64(makeSlot(keyOf(Entry{ID: []byte("a")}), 9)))
	f.Add(append(padToPage(slices.Clone(beyond)), beyond...), int64(1))
	dir := openTestDir(f)
	f.Fuzz(func(t *testing.T, content []byte, count int64) {
		var slots []slot
		for word := range slices.Chunk(content[:len(content)&^7], 8) {
			slots = append(slots, slot(binary.LittleEndian.Uint64(word)))
		}
		wantRunOf(t, dir, slots)

		// Taken as a run's file, the bytes may lead anywhere, but only ever to the id's own entries.
		runs := []SavedRun{{File: sealed(t, dir, content).name, Slots: count}}
		table, err := Open(dir, 1, Saved{File: sealed(t, dir, samplePage()).name, Written: 1, Indexed: 1, Runs: runs}, keyOf)
		if err != nil {
			wantDamage(t, err)
			return
		}
		defer table.Close()
		for _, s := range slots[:min(len(slots), 10)] {
			err := table.Find(uint64(s), []byte("a"), func(e Entry) bool {
				if e.Offset != 1 && e.Offset != 900 {
					t.Errorf("found %+v", e)
				}
				return true
			})
			if err != nil {
				wantDamage(t, err)
			}
		}
	})
}

// wantRunOf writes the slots as a run, and requires it to agree with a search of the list once it is opened again.
func wantRunOf(t *testing.T, dir *Dir, slots []slot) {
	slots = slices.Sorted(slices.Values(slots))
	written := must(writeRun(dir, func(write func([]slot) error) error { return write(slots) }))
	defer written.retire(dir)
	r := must(openRun(dir, SavedRun{File: written.name, Slots: written.count}))
	defer r.close()
	want := map[uint64][]int64{}
	for _, s := range slices.Backward(slots) {
		want[s.prefix()] = append(want[s.prefix()], s.page())
	}
	for prefix := range want {
		for _, prefix := range []uint64{prefix, prefix + 1} {
			var got []int64
			must(r.find(prefix, func(page int64) bool { got = append(got, page); return true }))
			if !slices.Equal(got, want[prefix]) {
				t.Fatalf("prefix %x leads to pages %v, want %v", prefix, got, want[prefix])
			}
		}
	}
}
