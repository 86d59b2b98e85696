package exact

import (
	"encoding/binary"
	"errors"
	"slices"
)

// Entry is one remembered id or tombstone.
type Entry struct {
	ID        []byte // 1 to 255 bytes
	Time      int64
	Offset    int64
	Since     int64
	Partition int32
	// At most one of these is set.
	Tombstone, Withdrawn bool
}

// The first byte of an encoded entry. Its top three bits are never zero, so a zero byte is padding.
const (
	isTombstone = 1 << iota
	hasLength
	hasPartition
	hasTime
	hasSince
	stepShift   = iota // the offset's step from the previous entry, when it is 1 to 6
	longStep    = 7
	isWithdrawn = isTombstone | hasSince // a tombstone never has a Since, and a withdrawal needs none
)

// ErrMalformed reports bytes that Coder.Append did not write.
var ErrMalformed = errors.New("malformed id entry")

// Coder writes or reads a sequence of entries, each as its difference from the one before.
// The zero value starts a sequence.
type Coder struct {
	time, offset int64
	partition    int32
	length       uint8
}

// Append appends e to dst.
func (c *Coder) Append(dst []byte, e *Entry) []byte {
	at := len(dst)
	dst = append(dst, 0)
	var flags byte
	if e.Tombstone {
		flags |= isTombstone
	}
	if length := uint8(len(e.ID)); length != c.length {
		flags |= hasLength
		dst, c.length = append(dst, length), length
	}
	if e.Partition != c.partition {
		flags |= hasPartition
		dst, c.partition = binary.AppendVarint(dst, int64(e.Partition)), e.Partition
	}
	if e.Time != c.time {
		flags |= hasTime
		dst, c.time = binary.AppendVarint(dst, e.Time-c.time), e.Time
	}
	if e.Withdrawn {
		flags |= isWithdrawn
	} else if e.Since != 0 {
		flags |= hasSince
		dst = binary.AppendVarint(dst, e.Offset-e.Since)
	}
	if step := e.Offset - c.offset; step > 0 && step < longStep {
		flags |= byte(step) << stepShift
	} else {
		flags |= longStep << stepShift
		dst = binary.AppendVarint(dst, step)
	}
	c.offset = e.Offset
	dst[at] = flags
	return append(dst, e.ID...)
}

// Next reads the first entry of src, which must not be empty, and returns the rest. e.ID points into src.
func (c *Coder) Next(src []byte, e *Entry) ([]byte, error) {
	end, sinceGap := c.pass(src)
	if end < 0 {
		return nil, ErrMalformed
	}
	*e = c.entry(src[:end], sinceGap)
	return src[end:], nil
}

// pass moves over the first entry of src. It returns where that ends, or -1 if it is malformed.
// A look-up passes over many entries for each one that it wants.
func (c *Coder) pass(src []byte) (end int, sinceGap int64) {
	flags, at := src[0], 1
	var number int64
	if flags&hasLength != 0 && len(src) > 1 {
		c.length, at = src[1], 2
	}
	if flags&hasPartition != 0 {
		number, at = varint(src, at)
		c.partition = int32(number)
	}
	if flags&hasTime != 0 {
		number, at = varint(src, at)
		c.time += number
	}
	if flags&isWithdrawn == hasSince {
		sinceGap, at = varint(src, at)
	}
	if number = int64(flags >> stepShift); number == longStep {
		number, at = varint(src, at)
	}
	c.offset += number
	if end = at + int(c.length); flags>>stepShift == 0 || c.length == 0 || end > len(src) {
		return -1, 0
	}
	return end, sinceGap
}

// varint reads the one at a position. If there is none, next lies past the end.
func varint(src []byte, at int) (number int64, next int) {
	var zigzag uint64
	for shift := uint(0); at < len(src) && (shift < 63 || src[at] < 2); shift += 7 {
		b := src[at]
		if zigzag, at = zigzag|uint64(b&0x7f)<<(shift&63), at+1; b < 0x80 {
			return int64(zigzag>>1) ^ -int64(zigzag&1), at
		}
	}
	return 0, len(src) + 1
}

// entry returns the one that pass has just moved over, given its bytes.
func (c *Coder) entry(encoded []byte, sinceGap int64) Entry {
	kind := encoded[0] & isWithdrawn
	e := Entry{
		ID: slices.Clip(encoded[len(encoded)-int(c.length):]), Time: c.time, Offset: c.offset, Partition: c.partition,
		Tombstone: kind == isTombstone, Withdrawn: kind == isWithdrawn,
	}
	if kind == hasSince {
		e.Since = e.Offset - sinceGap
	}
	return e
}
