package jsonl

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	utf8Mark    = "\ufeff"
	utf16LEMark = "\xff\xfe"
	utf16BEMark = "\xfe\xff"
)

// decodeText gives UTF-8 with no byte order mark. Input that is UTF-8 already meets no decoder,
// which would replace the bytes it does not like.
func decodeText(r io.Reader) (text io.Reader, fromUTF16 bool, err error) {
	in, mark, err := sniff(r, utf8Mark, utf16LEMark, utf16BEMark)
	switch mark {
	case utf8Mark:
		_, err = in.Discard(len(mark))
	case utf16LEMark, utf16BEMark:
		return transform.NewReader(in, unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder()), true, nil
	}
	return in, false, err
}

// sniff returns the signature that r starts with, if any, and a reader of all r's bytes. It waits
// for no more bytes than it needs, so that a short first line is not held up.
func sniff(r io.Reader, signatures ...string) (*bufio.Reader, string, error) {
	in := bufio.NewReaderSize(r, 64<<10)
	for n := 1; ; n++ {
		head, err := in.Peek(n)
		switch {
		case errors.Is(err, io.EOF): // a terminal would wait again if it were asked again
			return bufio.NewReader(bytes.NewReader(head)), "", nil
		case err != nil:
			return nil, "", err
		case slices.Contains(signatures, string(head)):
			return in, string(head), nil
		case !slices.ContainsFunc(signatures, func(s string) bool { return strings.HasPrefix(s, string(head)) }):
			return in, "", nil
		}
	}
}
