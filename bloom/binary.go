package bloom

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"sync/atomic"
	"unsafe"
)

// The binary form, little-endian:
//
//	| magic 4 | version 2 | words per key 1 | bits per word 1 | word count 8 | CRC-32C of the 16 before, 4 |
//	| word 8 | … | CRC-32C of the words, 4 |
const (
	magic      = "KDBF"
	version    = 1
	headerSize = 16
	sumSize    = 4
	chunkWords = 8 << 10

	// growth bounds what Read allocates, as a multiple of what it has read.
	growth = 8
)

var (
	// ErrCorrupt reports bytes that are not a whole, undamaged filter.
	ErrCorrupt = errors.New("filter is damaged")
	// ErrNewer reports a filter written by a later release.
	ErrNewer = errors.New("filter has a newer format")
)

func updateSum(sum uint32, p []byte) uint32 {
	return crc32.Update(sum, crc32.MakeTable(crc32.Castagnoli), p)
}

// WriteTo writes the filter's binary form. Others may add meanwhile: the copy holds every key
// whose Add returned before WriteTo began, and perhaps some later ones.
func (f *Filter) WriteTo(w io.Writer) (written int64, err error) {
	write := func(p []byte) {
		var n int
		n, err = w.Write(p)
		written += int64(n)
	}
	buf := make([]byte, 0, min(len(f.words), chunkWords)*wordBytes)
	buf = append(buf, magic...)
	buf = binary.LittleEndian.AppendUint16(buf, version)
	buf = append(buf, f.wordsPerKey, f.bitsPerWord)
	buf = binary.LittleEndian.AppendUint64(buf, uint64(len(f.words)))
	if write(binary.LittleEndian.AppendUint32(buf, updateSum(0, buf))); err != nil {
		return written, err
	}
	var sum uint32
	for words := range slices.Chunk(f.words, chunkWords) {
		buf = buf[:0]
		for i := range words {
			buf = binary.LittleEndian.AppendUint64(buf, words[i].Load())
		}
		sum = updateSum(sum, buf)
		if write(buf); err != nil {
			return written, err
		}
	}
	write(binary.LittleEndian.AppendUint32(buf[:0], sum))
	return written, err
}

// Read reads one filter written by [Filter.WriteTo], and not a byte more. Its memory grows with
// the bytes that arrive, so a header that claims a huge filter costs nothing.
func Read(r io.Reader) (*Filter, error) {
	s, count, err := readHeader(r)
	if err != nil {
		return nil, err
	}
	var (
		words []uint64
		sum   uint32
		buf   = make([]byte, min(count, chunkWords)*wordBytes)
	)
	for len(words) < count {
		if len(words) == cap(words) {
			words = append(make([]uint64, 0, nextCapacity(len(words), count)), words...)
		}
		chunk := buf[:min(cap(words)-len(words), chunkWords)*wordBytes]
		if err := readFull(r, chunk); err != nil {
			return nil, err
		}
		sum = updateSum(sum, chunk)
		for ; len(chunk) > 0; chunk = chunk[wordBytes:] {
			words = append(words, binary.LittleEndian.Uint64(chunk))
		}
	}
	if err := readFull(r, buf[:sumSize]); err != nil {
		return nil, err
	}
	if binary.LittleEndian.Uint32(buf) != sum {
		return nil, fmt.Errorf("%w: its bits do not match their checksum", ErrCorrupt)
	}
	// Filling plain words is many times quicker than an atomic store for each. The layouts are the
	// same, and the first word of an allocation is 64-bit aligned on every platform.
	return &Filter{shape: s, words: unsafe.Slice((*atomic.Uint64)(unsafe.Pointer(&words[0])), count)}, nil
}

// nextCapacity steps through …, count/growth², count/growth, count, so that little is copied and
// the last step is exact.
func nextCapacity(have, count int) int {
	for count/growth > max(have, chunkWords) {
		count /= growth
	}
	return count
}

func readHeader(r io.Reader) (s shape, words int, err error) {
	var header [headerSize + sumSize]byte
	if err := readFull(r, header[:]); err != nil {
		return s, 0, err
	}
	v := binary.LittleEndian.Uint16(header[4:])
	s = shape{wordsPerKey: header[6], bitsPerWord: header[7]}
	count := binary.LittleEndian.Uint64(header[8:])
	switch {
	case string(header[:len(magic)]) != magic:
		return s, 0, fmt.Errorf("%w: it starts with %q, want %q", ErrCorrupt, header[:len(magic)], magic)
	case binary.LittleEndian.Uint32(header[headerSize:]) != updateSum(0, header[:headerSize]):
		return s, 0, fmt.Errorf("%w: its header does not match its checksum", ErrCorrupt)
	case v > version:
		return s, 0, fmt.Errorf("%w: version %d, and this release reads %d; upgrade to read it", ErrNewer, v, version)
	case v < version,
		s.wordsPerKey < 1, s.wordsPerKey > maxWordsPerKey,
		s.bitsPerWord < 1, s.bitsPerWord > maxBitsPerWord,
		count < minWords, count > MaxSize/wordBytes:
		return s, 0, fmt.Errorf("%w: no filter of version %d has %d words with %d×%d bits per key",
			ErrCorrupt, v, count, s.wordsPerKey, s.bitsPerWord)
	}
	return s, int(count), nil
}

func readFull(r io.Reader, p []byte) error {
	_, err := io.ReadFull(r, p)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%w: it is cut short", ErrCorrupt)
	}
	return err
}
