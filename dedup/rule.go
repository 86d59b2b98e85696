package dedup

import (
	"bytes"
	"errors"
	"slices"
	"strconv"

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
	NoIDMissing                 // no such header or member
	NoIDNull                    // the key, value, header or member is null
	NoIDEmpty                   // it has no bytes, or is "", {} or []
	NoIDInvalidJSON             // the value is not one whole, valid JSON value
	NoIDTooDeep                 // the value nests deeper than MaxJSONDepth

	// NoIDReasons is the length of an array indexed by NoID.
	NoIDReasons = iota
)

// String returns the word that counts and logs use for the reason.
func (n NoID) String() string {
	if n >= NoIDReasons {
		return "reason_" + strconv.Itoa(int(n))
	}
	return [NoIDReasons]string{"has_id", "missing", "null", "empty", "invalid_json", "too_deep"}[n]
}

// Rule says where a record's id is. Make one with [ParseRule]. It is safe for concurrent use.
type Rule struct{ parts []rulePart }

// rulePart is one part of a composite id: the first of these sources that is present.
type rulePart []idSource

type idSource struct {
	kind   idSourceKind
	header string
	path   jsonpath.Path
}

type idSourceKind uint8

const (
	fromKey idSourceKind = iota
	fromValue
	fromHeader
	fromJSON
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
	return !slices.ContainsFunc(rule.parts, func(p rulePart) bool { return p.reads(fromHeader) || p.reads(fromJSON) })
}

func (p rulePart) reads(kind idSourceKind) bool {
	return slices.ContainsFunc(p, func(s idSource) bool { return s.kind == kind })
}

// AppendID appends the record's id to dst, or returns dst and the reason why there is none.
// It knows nothing of tombstones: a rule that reads only the key gives one an id.
func (rule *Rule) AppendID(dst ID, r *Record) (ID, NoID) {
	var doc jsonpath.Value // the validated value, once a part has needed it
	id := dst
	for _, part := range rule.parts {
		var why NoID
		if id, why = part.appendID(id, r, &doc); why != HasID {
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

func (p rulePart) appendID(dst ID, r *Record, doc *jsonpath.Value) (ID, NoID) {
	reason := NoIDMissing
	for i := range p {
		id, why := p[i].appendID(dst, r, doc)
		switch {
		case why == HasID:
			return id, HasID
		case why == NoIDInvalidJSON || why == NoIDTooDeep:
			// The member may well be there. Falling back would let a truncated copy use up
			// the id of the good one.
			return dst, why
		case reason == NoIDMissing:
			reason = why
		}
	}
	return dst, reason
}

func (s *idSource) appendID(dst ID, r *Record, doc *jsonpath.Value) (ID, NoID) {
	if s.kind != fromJSON {
		text, present := s.bytes(r)
		if !present {
			return dst, NoIDMissing
		}
		return appendBytesPart(dst, text)
	}
	if *doc == nil {
		var why NoID
		if *doc, why = jsonIn(r.Value); why != HasID {
			return dst, why
		}
	}
	return appendJSONPart(dst, s.path.Find(*doc))
}

// bytes returns the key, value or header that the source names.
func (s *idSource) bytes(r *Record) (text []byte, present bool) {
	switch s.kind {
	case fromKey:
		return r.Key, true
	case fromValue:
		return r.Value, true
	default:
		for _, h := range slices.Backward(r.Headers) {
			if string(h.Name) == s.header {
				return h.Value, true
			}
		}
		return nil, false
	}
}

func appendBytesPart(dst ID, text []byte) (ID, NoID) {
	switch {
	case text == nil:
		return dst, NoIDNull
	case len(text) == 0:
		return dst, NoIDEmpty
	}
	return AppendID(dst, text), HasID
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
	return appendJSONID(dst, v), HasID
}

// jsonIn validates the JSON in a record's value, past any Schema Registry frame and byte order mark.
func jsonIn(value []byte) (jsonpath.Value, NoID) {
	const registryFrameLen = 5 // a zero, which no JSON starts with, and the schema's id
	if value == nil {
		return nil, NoIDNull
	}
	if len(value) >= registryFrameLen && value[0] == 0 {
		value = value[registryFrameLen:]
	}
	doc, err := jsonpath.Validate(bytes.TrimPrefix(value, []byte("\ufeff")))
	switch {
	case err == nil:
		return doc, HasID
	case errors.Is(err, jsonpath.ErrTooDeep):
		return nil, NoIDTooDeep
	}
	return nil, NoIDInvalidJSON
}
