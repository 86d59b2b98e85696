// Package jsonpath finds a member of a JSON document and gives it a form that can be compared.
//
// A library validates the document once, unless [Shapes] knows its like. Everything after that only steps over text known to be
// valid. Nothing is decoded lossily: numbers stay as written, bytes that are not UTF-8 stay as
// they are, and a lone surrogate stays an escape.
package jsonpath

import (
	"bytes"
	"errors"
	"iter"

	"github.com/segmentio/encoding/json"
)

// MaxDepth is how deep objects and arrays may nest.
const MaxDepth = 10_000

var (
	// ErrInvalid reports a document that is not exactly one whole JSON value.
	ErrInvalid = errors.New("invalid JSON")
	// ErrTooDeep reports a document that nests deeper than MaxDepth.
	ErrTooDeep = errors.New("JSON nests too deep")
)

// Value starts at the first byte of a valid JSON value, and may run on past its end: finding the
// end of an object costs a pass over it, which a look-up inside it does not need.
type Value []byte

// Validate checks a whole document and returns its value.
func Validate(doc []byte) (Value, error) {
	if tooDeep(doc) { // first, because the validator recurses without a limit
		return nil, ErrTooDeep
	}
	if !json.Valid(doc) {
		return nil, ErrInvalid
	}
	return skipSpace(doc), nil
}

func tooDeep(doc []byte) bool {
	if len(doc) <= MaxDepth || bytes.Count(doc, []byte("{"))+bytes.Count(doc, []byte("[")) <= MaxDepth {
		return false
	}
	_, depth := containerLen(doc)
	return depth > MaxDepth
}

// IsNull reports whether the value is null.
func (v Value) IsNull() bool { return v[0] == 'n' }

// IsEmpty reports whether the value is "", {} or [].
func (v Value) IsEmpty() bool {
	switch v[0] {
	case '"':
		return v[1] == '"'
	case '{', '[':
		return isCloser(skipSpace(v[1:])[0])
	}
	return false
}

// children yields an object's members, each with its name as written between the quotes, or an
// array's elements with no name. v must be one of the two.
func (v Value) children() iter.Seq2[[]byte, Value] {
	return func(yield func([]byte, Value) bool) {
		for rest := skipSpace(v[1:]); !isCloser(rest[0]); {
			var name []byte
			if v[0] == '{' {
				n := stringLen(rest)
				name, rest = rest[1:n-1], skipSpace(skipSpace(rest[n:])[len(":"):])
			}
			if !yield(name, rest) {
				return
			}
			if rest = skipSpace(rest[Value(rest).len():]); rest[0] == ',' {
				rest = skipSpace(rest[1:])
			}
		}
	}
}

func (v Value) len() int {
	switch v[0] {
	case '"':
		return stringLen(v)
	case '{', '[':
		n, _ := containerLen(v)
		return n
	}
	for i, c := range v {
		if c == ',' || isCloser(c) || isSpace(c) {
			return i
		}
	}
	return len(v)
}

// stringLen returns the length, with quotes, of the string that p starts with, or len(p) if it has no end.
func stringLen(p []byte) int {
	for end := 1; ; end++ {
		i := bytes.IndexByte(p[end:], '"')
		if i < 0 {
			return len(p)
		}
		end += i
		slashes := 0
		for p[end-1-slashes] == '\\' {
			slashes++
		}
		if slashes%2 == 0 {
			return end + 1
		}
	}
}

// containerLen measures the first object or array in p. It is safe on invalid JSON.
func containerLen(p []byte) (length, maxDepth int) {
	depth := 0
	for i := 0; i < len(p); i++ {
		switch p[i] {
		case '"':
			i += stringLen(p[i:]) - 1
		case '{', '[':
			depth++
			maxDepth = max(maxDepth, depth)
		case '}', ']':
			if depth--; depth <= 0 {
				return i + 1, maxDepth
			}
		}
	}
	return len(p), maxDepth
}

func skipSpace(p []byte) []byte {
	for len(p) > 0 && isSpace(p[0]) {
		p = p[1:]
	}
	return p
}

// isSpace relies on valid JSON having no other control characters.
func isSpace(c byte) bool  { return c <= ' ' }
func isCloser(c byte) bool { return c == '}' || c == ']' }
