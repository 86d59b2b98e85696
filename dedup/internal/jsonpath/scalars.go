package jsonpath

import (
	"encoding/binary"
	"math/bits"
)

var le = binary.LittleEndian

// These have the lowest and the highest bit of each byte of a word.
const ones, highs = 0x0101010101010101, 0x8080808080808080

// quotedLen returns how many bytes lie in front of the quote that ends a string, or -1 if the string is not valid.
func quotedLen(text []byte) int {
	for at := 0; ; {
		at += plainLen(text[at:])
		switch {
		case at == len(text) || text[at] < ' ':
			return -1
		case text[at] == '"':
			return at
		}
		length := escapeLen(text[at:])
		if length < 0 {
			return -1
		}
		at += length
	}
}

// plainLen returns how many bytes lie in front of the first quote, backslash or control character. It looks at eight at a time.
func plainLen(text []byte) (length int) {
	for ; len(text) >= 8; text, length = text[8:], length+8 {
		word := le.Uint64(text)
		// Subtracting borrows from the high bit of a byte that is too low. Flipping bit 1 puts the quote just above the controls.
		special := (((word ^ (ones * 0x02)) - ones*0x21) | ((word ^ (ones * 0x5c)) - ones)) &^ word & highs
		if special != 0 {
			return length + bits.TrailingZeros64(special)/8
		}
	}
	for i, c := range text {
		if c == '"' || c == '\\' || c < ' ' {
			return length + i
		}
	}
	return length + len(text)
}

// escapeLen takes text that starts with a backslash, and returns -1 if that begins no escape.
func escapeLen(text []byte) int {
	if len(text) < 2 {
		return -1
	}
	switch text[1] {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return 2
	case 'u':
		if len(text) >= 6 && isHex(text[2]) && isHex(text[3]) && isHex(text[4]) && isHex(text[5]) {
			return 6
		}
	}
	return -1
}

func isDigit(c byte) bool { return c-'0' < 10 }

func isHex(c byte) bool { return isDigit(c) || (c|0x20)-'a' < 6 }

// bareLen returns the length of the number or literal that text starts with, or -1 if there is none.
func bareLen(text []byte) int {
	if len(text) > 0 && text[0] <= '9' {
		return numberLen(text)
	}
	for _, literal := range [...]string{"true", "false", "null"} {
		if len(text) >= len(literal) && string(text[:len(literal)]) == literal {
			return len(literal)
		}
	}
	return -1
}

func numberLen(text []byte) int {
	at := 0
	if text[0] == '-' {
		at++
	}
	if at < len(text) && text[at] == '0' {
		at++
	} else if at = pastDigits(text, at); at < 0 {
		return -1
	}
	if at < len(text) && text[at] == '.' {
		at = pastDigits(text, at+1)
	}
	if at < 0 || at == len(text) || text[at]|0x20 != 'e' {
		return at
	}
	at++
	if at < len(text) && (text[at] == '+' || text[at] == '-') {
		at++
	}
	return pastDigits(text, at)
}

// pastDigits returns -1 unless there is at least one.
func pastDigits(text []byte, from int) int {
	at := from
	if len(text)-at >= 8 { // with no branch for each digit, since the count is hard to predict
		values := le.Uint64(text[at:]) ^ (ones * '0')
		others := (values | (values + ones*(0x80-10))) & highs
		at += bits.TrailingZeros64(others) / 8
	}
	for at < len(text) && isDigit(text[at]) {
		at++
	}
	if at == from {
		return -1
	}
	return at
}
