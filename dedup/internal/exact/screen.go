package exact

import (
	"math/bits"

	"github.com/kdedup/kdedup/bloom"
)

const screenRate = 0.01

// Screen puts a filter of the index's own prefixes in front of it, sized for at least capacity entries. From then on,
// a look-up for an absent key seldom reads a page. The filter is never saved.
func (t *Table) Screen(capacity int64) error {
	screen, err := bloom.New(uint64(max(capacity, t.count, 1)), screenRate)
	if err != nil {
		return err
	}
	add := func(slots []slot) {
		for _, s := range slots {
			screen.AddHash(screenHash(s.prefix()))
		}
	}
	add(t.recent.slots)
	for _, r := range t.runs {
		for reader := (slotReader{file: r.pageFile, left: r.count}); reader.left > 0; {
			slots, err := reader.next()
			if err != nil {
				return err
			}
			add(slots)
		}
	}
	t.screen = screen
	return nil
}

// Screened reports whether Screen has been called.
func (t *Table) Screened() bool { return t.screen != nil }

// screenHash keeps the prefixes' order in the choice of word, so that a run fills the filter from front to back.
func screenHash(prefix uint64) bloom.Hash {
	hi, lo := bits.Mul64(prefix, 0x9e3779b97f4a7c15)
	return bloom.Hash{Hi: prefix << pageBits, Lo: hi ^ lo}
}
