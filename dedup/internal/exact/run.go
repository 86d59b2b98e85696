package exact

import (
	"encoding/binary"
	"math/bits"
	"sort"
)

const slotsPerPage = pagePayload / 8

func pagesFor(slots int64) int64 { return (slots + slotsPerPage - 1) / slotsPerPage }

func slotIn(page []byte, i int) slot { return slot(binary.LittleEndian.Uint64(page[i*8:])) }

// run is an immutable file of sorted slots, followed by its fences.
type run struct {
	*pageFile
	count  int64
	fences []slot // the first slot of each page, so that a look-up reads one page
}

func openRun(dir *Dir, saved SavedRun) (*run, error) {
	file, err := openPages(dir, saved.File, 0, 0)
	if err != nil {
		return nil, err
	}
	r := &run{pageFile: file, count: saved.Slots}
	fences := slotReader{file: file, page: pagesFor(r.count), left: pagesFor(r.count)}
	for fences.left > 0 {
		slots, err := fences.next()
		if err != nil {
			file.close()
			return nil, err
		}
		r.fences = append(r.fences, slots...)
	}
	return r, nil
}

// find visits the pages indexed under prefix, newest first, and reports whether visit wanted more.
func (r *run) find(prefix uint64, visit func(page int64) bool) (bool, error) {
	number := int64(r.lastPageFor(prefix))
	if number < 0 {
		return true, nil
	}
	page, err := r.page(number)
	if err != nil {
		return false, err
	}
	held := int(min(slotsPerPage, r.count-number*slotsPerPage))
	end := number*slotsPerPage + int64(sort.Search(held, func(i int) bool { return slotIn(page, i).prefix() > prefix }))
	for at := end - 1; at >= 0; at-- {
		if page, err = r.page(at / slotsPerPage); err != nil { // a visit may have taken its place in the cache
			return false, err
		}
		if s := slotIn(page, int(at%slotsPerPage)); s.prefix() < prefix {
			break
		} else if !visit(s.page()) {
			return false, nil
		}
	}
	return true, nil
}

// lastPageFor returns the last page that begins at or below prefix, or -1. Prefixes are spread evenly, so the search
// starts near it, and misses the processor's cache once or twice where a binary one would a dozen times.
func (r *run) lastPageFor(prefix uint64) int {
	guess, _ := bits.Mul64(prefix<<pageBits, uint64(len(r.fences)))
	for reach := 16; ; reach *= 4 {
		from, to := max(int(guess)-reach, 0), min(int(guess)+reach, len(r.fences))
		if (from == 0 || r.fences[from].prefix() <= prefix) && (to == len(r.fences) || r.fences[to].prefix() > prefix) {
			return from + sort.Search(to-from, func(i int) bool { return r.fences[from+i].prefix() > prefix }) - 1
		}
	}
}

// writeRun makes a run of the sorted slots that source passes to write, in as many calls as it likes.
func writeRun(dir *Dir, source func(write func([]slot) error) error) (*run, error) {
	file, err := createPages(dir, "run")
	if err != nil {
		return nil, err
	}
	w := slotWriter{file: file, buffer: make([]byte, 0, ioPages*pageSize)}
	if err = source(w.write); err == nil {
		err = w.flush()
	}
	r := &run{pageFile: file, count: w.count, fences: w.fences}
	if err == nil {
		w = slotWriter{file: file, buffer: w.buffer}
		if err = w.write(r.fences); err == nil {
			err = w.flush()
		}
	}
	if err != nil {
		file.retire(dir)
		return nil, err
	}
	return r, nil
}

type slotWriter struct {
	file   *pageFile
	buffer []byte
	count  int64
	fences []slot
}

func (w *slotWriter) write(slots []slot) error {
	for _, s := range slots {
		if w.count%slotsPerPage == 0 {
			w.buffer = padToPage(w.buffer)
			if len(w.buffer) == cap(w.buffer) {
				if err := w.flush(); err != nil {
					return err
				}
			}
			w.fences = append(w.fences, s)
		}
		w.buffer = binary.LittleEndian.AppendUint64(w.buffer, uint64(s))
		w.count++
	}
	return nil
}

func (w *slotWriter) flush() error {
	pages := padToPage(w.buffer)
	w.buffer = w.buffer[:0]
	return w.file.append(pages)
}

func padToPage(buffer []byte) []byte {
	return append(buffer, make([]byte, -len(buffer)&(pageSize-1))...)
}

// slotReader reads left slots in order, starting at page.
type slotReader struct {
	file       *pageFile
	page, left int64
	pages      []byte
	slots      []slot
}

// next returns some more slots, which are valid until the next call.
func (r *slotReader) next() ([]slot, error) {
	count := min(r.left, ioPages*slotsPerPage)
	if r.pages == nil {
		r.pages, r.slots = make([]byte, pagesFor(count)*pageSize), make([]slot, count)
	}
	if err := r.file.read(r.page, r.pages[:pagesFor(count)*pageSize]); err != nil {
		return nil, err
	}
	for i := range int(count) {
		r.slots[i] = slotIn(r.pages[i/slotsPerPage*pageSize:], i%slotsPerPage)
	}
	r.page, r.left = r.page+pagesFor(count), r.left-count
	return r.slots[:count], nil
}
