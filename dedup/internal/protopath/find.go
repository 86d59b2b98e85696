package protopath

import (
	"math"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/kdedup/kdedup/dedup/internal/field"
)

// raw is a value as it is on the wire. The zero raw is every type's default.
type raw struct {
	bits  uint64
	bytes []byte
}

// next reads the field at a position of validated data.
func next(data []byte, at int) (number protowire.Number, wire protowire.Type, value raw, end int) {
	tag, at := varint(data, at)
	switch number, wire = protowire.Number(tag>>3), protowire.Type(tag&7); wire {
	case protowire.BytesType:
		length, start := varint(data, at)
		end = start + int(length)
		value.bytes = data[start:end]
	case protowire.StartGroupType:
		var length int
		value.bytes, length = protowire.ConsumeGroup(number, data[at:])
		end = at + length
	default:
		value.bits, end = scalar(data, at, wire)
	}
	return number, wire, value, end
}

// takes reports whether a wire type is that of one of the field's values. To a parser, any other is an unknown field.
func (f *member) takes(wire protowire.Type) bool {
	return wire == f.wire || f.kind == 0 || wire == protowire.StartGroupType && f.mayBeGroup
}

// search is the state of one look-up. It outlasts a message's part, since a later part adds to it.
type search struct {
	path    field.Path
	scratch *field.Scratch
	passed  [field.MaxSteps]int32 // for each index in the path, how many elements have gone by

	found     *member // nil if the path has led to nothing so far
	container bool
	value     raw
	parts     [3]raw // the first fields of a message with a meaning
}

// Find returns the field at a path in validated data. A step names a field by its name or its number.
func (m *Message) Find(data []byte, path field.Path, scratch *field.Scratch) field.Value {
	s := search{path: path, scratch: scratch}
	s.inMessage(m, data, 0)
	f := s.found
	switch {
	case f == nil:
		return field.Value{Kind: field.Missing}
	case s.container:
		return field.Value{Kind: field.Container}
	case f.message == nil:
		if f.zeroIsAbsent && f.isZero(s.value) {
			return field.Value{Kind: field.Missing}
		}
		return f.read(s.value, scratch)
	case f.message.meaning == wrapper:
		return f.message.member(1).read(s.parts[0], scratch)
	case f.message.meaning == secondsAndNanos:
		return scratch.Time(int64(s.parts[0].bits), int64(int32(s.parts[1].bits)))
	}
	return scratch.Decimal(s.parts[0].bytes, int(int32(s.parts[2].bits)))
}

// forget undoes what was found through a step, whose value has been replaced.
func (s *search) forget(step int) {
	s.found, s.container, s.parts = nil, false, [3]raw{}
	clear(s.passed[step:])
}

func (s *search) inMessage(m *Message, data []byte, step int) {
	f := m.byName[s.path[step].Name]
	for at := 0; f != nil && at < len(data); {
		number, wire, value, end := next(data, at)
		switch at = end; {
		case number != f.number:
			if f.oneof == 0 {
				continue
			}
			if other := m.member(number); other != nil && other.oneof == f.oneof && other.takes(wire) {
				s.forget(step)
			}
		case !f.takes(wire) && (wire != protowire.BytesType || !f.packs()):
		case (f.repeated || f.isMap) && step+1 == len(s.path):
			s.found, s.container = f, true
		case f.isMap:
			s.inEntry(f.message, value.bytes, step+1)
		case f.packs() && wire == protowire.BytesType:
			for i := 0; i < len(value.bytes); {
				var element raw
				element.bits, i = scalar(value.bytes, i, f.wire)
				s.inElement(f, element, step+1)
			}
		case f.repeated:
			s.inElement(f, value, step+1)
		default:
			s.inValue(f, value, step+1)
		}
	}
}

func (s *search) inElement(f *member, value raw, step int) {
	if int(s.passed[step]) == s.path[step].Index {
		s.inValue(f, value, step+1)
	}
	s.passed[step]++
}

func (s *search) inEntry(entry *Message, data []byte, step int) {
	keys, values := entry.member(1), entry.member(2)
	var key raw
	for at := 0; at < len(data); {
		number, wire, value, end := next(data, at)
		if at = end; number == keys.number && keys.takes(wire) {
			key = value
		}
	}
	var digits [20]byte
	written, wanted := keys.read(key, s.scratch).Bytes, s.path[step]
	if wanted.IsName() && string(written) != wanted.Name ||
		!wanted.IsName() && string(written) != string(strconv.AppendInt(digits[:0], int64(wanted.Index), 10)) {
		return
	}
	s.forget(step)
	s.inValue(values, raw{}, step+1) // an entry may leave out a default value
	for at := 0; at < len(data); {
		number, wire, value, end := next(data, at)
		if at = end; number == values.number && values.takes(wire) {
			s.inValue(values, value, step+1)
		}
	}
}

// inValue follows the path from a step on, in one value of a field.
func (s *search) inValue(f *member, value raw, step int) {
	switch {
	case f.kind == 0:
		s.found, s.container = f, true
	case step < len(s.path):
		if f.message != nil {
			s.inMessage(f.message, value.bytes, step)
		}
	case f.message == nil:
		s.found, s.value = f, value
	default:
		s.found, s.container = f, f.message.meaning == onlyFields
		for at := 0; !s.container && at < len(value.bytes); {
			number, wire, part, end := next(value.bytes, at)
			at = end
			if inner := f.message.member(number); inner != nil && int(number) <= len(s.parts) && inner.takes(wire) {
				s.parts[number-1] = part
			}
		}
	}
}

func (f *member) isZero(value raw) bool {
	switch f.kind {
	case protoreflect.Int32Kind, protoreflect.Uint32Kind, protoreflect.Sint32Kind, protoreflect.EnumKind:
		return uint32(value.bits) == 0
	default:
		return value.bits == 0 && len(value.bytes) == 0
	}
}

// read gives an enum as its number, which unlike its name is the same in every version of a schema.
func (f *member) read(value raw, scratch *field.Scratch) field.Value {
	switch bits := value.bits; f.kind {
	case protoreflect.BoolKind:
		return scratch.Bool(bits != 0)
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind, protoreflect.EnumKind:
		return scratch.Int(int64(int32(bits)))
	case protoreflect.Int64Kind, protoreflect.Sfixed64Kind:
		return scratch.Int(int64(bits))
	case protoreflect.Sint32Kind:
		return scratch.Int(protowire.DecodeZigZag(bits & math.MaxUint32))
	case protoreflect.Sint64Kind:
		return scratch.Int(protowire.DecodeZigZag(bits))
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return scratch.Uint(bits & math.MaxUint32)
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return scratch.Uint(bits)
	case protoreflect.FloatKind:
		return scratch.Float(float64(math.Float32frombits(uint32(bits))))
	case protoreflect.DoubleKind:
		return scratch.Float(math.Float64frombits(bits))
	default:
		return field.Value{Kind: field.Text, Bytes: value.bytes}
	}
}
