package protopath

import (
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kdedup/kdedup/dedup/internal/field"
)

// What a step returns in place of a position.
const (
	invalid = -1
	tooDeep = -2
)

// varint reads the one at a position.
func varint(data []byte, at int) (n uint64, next int) {
	if at < len(data) && data[at] < 0x80 {
		return uint64(data[at]), at + 1
	}
	n, length := protowire.ConsumeVarint(data[at:])
	if length < 0 {
		return 0, invalid
	}
	return n, at + length
}

// Validate checks that data is one message of the type, as far as that can be told: one that is cut
// between two of its own fields is still a message, unless it then lacks a required one.
func (m *Message) Validate(data []byte) error {
	switch m.check(data, 0, 0, 0) {
	case len(data):
		return nil
	case tooDeep:
		return field.ErrTooDeep
	}
	return field.ErrInvalid
}

var unknownType Message

// check returns the position after the fields from a position on. They end with data or, if group is not zero, with its end tag.
func (m *Message) check(data []byte, at int, group protowire.Number, depth int) int {
	if depth == field.MaxDepth {
		return tooDeep
	}
	var present uint64
	highest := uint64(protowire.MaxValidNumber)
	if m == &unknownType { // as Google's parser has it, in a group that it only passes over
		highest = math.MaxInt32
	}
	for at < len(data) {
		var tag uint64
		if tag, at = varint(data, at); at < 0 || tag>>3 == 0 || tag>>3 > highest {
			return invalid
		}
		number := protowire.Number(tag >> 3)
		f := m.member(number)
		if f != nil {
			present |= f.required
		}
		switch protowire.Type(tag & 7) {
		case protowire.VarintType:
			_, at = varint(data, at)
		case protowire.Fixed32Type:
			at += 4
		case protowire.Fixed64Type:
			at += 8
		case protowire.BytesType:
			var length uint64
			if length, at = varint(data, at); at < 0 || length > uint64(len(data)-at) {
				return invalid
			}
			switch end := at + int(length); {
			case f != nil && f.message != nil:
				at = f.message.check(data[:end], at, 0, depth+1)
			case f != nil && f.packs():
				at = checkPacked(data[:end], at, f.wire)
			default:
				at = end
			}
		case protowire.StartGroupType:
			inner := &unknownType
			if f != nil && f.mayBeGroup {
				inner = f.message
			}
			at = inner.check(data, at, number, depth+1)
		case protowire.EndGroupType:
			if number != group {
				return invalid
			}
			return at
		default:
			return invalid
		}
		if at < 0 {
			return at
		}
	}
	// An inner message may come in parts, of which each lacks some required fields.
	if at > len(data) || group != 0 || depth == 0 && present != m.required {
		return invalid
	}
	return at
}

// packs reports whether bytes stand for several of the field's values.
func (f *member) packs() bool { return f.repeated && f.wire != protowire.BytesType }

func checkPacked(data []byte, at int, wire protowire.Type) int {
	for at >= 0 && at < len(data) {
		_, at = scalar(data, at, wire)
	}
	return at
}

// scalar reads a varint or a number of fixed size.
func scalar(data []byte, at int, wire protowire.Type) (bits uint64, next int) {
	var length int
	switch wire {
	case protowire.VarintType:
		return varint(data, at)
	case protowire.Fixed64Type:
		bits, length = protowire.ConsumeFixed64(data[at:])
	default:
		var half uint32
		half, length = protowire.ConsumeFixed32(data[at:])
		bits = uint64(half)
	}
	if length < 0 {
		return 0, invalid
	}
	return bits, at + length
}
