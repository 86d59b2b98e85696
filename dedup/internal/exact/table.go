// Package exact stores one generation's ids on disk, for the check that follows a filter's "possibly seen".
//
// Entries are never updated, so they are appended in arrival order to pages. The newest are indexed by a hash
// table, and the rest by sorted runs. Nothing reaches a file before it is committed.
package exact

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/kdedup/kdedup/bloom"
	"github.com/kdedup/kdedup/checkpoint"
)

// Table is an append-only multiset of entries, found by a 64-bit key. It is not safe for concurrent use.
type Table struct {
	dir      *Dir
	runSlots int // how many slots make a run

	entries *pageFile // nil until the first write
	written int64     // pages in entries
	indexed int64     // pages whose slots are in runs; never above written
	buffer  []byte    // the pages from written on; the last is open
	coder   Coder     // of the open page
	count   int64

	recent  recent
	runs    []*run // oldest first
	merging *merge
	screen  *bloom.Filter // nil, or it holds the prefix of every slot
	matches []Entry       // scratch space
}

// Mark is a point in a table's history.
type Mark struct {
	Count int64
	size  int64
	coder Coder
}

// New returns an empty table that indexes about runSlots entries in memory.
func New(dir *Dir, runSlots int) *Table { return &Table{dir: dir, runSlots: runSlots} }

// Mark returns the present point.
func (t *Table) Mark() Mark {
	return Mark{Count: t.count, size: t.written*pageSize + int64(len(t.buffer)), coder: t.coder}
}

// Add appends an entry.
func (t *Table) Add(key uint64, e *Entry) {
	start := len(t.buffer)
	t.buffer = t.coder.Append(doubled(t.buffer, pageSize), e)
	if len(t.buffer)-start/pageSize*pageSize > pagePayload {
		t.buffer, t.coder = padToPage(t.buffer[:start]), Coder{}
		t.buffer = t.coder.Append(t.buffer, e)
	}
	t.recent.add(makeSlot(key, t.written+int64(len(t.buffer)/pageSize)))
	if t.count++; t.screen != nil {
		t.screen.AddHash(screenHash(key >> pageBits))
	}
}

// Warm makes the next calls of Find with these keys quicker.
func (t *Table) Warm(keys []uint64) { t.recent.warm(keys) }

// Find visits the entries with this id that were added under key, newest first, until visit returns false.
// It may also visit entries with this id and another key. Visited entries have no ID.
func (t *Table) Find(key uint64, id []byte, visit func(Entry) bool) error {
	prefix := key >> pageBits
	if t.screen != nil && !t.screen.TestHash(screenHash(prefix)) {
		return nil
	}
	var pageErr error
	last := int64(-1)
	visitPage := func(page int64) bool {
		if page == last {
			return true
		}
		last = page
		pageErr = t.match(page, id)
		for _, e := range slices.Backward(t.matches) {
			if !visit(e) {
				return false
			}
		}
		return pageErr == nil
	}
	more := t.recent.find(prefix, visitPage)
	for i := len(t.runs) - 1; more && i >= 0; i-- {
		var err error
		if more, err = t.runs[i].find(prefix, visitPage); err != nil {
			return err
		}
	}
	return pageErr
}

// match collects a page's entries with this id in the scratch space.
func (t *Table) match(number int64, id []byte) (err error) {
	t.matches = t.matches[:0]
	var page []byte
	if (number-t.written)*pageSize >= int64(len(t.buffer)) {
		return fmt.Errorf("%w: the index names page %d, which does not exist", checkpoint.ErrCorrupt, number)
	} else if number >= t.written {
		page = t.buffer[(number-t.written)*pageSize:]
	} else if page, err = t.entries.page(number); err != nil {
		return err
	}
	// Searching the bytes is much quicker than decoding, which then need only go as far as they occur.
	page = page[:min(len(page), pagePayload)]
	var coder Coder
	for at := 0; ; {
		found := index(page[at:], id)
		if found < 0 {
			return nil
		}
		for found += at; at <= found; {
			if page[at] == 0 {
				return nil // the padding
			}
			size, sinceGap := coder.pass(page[at:])
			if size < 0 {
				return fmt.Errorf("%w: %w", checkpoint.ErrCorrupt, ErrMalformed)
			}
			if at += size; at > found && bytes.Equal(page[at-int(coder.length):at], id) {
				e := coder.entry(page[at-size:at], sinceGap)
				e.ID = nil
				t.matches = append(t.matches, e)
			}
		}
	}
}

