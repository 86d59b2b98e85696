package exact

import (
	"fmt"
	"slices"

	"github.com/kdedup/kdedup/checkpoint"
)

// Saved is a table's part of a checkpoint.
type Saved struct {
	Count   int64      `json:"count"`
	File    string     `json:"file,omitempty"`
	Written int64      `json:"written"`
	Indexed int64      `json:"indexed"`
	Tail    []byte     `json:"tail,omitempty"` // the pages from Written on
	Runs    []SavedRun `json:"runs,omitempty"`
}

// SavedRun names one run of the index.
type SavedRun struct {
	File  string `json:"file"`
	Slots int64  `json:"slots"`
}

// Files lists the files that must be on disk for s to open.
func (s Saved) Files() []string {
	var names []string
	if s.File != "" {
		names = append(names, s.File)
	}
	for _, r := range s.Runs {
		names = append(names, r.File)
	}
	return names
}

// sound reports whether Save could have written s.
func (s Saved) sound() bool {
	return 0 <= s.Indexed && s.Indexed <= s.Written && s.Written < 1<<pageBits && s.Count >= 0 && (s.File != "" || s.Written == 0) &&
		!slices.ContainsFunc(s.Runs, func(r SavedRun) bool { return r.Slots < 1 || r.Slots > pageSize<<pageBits })
}

// Save describes the table as of mark, which must be the last commit.
func (t *Table) Save(mark Mark) Saved {
	s := Saved{
		Count: mark.Count, Written: t.written, Indexed: t.indexed,
		Tail: slices.Clone(t.buffer[:mark.size-t.written*pageSize]),
	}
	if t.entries != nil {
		s.File = t.entries.name
	}
	for _, r := range t.runs {
		s.Runs = append(s.Runs, SavedRun{File: r.name, Slots: r.count})
	}
	return s
}

// Open returns the table that s describes. keyOf gives the key under which an entry was added.
func Open(dir *Dir, runSlots int, s Saved, keyOf func(Entry) uint64) (*Table, error) {
	t := &Table{dir: dir, runSlots: runSlots, written: s.Written, indexed: s.Indexed, buffer: s.Tail, count: s.Count}
	if err := t.load(s, keyOf); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func (t *Table) load(s Saved, keyOf func(Entry) uint64) error {
	if !s.sound() {
		return fmt.Errorf("%w: a table's sizes do not add up", checkpoint.ErrCorrupt)
	}
	for _, saved := range s.Runs {
		r, err := openRun(t.dir, saved)
		if err != nil {
			return err
		}
		t.runs = append(t.runs, r)
	}
	var unindexed []byte
	if s.File != "" {
		var err error
		if unindexed, err = t.loadEntries(s); err != nil {
			return err
		}
	}
	number := s.Indexed
	for page := range slices.Chunk(append(unindexed, s.Tail...), pageSize) {
		end, err := eachInPage(page, func(e Entry) { t.recent.add(makeSlot(keyOf(e), number)) })
		switch {
		case err != nil:
			return err
		case int(end.size) == len(page):
			t.coder = end.coder
		case len(page) < pageSize: // entries that were added behind the padding would never be found
			return fmt.Errorf("%w: the open page is padded", checkpoint.ErrCorrupt)
		}
		number++
	}
	return nil
}

// loadEntries opens the file of entries, cuts off what came after the checkpoint, and returns the pages in no run.
func (t *Table) loadEntries(s Saved) (unindexed []byte, err error) {
	if t.entries, err = openPages(t.dir, s.File, 0, s.Written); err != nil {
		return nil, err
	}
	if s.Written > 0 { // finds a file that is too short before Truncate pads it
		if err := t.entries.read(s.Written-1, make([]byte, pageSize)); err != nil {
			return nil, err
		}
	}
	unindexed = make([]byte, (s.Written-s.Indexed)*pageSize)
	if err := t.entries.read(s.Indexed, unindexed); err != nil {
		return nil, err
	}
	return unindexed, t.entries.file.Truncate(s.Written * pageSize)
}
