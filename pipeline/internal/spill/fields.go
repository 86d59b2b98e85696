package spill

import (
	"encoding/binary"
	"math/bits"
)

// A number is a byte that gives its sign and length, and then its significant bytes, highest first.
const zeroTag = 0x80

// AppendNumbers appends numbers in a short form that sorts as they do.
func AppendNumbers(dst []byte, numbers ...int64) []byte {
	for _, number := range numbers {
		size := (bits.Len64(uint64(number^number>>63)) + 7) / 8
		tag := zeroTag + size
		if number < 0 {
			tag = zeroTag - 1 - size
		}
		dst = binary.BigEndian.AppendUint64(append(dst, byte(tag)), uint64(number)<<(64-8*size))
		dst = dst[:len(dst)-8+size]
	}
	return dst
}

// AppendText appends up to 255 bytes, so that equal texts sort together.
func AppendText(dst, text []byte) []byte { return append(append(dst, byte(len(text))), text...) }

// AppendHash appends all eight bytes of a hash.
func AppendHash(dst []byte, hash uint64) []byte { return binary.BigEndian.AppendUint64(dst, hash) }

// Fields takes a tuple apart. It trusts the tuple, which this process wrote and a checksum has covered.
type Fields []byte

// Number undoes [AppendNumbers] for one number.
func (f *Fields) Number() int64 {
	data := *f
	number, size := int64(0), int(data[0])-zeroTag
	if size < 0 {
		number, size = -1, -1-size
	}
	for _, b := range data[1 : 1+size] {
		number = number<<8 | int64(b)
	}
	*f = data[1+size:]
	return number
}

// Text undoes [AppendText].
func (f *Fields) Text() []byte {
	end := 1 + int((*f)[0])
	text := (*f)[1:end]
	*f = (*f)[end:]
	return text
}

// Hash undoes [AppendHash].
func (f *Fields) Hash() uint64 {
	hash := binary.BigEndian.Uint64(*f)
	*f = (*f)[8:]
	return hash
}
