package field

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/bits"
	"strconv"
)

// Kind is what a path has led to.
type Kind uint8

// The kinds. Only Text and Literal have bytes.
const (
	Missing Kind = iota
	Null
	Text      // a string or bytes, which may be empty
	Literal   // a number, true or false, as JSON
	Container // a record, message, list or map
	Invalid   // a decimal that is too long
)

// Value is a field in a form that does not depend on its schema's version. A number has one spelling, whatever
// its type. Ids are made of these bytes and stored, so the spellings must never change.
type Value struct {
	Kind  Kind
	Bytes []byte
}

// Scratch holds the bytes of the last Value that it made.
type Scratch [512]byte

// Bool returns true or false.
func (s *Scratch) Bool(b bool) Value { return Value{Literal, strconv.AppendBool(s[:0], b)} }

// Int returns a signed integer.
func (s *Scratch) Int(n int64) Value { return Value{Literal, strconv.AppendInt(s[:0], n, 10)} }

// Uint returns an unsigned integer.
func (s *Scratch) Uint(n uint64) Value { return Value{Literal, strconv.AppendUint(s[:0], n, 10)} }

// Float returns a float. JSON has no number for NaN, +Inf and -Inf, so they are text.
func (s *Scratch) Float(f float64) Value {
	kind, decimals := Literal, -1
	if math.IsNaN(f) || math.IsInf(f, 0) {
		kind = Text
	} else if f == math.Trunc(f) {
		decimals = 0 // exactly: the shortest digits that give this float may spell another integer
	}
	return Value{kind, strconv.AppendFloat(s[:0], f, 'f', decimals, 64)}
}

// UUID returns 16 bytes as the usual text, in lower case.
func (s *Scratch) UUID(id []byte) Value {
	text := hex.AppendEncode(s[:0], id[:4])
	for _, group := range [][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
		text = hex.AppendEncode(append(text, '-'), group)
	}
	return Value{Text, text}
}

// Time returns a time in milliseconds, with a fraction if it has one. That keeps its id when a schema
// makes the unit finer, and when it declares a long to be a timestamp in Kafka's usual unit.
func (s *Scratch) Time(seconds, nanos int64) Value {
	const perSecond, digitsBelowMillis = 1e9, 6
	high, low := bits.Mul64(uint64(seconds), perSecond)
	if seconds < 0 {
		high -= perSecond
	}
	low, carry := bits.Add64(low, uint64(nanos), 0)
	var sum [16]byte
	binary.BigEndian.PutUint64(sum[:], high+uint64(nanos>>63)+carry)
	binary.BigEndian.PutUint64(sum[8:], low)
	return s.Decimal(sum[:], digitsBelowMillis)
}

// MaxDecimalLen is the most bytes that a decimal may have.
const MaxDecimalLen = 128

// Decimal returns unscaled / 10^scale, with no zeros at the end of a fraction. unscaled is big-endian two's complement.
func (s *Scratch) Decimal(unscaled []byte, scale int) Value {
	const mostZeros = 100 // written out; more become an exponent
	if len(unscaled) == 0 {
		return Value{Kind: Text}
	} else if len(unscaled) > MaxDecimalLen {
		return Value{Kind: Invalid}
	}
	var magnitude [MaxDecimalLen]byte
	var room [3 * MaxDecimalLen]byte
	text := s[:0]
	if copy(magnitude[:], unscaled); unscaled[0] >= 0x80 {
		text = append(text, '-')
		negate(magnitude[:len(unscaled)])
	}
	all := decimalDigits(room[:], magnitude[:len(unscaled)])
	digits := bytes.TrimRight(all, "0")
	scale -= len(all) - len(digits)
	switch whole := len(digits) - scale; {
	case len(digits) == 0:
		text = append(text, '0')
	case scale < -mostZeros || whole < -mostZeros:
		text = strconv.AppendInt(append(append(text, digits...), 'e'), int64(-scale), 10)
	case scale <= 0:
		text = appendZeros(append(text, digits...), -scale)
	case whole > 0:
		text = append(append(append(text, digits[:whole]...), '.'), digits[whole:]...)
	default:
		text = append(appendZeros(append(text, "0."...), -whole), digits...)
	}
	return Value{Literal, text}
}

func appendZeros(text []byte, count int) []byte {
	for range count {
		text = append(text, '0')
	}
	return text
}

func negate(number []byte) {
	carry := 1
	for i := len(number) - 1; i >= 0; i-- {
		carry += int(^number[i])
		number[i], carry = byte(carry), carry>>8
	}
}

// decimalDigits divides a big-endian number down to nothing, and writes its digits at the end of room.
// math/big would allocate.
func decimalDigits(room, number []byte) []byte {
	const divisor, digitsAtATime = 1e16, 16 // the largest power of ten with a byte to spare
	start := len(room)
	for ; len(number) > 0; number = bytes.TrimLeft(number, "\x00") {
		var rest uint64
		for i, b := range number {
			rest = rest<<8 | uint64(b)
			number[i], rest = byte(rest/divisor), rest%divisor
		}
		for range digitsAtATime {
			start--
			room[start], rest = '0'+byte(rest%10), rest/10
		}
	}
	return bytes.TrimLeft(room[start:], "0")
}
