// Package protopath finds a field in Protobuf's binary encoding, by stepping over the others.
// It finds what a parser would: the last of a scalar or a oneof counts, and the parts of a message are merged.
//
// Libraries parse the schema. A value is validated once; everything after that only steps over bytes known to be valid.
package protopath

import (
	"fmt"
	"iter"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/kdedup/kdedup/dedup/internal/field"
)

// Message is a message type, or a file, which has only nested types.
type Message struct {
	nested   []*Message
	members  []*member
	byName   map[string]*member // and by number, in decimal
	low      []*member          // by number, up to maxLowNumber
	high     map[protowire.Number]*member
	required uint64 // the union of its members' bits
	meaning  meaning
}

const maxLowNumber = 255

// member is a field of a message type.
type member struct {
	name     string
	number   protowire.Number
	kind     protoreflect.Kind // zero if its type is unresolved
	wire     protowire.Type    // of one value
	message  *Message
	oneof    int // zero if it is in none
	required uint64

	repeated, isMap bool
	zeroIsAbsent    bool
	mayBeGroup      bool
}

// meaning is the one value that a well-known message stands for.
type meaning uint8

const (
	onlyFields meaning = iota
	wrapper
	secondsAndNanos
	decimal
)

var meanings = map[protoreflect.FullName]meaning{
	"google.protobuf.StringValue": wrapper, "google.protobuf.BytesValue": wrapper, "google.protobuf.BoolValue": wrapper,
	"google.protobuf.Int32Value": wrapper, "google.protobuf.Int64Value": wrapper,
	"google.protobuf.UInt32Value": wrapper, "google.protobuf.UInt64Value": wrapper,
	"google.protobuf.FloatValue": wrapper, "google.protobuf.DoubleValue": wrapper,
	"google.protobuf.Timestamp": secondsAndNanos, "google.protobuf.Duration": secondsAndNanos, "confluent.type.Decimal": decimal,
}

// Parse parses a file. imports has the texts of those that it imports, directly or not, by name.
func Parse(text string, imports map[string]string) (_ *Message, err error) {
	defer func() { // as protocompile's own Compiler does around its parser
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the parser failed: %v", cause)
		}
	}()
	l := linker{texts: imports, begun: map[string]bool{}}
	file, err := l.link("(schema)", text)
	if err != nil {
		return nil, err
	}
	return &Message{nested: compiler{}.compileAll(file.Messages())}, nil
}

type compiler map[protoreflect.MessageDescriptor]*Message

func (c compiler) compileAll(described protoreflect.MessageDescriptors) []*Message {
	messages := make([]*Message, described.Len())
	for i := range messages {
		messages[i] = c.compile(described.Get(i))
	}
	return messages
}

func (c compiler) compile(described protoreflect.MessageDescriptor) *Message {
	if m := c[described]; m != nil {
		return m
	}
	m := &Message{byName: map[string]*member{}, high: map[protowire.Number]*member{}}
	c[described] = m
	for i := range described.Fields().Len() {
		f := described.Fields().Get(i)
		added := c.compileMember(f)
		if f.Cardinality() == protoreflect.Required {
			added.required = m.required + 1 // the next bit, or none after the 64th
			m.required |= added.required
		}
		m.add(added)
	}
	if m.member(1) != nil {
		m.meaning = meanings[described.FullName()]
	}
	m.nested = c.compileAll(described.Messages())
	return m
}

func (c compiler) compileMember(f protoreflect.FieldDescriptor) *member {
	m := &member{name: string(f.Name()), number: f.Number(), kind: f.Kind(), repeated: f.IsList(), isMap: f.IsMap()}
	m.zeroIsAbsent = !f.HasPresence() && !m.repeated && !f.ContainingMessage().IsMapEntry()
	if oneof := f.ContainingOneof(); oneof != nil {
		m.oneof = 1 + oneof.Index()
	}
	if f.Message() != nil && f.Message().IsPlaceholder() {
		m.kind = 0
	}
	switch m.kind {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		m.wire, m.message = protowire.BytesType, c.compile(f.Message())
		// In an edition, the lenient linker cannot tell which messages are delimited.
		m.mayBeGroup = m.kind == protoreflect.GroupKind || f.Syntax() == protoreflect.Editions
	case protoreflect.StringKind, protoreflect.BytesKind, 0:
		m.wire = protowire.BytesType
	case protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind, protoreflect.FloatKind:
		m.wire = protowire.Fixed32Type
	case protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind, protoreflect.DoubleKind:
		m.wire = protowire.Fixed64Type
	default:
		m.wire = protowire.VarintType
	}
	return m
}

func (m *Message) add(f *member) {
	m.members, m.byName[f.name], m.byName[strconv.Itoa(int(f.number))] = append(m.members, f), f, f
	if f.number > maxLowNumber {
		m.high[f.number] = f
		return
	}
	for len(m.low) <= int(f.number) {
		m.low = append(m.low, nil)
	}
	m.low[f.number] = f
}

func (m *Message) member(number protowire.Number) *member {
	if int(number) < len(m.low) {
		return m.low[number]
	}
	return m.high[number]
}

// Nested returns the type that is declared at an index, or nil.
func (m *Message) Nested(index int64) *Message {
	if uint64(index) >= uint64(len(m.nested)) {
		return nil
	}
	return m.nested[index]
}

// Paths lists paths that a value may have, as [field.Paths] does. It passes over maps.
func (m *Message) Paths(limit, depth int) []field.Path {
	return field.Paths(&member{message: m}, (*member).steps, limit, depth)
}

func (f *member) steps() iter.Seq2[field.Step, *member] {
	return func(yield func(field.Step, *member) bool) {
		if f.repeated {
			yield(field.Element(0), &member{message: f.message})
		} else if f.message != nil && f.message.meaning == onlyFields && !f.isMap {
			for _, child := range f.message.members {
				if !yield(field.Named(child.name), child) {
					return
				}
			}
		}
	}
}
