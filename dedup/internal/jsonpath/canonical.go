package jsonpath

import (
	"bytes"
	"encoding/hex"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// PlainText returns the bytes of a string that has no escapes, without a copy.
func (v Value) PlainText() (text []byte, ok bool) {
	if v[0] != '"' {
		return nil, false
	}
	text = v[1 : stringLen(v)-1]
	return text, bytes.IndexByte(text, '\\') < 0
}

// AppendText appends a string's unescaped bytes. It refuses any other value, and a string with a
// lone surrogate: whatever bytes stood for that, some other string has them already.
func (v Value) AppendText(dst []byte) (text []byte, ok bool) {
	if v[0] != '"' {
		return dst, false
	}
	text = dst
	for rest := v[1 : stringLen(v)-1]; ; {
		plain, escape, found := bytes.Cut(rest, []byte(`\`))
		if text = append(text, plain...); !found {
			return text, true
		}
		r, n := decodeEscape(escape)
		if utf16.IsSurrogate(r) {
			return dst, false
		}
		text, rest = utf8.AppendRune(text, r), escape[n:]
	}
}

// AppendCanonical appends the value as JSON with no white space and only the escapes it needs.
func (v Value) AppendCanonical(dst []byte) []byte {
	for rest := v[:v.len()]; len(rest) > 0; rest = rest[1:] {
		if rest[0] == '"' {
			end := stringLen(rest) - 1
			dst, rest = appendCanonicalString(append(dst, '"'), rest[1:end]), rest[end:]
		}
		if !isSpace(rest[0]) {
			dst = append(dst, rest[0])
		}
	}
	return dst
}

// appendCanonicalString rewrites what stands between a string's quotes.
func appendCanonicalString(dst, written []byte) []byte {
	for {
		plain, escape, found := bytes.Cut(written, []byte(`\`))
		if dst = append(dst, plain...); !found {
			return dst
		}
		r, n := decodeEscape(escape)
		switch written = escape[n:]; {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case r < ' ' || utf16.IsSurrogate(r):
			dst = hex.AppendEncode(append(dst, `\u`...), []byte{byte(r >> 8), byte(r)})
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
}

// decodeEscape reads what follows a backslash. It joins a surrogate pair, and returns a lone
// surrogate as itself.
func decodeEscape(p []byte) (r rune, length int) {
	const single, pair = len(`u0000`), len(`u0000\u0000`)
	if p[0] != 'u' {
		return rune("\"\\/\b\f\n\r\t"[strings.IndexByte(`"\/bfnrt`, p[0])]), 1
	}
	r = codeUnit(p[1:single])
	if utf16.IsSurrogate(r) && bytes.HasPrefix(p[single:], []byte(`\u`)) {
		if joined := utf16.DecodeRune(r, codeUnit(p[single+2:pair])); joined != utf8.RuneError {
			return joined, pair
		}
	}
	return r, single
}

func codeUnit(digits []byte) rune {
	var unit [2]byte
	_, _ = hex.Decode(unit[:], digits) // validated
	return rune(unit[0])<<8 | rune(unit[1])
}
