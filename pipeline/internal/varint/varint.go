// Package varint reads sequences of zigzag varints, as Kafka's records and kdedup's own messages use them.
package varint

import (
	"encoding/binary"
	"errors"
)

// ErrShort reports bytes that end too early, or hold an impossible number.
var ErrShort = errors.New("cut short or malformed")

// Append appends each number to dst.
func Append(dst []byte, numbers ...int64) []byte {
	for _, number := range numbers {
		dst = binary.AppendVarint(dst, number)
	}
	return dst
}

// AppendBytes appends a length and that many bytes.
func AppendBytes(dst, bytes []byte) []byte { return append(Append(dst, int64(len(bytes))), bytes...) }

// Reader consumes Rest. After a failure it returns zeros, so check Err once, at the end.
type Reader struct {
	Rest []byte
	Err  error
}

func (r *Reader) fail() { r.Rest, r.Err = nil, ErrShort }

// Int reads a number.
func (r *Reader) Int() int64 {
	number, size := binary.Varint(r.Rest)
	if size <= 0 {
		r.fail()
		return 0
	}
	r.Rest = r.Rest[size:]
	return number
}

// Count reads how many items follow. Each takes a byte at least, which bounds what a caller allocates.
func (r *Reader) Count() int {
	count := r.Int()
	if count < 0 || count > int64(len(r.Rest)) {
		r.fail()
		return 0
	}
	return int(count)
}

// Bytes reads a length and that many bytes. A length of -1 gives nil, and 0 an empty slice.
func (r *Reader) Bytes() []byte {
	size := r.Int()
	if size == -1 || r.Err != nil {
		return nil
	}
	if size < 0 || size > int64(len(r.Rest)) {
		r.fail()
		return nil
	}
	bytes := r.Rest[:size:size]
	r.Rest = r.Rest[size:]
	return bytes
}
