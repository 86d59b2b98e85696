package exact

import (
	"encoding/binary"
	"errors"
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
	flags, at := src[0], 1
	sound := flags>>stepShift != 0
	number := func() int64 {
		value, size := binary.Varint(src[at:])
		sound = sound && size > 0
		at += max(size, 0)
		return value
	}
	if flags&hasLength != 0 && len(src) > 1 {
		c.length, at = src[1], 2
	}
	if flags&hasPartition != 0 {
		c.partition = int32(number())
	}
	if flags&hasTime != 0 {
		c.time += number()
	}
	var sinceGap int64
	if flags&isWithdrawn == hasSince {
		sinceGap = number()
	}
	step := int64(flags >> stepShift)
	if step == longStep {
		step = number()
	}
	c.offset += step
	end := at + int(c.length)
	if !sound || c.length == 0 || end > len(src) {
		return nil, ErrMalformed
	}
	*e = Entry{
		ID: src[at:end:end], Time: c.time, Offset: c.offset, Partition: c.partition,
		Tombstone: flags&isWithdrawn == isTombstone, Withdrawn: flags&isWithdrawn == isWithdrawn,
	}
	if flags&isWithdrawn == hasSince {
		e.Since = e.Offset - sinceGap
	}
	return src[end:], nil
}
