package spill

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
)

// Sorter puts tuples in the order of [bytes.Compare]. It is for one goroutine; [Merge] joins several.
type Sorter struct {
	file           *File
	arena          []byte
	slots, scratch []slot
	runs           []*Tape
}

// slot is a tuple in the arena. Most comparisons need only its first bytes.
type slot struct {
	prefix   uint64
	from, to uint32
}

func prefixOf(tuple []byte) uint64 {
	if len(tuple) >= 8 {
		return binary.BigEndian.Uint64(tuple)
	}
	var padded [8]byte
	copy(padded[:], tuple)
	return binary.BigEndian.Uint64(padded[:])
}

// NewSorter returns an empty sorter, with a file of its own.
func (s *Space) NewSorter() *Sorter { return &Sorter{file: s.NewFile()} }

// Add copies a tuple.
func (s *Sorter) Add(tuple []byte) {
	const slotBytes = 32 // with its scratch
	if len(s.arena)+len(tuple)+slotBytes*len(s.slots) > s.file.space.limits.Sort {
		s.spill()
	}
	from := len(s.arena)
	s.arena = append(s.arena, tuple...)
	s.slots = append(s.slots, slot{prefixOf(tuple), uint32(from), uint32(len(s.arena))})
}

// Close gives the disk space back.
func (s *Sorter) Close() { s.file.Close() }

func (s *Sorter) spill() {
	if len(s.slots) == 0 {
		return
	}
	run := s.file.NewTape()
	for _, slot := range s.sorted() {
		run.Append(s.arena[slot.from:slot.to])
	}
	run.Seal()
	s.runs, s.arena, s.slots = append(s.runs, run), s.arena[:0], s.slots[:0]
}

// sorted deals the slots into bins by their first bits, which nearly finishes the job when tuples begin with a hash.
func (s *Sorter) sorted() []slot {
	shift := 64 - min(bits.Len(uint(len(s.slots))), 16)
	ends := make([]uint32, 1<<(64-shift))
	for _, slot := range s.slots {
		ends[slot.prefix>>shift]++
	}
	var start uint32
	for bin, count := range ends {
		ends[bin], start = start, start+count
	}
	s.scratch = slices.Grow(s.scratch[:0], len(s.slots))[:len(s.slots)]
	for _, slot := range s.slots {
		s.scratch[ends[slot.prefix>>shift]] = slot
		ends[slot.prefix>>shift]++
	}
	compare := func(a, b slot) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		return bytes.Compare(s.arena[a.from:a.to], s.arena[b.from:b.to])
	}
	start = 0
	for _, end := range ends {
		if end-start > 1 {
			slices.SortFunc(s.scratch[start:end], compare)
		}
		start = end
	}
	return s.scratch
}
