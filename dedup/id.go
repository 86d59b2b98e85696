package dedup

import (
	"crypto/sha256"

	"github.com/kdedup/kdedup/dedup/internal/jsonpath"
)

// ID identifies an event: two records are copies when their IDs are equal, byte for byte.
// It is the encoded parts of a [Rule], one after another, and is never empty or longer than [MaxIDLen].
type ID []byte

// MaxIDLen is the length of the longest ID.
const MaxIDLen = 80

// maxPartLen is the longest part that is kept in full; a longer one is replaced by its SHA-256.
const maxPartLen = 64

// A part's first byte gives its kind and its length, so parts cannot run together.
// IDs are stored: these values must never change.
const (
	tagText       = 0x00 // plus the length; then the bytes
	tagTextDigest = 0x41 // then the SHA-256 of the bytes
	tagJSON       = 0x42 // then a length byte and canonical JSON
	tagJSONDigest = 0x43 // then the SHA-256 of the canonical JSON
	tagIDDigest   = 0x44 // then the SHA-256 of parts that together exceed MaxIDLen
	tagUUID       = 0x80 // then 16 bytes
	tagHex        = 0x80 // plus the packed length, which is never 0; then the packed bytes
	tagUpperCase  = 0x40 // added to tagUUID or tagHex
)

// AppendID appends the ID of a byte string, which is what a [Rule] gives for a key, a header or a
// JSON string with those bytes. Call it once for each part of a composite id that fits in [MaxIDLen].
// It encodes any bytes, even those in which a Rule finds no id: none at all, or the nil UUID.
func AppendID(dst ID, text []byte) ID {
	if len(text) > maxPartLen {
		return appendDigest(dst, tagTextDigest, text)
	}
	if packed, ok := appendPacked(dst, text); ok {
		return packed
	}
	return append(append(dst, tagText+byte(len(text))), text...)
}

// appendTextID is [AppendID] for a part of a rule. The nil UUID is what a producer sends when it has not set the id,
// so it counts as null.
func appendTextID(dst ID, text []byte) (ID, NoID) {
	if isNilUUID(text) {
		return dst, NoIDNull
	}
	return AppendID(dst, text), HasID
}

// isNilUUID knows the ways in which UUID libraries write it.
func isNilUUID(text []byte) bool {
	const usual = "00000000-0000-0000-0000-000000000000"
	switch string(text) {
	case usual, "{" + usual + "}", "urn:uuid:" + usual, "00000000000000000000000000000000",
		"\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00":
		return true
	}
	return false
}

func appendJSONID(dst ID, v jsonpath.Value) (ID, NoID) {
	if text, ok := v.PlainText(); ok {
		return appendTextID(dst, text)
	}
	var buf [512]byte
	if text, ok := v.AppendText(buf[:0]); ok {
		return appendTextID(dst, text)
	}
	return appendCanonicalID(dst, v.AppendCanonical(buf[:0])), HasID
}

func appendCanonicalID(dst ID, canonical []byte) ID {
	if len(canonical) > maxPartLen {
		return appendDigest(dst, tagJSONDigest, canonical)
	}
	return append(append(dst, tagJSON, byte(len(canonical))), canonical...)
}

func appendDigest(dst ID, tag byte, p []byte) ID {
	digest := sha256.Sum256(p)
	return append(append(dst, tag), digest[:]...)
}

// appendPacked packs a UUID, or an even number of hex digits, whose letters are all of one case.
func appendPacked(dst ID, text []byte) (ID, bool) {
	var (
		packed  [1 + maxPartLen/2]byte
		length  int
		classes byte
	)
	switch {
	case len(text) == 36 && text[8] == '-' && text[13] == '-' && text[18] == '-' && text[23] == '-':
		packed[0], length = tagUUID, 16
		classes = packHex(packed[1:], text[:8]) | packHex(packed[5:], text[9:13]) | packHex(packed[7:], text[14:18]) |
			packHex(packed[9:], text[19:23]) | packHex(packed[11:], text[24:])
	case len(text) > 0 && len(text)%2 == 0:
		length = len(text) / 2
		packed[0] = tagHex + byte(length)
		classes = packHex(packed[1:], text)
	default:
		return dst, false
	}
	switch classes & notHex {
	case notHex:
		return dst, false
	case upperLetter:
		packed[0] += tagUpperCase
	}
	return append(dst, packed[:1+length]...), true
}

// The classes of a character. Text with letters of both cases reads as notHex, as it should:
// packing it would not be reversible.
const (
	lowerLetter = 0x10
	upperLetter = 0x20
	notHex      = lowerLetter | upperLetter
)

// hexDigits holds each character's class and, in the low four bits, its value.
var hexDigits = func() (table [256]byte) {
	for c := range table {
		table[c] = notHex
	}
	for value := range byte(10) {
		table['0'+value] = value
	}
	for letter := range byte(6) {
		table['a'+letter] = lowerLetter | (10 + letter)
		table['A'+letter] = upperLetter | (10 + letter)
	}
	return table
}()

// packHex packs pairs of digits into dst and returns the union of their classes.
func packHex(dst, digits []byte) (classes byte) {
	for i := range len(digits) / 2 {
		hi, lo := hexDigits[digits[2*i]], hexDigits[digits[2*i+1]]
		dst[i] = hi<<4 | lo&0x0f
		classes |= hi | lo
	}
	return classes
}
