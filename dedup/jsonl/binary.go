package jsonl

import (
	"bytes"
	"errors"
	"unicode/utf8"

	"github.com/kdedup/kdedup/dedup"
)

// binarySniffLen is how much of an input's start tells whether it is text.
const binarySniffLen = 512

var errBinary = errors.New("this is binary data of a format that is not read, or UTF-32, or UTF-16 with no byte order mark; " +
	"convert it to UTF-8 text, or pass --layout lines to compare its lines as they are")

// takesAnyLine reports whether a rule finds an id in a line that is not JSON, and so would not notice such an input.
func takesAnyLine(rule *dedup.Rule) bool {
	_, why := rule.AppendID(nil, &dedup.Record{Value: []byte("not JSON")})
	return why == dedup.HasID
}

// startsBinary waits for no more than the first line, which has to be read before anything is written.
func startsBinary(in *lookahead) bool {
	for len(in.head) < binarySniffLen && bytes.IndexByte(in.head, '\n') < 0 {
		if in.reach(len(in.head)) != nil {
			break // the reader of lines meets the fault again
		}
	}
	head := in.head[:min(len(in.head), binarySniffLen)]
	first, _, _ := bytes.Cut(head, []byte("\n"))
	return isBinary(first) || !utf8.Valid(first) && isBinary(head)
}

// isBinary takes control characters for text if they stand in UTF-8, and other encodings if they have none of those.
func isBinary(data []byte) bool {
	hasControl := bytes.ContainsFunc(data, func(r rune) bool { return r < ' ' && r != '\x1b' && (r < '\a' || r > '\r') })
	// A fault at the very end may be a character that was cut.
	fault := bytes.IndexRune(data, utf8.RuneError)
	return bytes.IndexByte(data, 0) >= 0 || hasControl && fault >= 0 && fault <= len(data)-utf8.UTFMax
}
