package exact

import (
	"encoding/binary"
	"sort"
)

const slotsPerPage = pagePayload / 8

func pagesFor(slots int64) int64 { return (slots + slotsPerPage - 1) / slotsPerPage }

func slotAt(pages []byte, i int) slot {
	return slot(binary.LittleEndian.Uint64(pages[i/slotsPerPage*pageSize+i%slotsPerPage*8:]))
}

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
	number := sort.Search(len(r.fences), func(i int) bool { return r.fences[i].prefix() > prefix }) - 1
	for ; number >= 0; number-- {
		page, err := r.page(int64(number))
		if err != nil {
			return false, err
		}
		held := int(min(slotsPerPage, r.count-int64(number)*slotsPerPage))
		for i := held - 1; i >= 0; i-- {
			switch s := slot(binary.LittleEndian.Uint64(page[i*8:])); {
			case s.prefix() < prefix:
				return true, nil
			case s.prefix() == prefix && !visit(s.page()):
				return false, nil
			}
		}
	}
	return true, nil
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
		r.slots[i] = slotAt(r.pages, i)
	}
	r.page, r.left = r.page+pagesFor(count), r.left-count
	return r.slots[:count], nil
}
