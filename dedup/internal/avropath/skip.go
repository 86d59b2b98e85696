package avropath

import (
	"encoding/binary"

	"github.com/kdedup/kdedup/dedup/internal/field"
)

// What a step returns in place of a position.
const (
	invalid = -1
	tooDeep = -2
)

// long reads the zigzag varint at a position. After an invalid position, the next is invalid too.
func long(data []byte, at int) (n int64, next int) {
	if uint(at) >= uint(len(data)) {
		return 0, invalid
	}
	if b := data[at]; b < 0x80 {
		return int64(b>>1) ^ -int64(b&1), at + 1
	}
	n, length := binary.Varint(data[at:])
	if length <= 0 {
		return 0, invalid
	}
	return n, at + length
}

// counted reads a string or bytes.
func counted(data []byte, at int) (content []byte, next int) {
	length, at := long(data, at)
	if at < 0 || uint64(length) > uint64(len(data)-at) {
		return nil, invalid
	}
	return data[at : at+int(length)], at + int(length)
}

// block reads the head of one block of an array or a map. The last has a count of zero.
func block(data []byte, at int) (count int64, next int) {
	if count, at = long(data, at); count < 0 {
		if _, at = long(data, at); at < 0 || -count < 0 { // the block's size in bytes, which only helps those who do not validate
			return 0, invalid
		}
		count = -count
	}
	return count, at
}

// skip returns the position after the value at a position.
func (t *Type) skip(data []byte, at, depth int) int {
	if t.size != variable {
		if t.size > len(data)-at {
			return invalid
		}
		return at + t.size
	}
	switch t.kind {
	case text:
		_, at = counted(data, at)
	case integer:
		_, at = long(data, at)
	case boolean:
		if at >= len(data) || data[at] > 1 {
			return invalid
		}
		at++
	case enum:
		var index int64
		if index, at = long(data, at); uint64(index) >= uint64(len(t.symbols)) {
			return invalid
		}
	case union: // which never holds a union directly
		var index int64
		if index, at = long(data, at); at < 0 || uint64(index) >= uint64(len(t.children)) {
			return invalid
		}
		return t.children[index].skip(data, at, depth)
	default:
		if depth == field.MaxDepth {
			return tooDeep
		}
		if t.kind != record {
			return t.skipBlocks(data, at, depth+1)
		}
		for _, child := range t.sized {
			if at = child.skip(data, at, depth+1); at < 0 {
				break
			}
		}
	}
	return at
}

func (t *Type) skipBlocks(data []byte, at, depth int) int {
	for at >= 0 {
		var count int64
		if count, at = block(data, at); count == 0 {
			break
		}
		at = t.skipItems(data, at, count, depth)
	}
	return at
}

func (t *Type) skipItems(data []byte, at int, count int64, depth int) int {
	item := t.children[0]
	if t.kind == array && item.size == 0 {
		return at
	}
	for ; count > 0 && at >= 0; count-- {
		if t.kind == mapping {
			if _, at = counted(data, at); at < 0 {
				break
			}
		}
		at = item.skip(data, at, depth)
	}
	return at
}

// Validate checks that data is exactly one value of the type.
func (t *Type) Validate(data []byte) error {
	switch t.skip(data, 0, 0) {
	case len(data):
		return nil
	case tooDeep:
		return field.ErrTooDeep
	}
	return field.ErrInvalid
}
