package dedup

import (
	"slices"
	"strconv"

	"github.com/kdedup/kdedup/dedup/internal/field"
	"github.com/kdedup/kdedup/dedup/internal/jsonpath"
)

// Record is what a [Rule] reads. A nil key or value is null, which is not the same as empty.
type Record struct {
	Key, Value []byte
	Headers    []Header
}

// Header is one of a record's headers. A nil value is null.
type Header struct{ Name, Value []byte }

// MaxJSONDepth is how deep a value's objects and arrays may nest before it has no id.
const MaxJSONDepth = jsonpath.MaxDepth

// NoID is why a record has no id.
type NoID uint8

// The reasons for having no id.
const (
	HasID           NoID = iota // the record has one
	NoIDMissing                 // no such header, member or field
	NoIDNull                    // the key, value, header, member or field is null, or the nil UUID
	NoIDEmpty                   // it has no bytes, or is "", {} or []
	NoIDInvalidJSON             // the value is not one whole, valid JSON value
	NoIDTooDeep                 // the value nests deeper than MaxJSONDepth

	// Only avro: and proto: parts give these.
	NoIDInvalidEncoding // the value is not one whole value of its schema, or names none
	NoIDNotScalar       // the field is a record, message, list or map

	// NoIDOverused is for an id that many different events have. No rule gives it: a pipeline finds that out over time.
	NoIDOverused

	// NoIDReasons is the length of an array indexed by NoID.
	NoIDReasons = iota
)

// String returns the word that counts and logs use for the reason.
func (n NoID) String() string {
	if n >= NoIDReasons {
		return "reason_" + strconv.Itoa(int(n))
	}
	return [NoIDReasons]string{
		"has_id", "missing", "null", "empty", "invalid_json", "too_deep", "invalid_encoding", "not_scalar", "overused",
	}[n]
}

// Rule says where a record's id is. Make one with [ParseRule]. It is safe for concurrent use.
type Rule struct {
	parts        []rulePart
	needsSchemas bool // only in a SchemaRule
}

// rulePart is one part of a composite id: the first of these sources that is present.
type rulePart []idSource

type idSource struct {
	kind   idSourceKind
	header string
	path   jsonpath.Path // nil unless the source is inside the value
	steps  field.Path    // the same, for Avro and Protobuf
}

type idSourceKind uint8

const (
	fromKey idSourceKind = iota
	fromValue
	fromHeader
	fromJSON
	fromAvro
	fromProto
)

// NeedsHeaders reports whether the rule reads headers. If not, [Record.Headers] may be left out.
func (rule *Rule) NeedsHeaders() bool {
	return slices.ContainsFunc(rule.parts, func(p rulePart) bool { return p.reads(fromHeader) })
}

// ValueSuffices reports whether a record with no key and no headers can have an id.
func (rule *Rule) ValueSuffices() bool {
	return !slices.ContainsFunc(rule.parts, func(p rulePart) bool { return !p.reads(fromValue) && !p.reads(fromJSON) })
}

// OnlyKeyOrValue reports whether the rule reads nothing but the whole key and value.
// In a stream of states such an id recurs by right: on, off, on.
func (rule *Rule) OnlyKeyOrValue() bool {
	return !rule.needsSchemas && !slices.ContainsFunc(rule.parts, func(p rulePart) bool { return p.reads(fromHeader) || p.reads(fromJSON) })
}

func (p rulePart) reads(kind idSourceKind) bool {
	return slices.ContainsFunc(p, func(s idSource) bool { return s.kind == kind })
}

// AppendID appends the record's id to dst, or returns dst and the reason why there is none.
// It knows nothing of tombstones: a rule that reads only the key gives one an id.
func (rule *Rule) AppendID(dst ID, r *Record) (ID, NoID) {
	return rule.appendID(dst, r, &document{})
}

func (rule *Rule) appendID(dst ID, r *Record, doc *document) (ID, NoID) {
	id := dst
	for _, part := range rule.parts {
		var why NoID
		if id, why = part.appendID(id, r, doc); why != HasID {
			return dst, why
		}
	}
	return fitID(id, len(dst)), HasID
}

// fitID replaces the parts from start on by their digest, if they are too long together.
func fitID(id ID, start int) ID {
	if len(id)-start > MaxIDLen {
		return appendDigest(id[:start], tagIDDigest, id[start:])
	}
	return id
}

func (p rulePart) appendID(dst ID, r *Record, doc *document) (ID, NoID) {
	reason := NoIDMissing
	for i := range p {
		id, why := p[i].appendID(dst, r, doc)
		switch {
		case why == HasID:
			return id, HasID
		case why != NoIDMissing && why != NoIDNull && why != NoIDEmpty:
			// The member may well be there. Falling back would let a truncated copy use up
			// the id of the good one.
			return dst, why
		case reason == NoIDMissing:
			reason = why
		}
	}
	return dst, reason
}

func (s *idSource) appendID(dst ID, r *Record, doc *document) (ID, NoID) {
	if s.path == nil {
		text, present := s.bytes(r)
		if !present {
			return dst, NoIDMissing
		}
		return appendBytesPart(dst, text)
	}
	if why := doc.openAs(s.kind, r); why != HasID {
		return dst, why
	}
	if s.kind == fromJSON {
		return appendJSONPart(dst, s.path.Find(doc.data))
	}
	return appendFieldPart(dst, doc.find(s.steps))
}

// bytes returns the key, value or header that the source names.
func (s *idSource) bytes(r *Record) (text []byte, present bool) {
	switch s.kind {
	case fromKey:
		return r.Key, true
	case fromValue:
		return r.Value, true
	default:
		return r.header(s.header)
	}
}

// header returns a header's last value.
func (r *Record) header(name string) (value []byte, present bool) {
	for _, h := range slices.Backward(r.Headers) {
		if string(h.Name) == name {
			return h.Value, true
		}
	}
	return nil, false
}

func appendBytesPart(dst ID, text []byte) (ID, NoID) {
	switch {
	case text == nil:
		return dst, NoIDNull
	case len(text) == 0:
		return dst, NoIDEmpty
	}
	return appendTextID(dst, text)
}

func appendJSONPart(dst ID, v jsonpath.Value) (ID, NoID) {
	switch {
	case v == nil:
		return dst, NoIDMissing
	case v.IsNull():
		return dst, NoIDNull
	case v.IsEmpty():
		return dst, NoIDEmpty
	}
	return appendJSONID(dst, v)
}

func appendFieldPart(dst ID, v field.Value) (ID, NoID) {
	switch v.Kind {
	case field.Missing:
		return dst, NoIDMissing
	case field.Null:
		return dst, NoIDNull
	case field.Container:
		return dst, NoIDNotScalar
	case field.Literal:
		return appendCanonicalID(dst, v.Bytes), HasID
	case field.Text:
		if len(v.Bytes) == 0 {
			return dst, NoIDEmpty
		}
		return appendTextID(dst, v.Bytes)
	default:
		return dst, NoIDInvalidEncoding
	}
}