// index is [bytes.Index], led by the id's last byte for as long as that is rare. The first is a tag, which most entries share.
func index(page, id []byte) int {
	const mostTries = 5
	at, last := 0, len(id)-1
	for range mostTries {
		ahead := bytes.IndexByte(page[min(at+last, len(page)):], id[last])
		if ahead < 0 {
			return -1
		}
		if at += ahead; bytes.Equal(page[at:at+last], id[:last]) {
			return at
		}
		at++
	}
	if ahead := bytes.Index(page[at:], id); ahead >= 0 {
		return at + ahead
	}
	return -1
}

// eachInPage visits the entries of the first page of pages, and returns the point in it where they end.
func eachInPage(pages []byte, visit func(Entry)) (end Mark, err error) {
	var e Entry
	payload := pages[:min(len(pages), pagePayload)]
	rest := payload
	for len(rest) > 0 && rest[0] != 0 {
		if rest, err = end.coder.Next(rest, &e); err != nil {
			return end, fmt.Errorf("%w: %w", checkpoint.ErrCorrupt, err)
		}
		visit(e)
	}
	end.size = int64(len(payload) - len(rest))
	return end, nil
}

// Rollback forgets the entries after mark, which must not precede the last commit.
func (t *Table) Rollback(mark Mark) {
	t.recent.undo(int(t.count - mark.Count))
	t.buffer, t.coder, t.count = t.buffer[:mark.size-t.written*pageSize], mark.coder, mark.Count
}

// Commit lets the entries up to mark go to disk.
func (t *Table) Commit(mark Mark) error {
	closed := mark.size / pageSize
	runIsDue := t.recent.before(closed) >= t.runSlots
	if runIsDue || closed-t.written >= ioPages {
		if err := t.spill(closed, runIsDue); err != nil {
			return err
		}
	}
	return t.tendRuns(firstToMerge)
}

// Seal commits a table that will get no more entries. Repeated calls bring its index down to one run.
func (t *Table) Seal() error {
	if small := t.written == 0 && t.count < int64(t.runSlots/64); !small && len(t.recent.slots) > 0 {
		t.buffer = padToPage(t.buffer)
		if err := t.spill(t.Mark().size/pageSize, true); err != nil {
			return err
		}
		t.buffer, t.recent = nil, recent{}
	}
	return t.tendRuns(func([]*run) int { return 0 })
}

// spill writes the pages below end and, if asked, moves their slots into a run.
func (t *Table) spill(end int64, index bool) (err error) {
	if t.entries == nil {
		if t.entries, err = createPages(t.dir, "ids"); err != nil {
			return err
		}
	}
	size := int(end-t.written) * pageSize
	if err := t.entries.append(t.buffer[:size]); err != nil {
		return err
	}
	t.buffer, t.written = slices.Delete(t.buffer, 0, size), end
	if !index {
		return nil
	}
	count := t.recent.before(end)
	slots := sorted(t.recent.slots[:count]) // spoils them, but they are dropped below
	r, err := writeRun(t.dir, func(write func([]slot) error) error { return write(slots) })
	if err != nil {
		return err
	}
	t.recent.dropOldest(count)
	t.runs, t.indexed = append(t.runs, r), end
	return nil
}

// tendRuns adopts a finished merge and starts the next, from the run that choose names.
func (t *Table) tendRuns(choose func([]*run) int) error {
	if m := t.merging; m != nil {
		if !m.finished() {
			return nil
		}
		t.merging = nil
		if m.err != nil {
			return m.err
		}
		for _, r := range t.runs[m.first : m.first+m.count] {
			r.retire(t.dir)
		}
		t.runs = slices.Replace(t.runs, m.first, m.first+m.count, m.result)
	}
	if first := choose(t.runs); len(t.runs)-first > 1 {
		t.merging = startMerge(t.dir, t.runs, first)
	}
	return nil
}

// Close releases the table. Those of its files that no checkpoint lists are deleted.
func (t *Table) Close() {
	if t.merging != nil {
		t.merging.abandon(t.dir)
	}
	for _, r := range t.runs {
		r.retire(t.dir)
	}
	if t.entries != nil {
		t.entries.retire(t.dir)
	}
	*t = Table{}
}
