package batch

import (
	"errors"
	"fmt"

	"github.com/kdedup/kdedup/pipeline/internal/pool"
	"github.com/kdedup/kdedup/pipeline/internal/varint"
)

// NoTime is the timestamp of a record that has none.
const NoTime = -1

// Record points into the bytes that it was read from.
type Record struct {
	Offset, Time int64
	Key, Value   []byte // nil is null
	// Body is the encoded key, value and headers: all that a copy takes over unchanged.
	Body    []byte
	headers []byte
}

// EachHeader visits the record's headers in order.
func (r *Record) EachHeader(visit func(name, value []byte)) error {
	reader := varint.Reader{Rest: r.headers}
	for range reader.Count() {
		if name, value := reader.Bytes(), reader.Bytes(); reader.Err == nil {
			visit(name, value)
		}
	}
	return reader.Err
}

// KeyOf returns the key in a record's Body, or nil if it is null.
func KeyOf(body []byte) []byte {
	fields := varint.Reader{Rest: body}
	return fields.Bytes()
}

// ValueOf returns the value in a record's Body, or nil if it is null.
func ValueOf(body []byte) []byte {
	fields := varint.Reader{Rest: body}
	fields.Bytes()
	return fields.Bytes()
}

// AppendWithHeaders appends a record's Body with more headers, given as names and values in turn.
func AppendWithHeaders(dst, body []byte, more ...string) []byte {
	fields := varint.Reader{Rest: body}
	fields.Bytes()
	fields.Bytes()
	dst = append(dst, body[:len(body)-len(fields.Rest)]...)
	dst = varint.Append(dst, fields.Int()+int64(len(more)/2))
	dst = append(dst, fields.Rest...)
	for _, text := range more {
		dst = append(varint.Append(dst, int64(len(text))), text...)
	}
	return dst
}

// Records steps through the records of a batch.
type Records struct {
	reader               varint.Reader
	left                 int
	baseOffset, baseTime int64
	fixedTime            bool
}

// Unpack checks the batch and appends its uncompressed records to dst, a pooled buffer that may move.
func (b Batch) Unpack(dst []byte) ([]byte, error) {
	if err := b.Check(); err != nil || b.Count() == 0 {
		return dst, err
	}
	return b.Codec().decompress(dst, b[HeaderSize:])
}

// Records reads what Unpack appended.
func (b Batch) Records(unpacked []byte) Records {
	r := Records{
		reader: varint.Reader{Rest: unpacked}, left: b.Count(),
		baseOffset: b.BaseOffset(), baseTime: int64(big.Uint64(b[atBaseTime:])),
	}
	if b.attributes()&isLogAppendTime != 0 {
		r.baseTime, r.fixedTime = int64(big.Uint64(b[atMaxTime:])), true
	}
	return r
}

// Next reads one record. When it returns false, see Err.
func (r *Records) Next(record *Record) bool {
	if r.left == 0 || r.reader.Err != nil {
		return false
	}
	r.left--
	whole := r.reader.Bytes()
	if len(whole) == 0 {
		r.reader.Err = varint.ErrShort
		return false
	}
	fields := varint.Reader{Rest: whole[1:]} // past the attributes, which are unused
	record.Time = r.baseTime + fields.Int()
	if r.fixedTime {
		record.Time = r.baseTime
	}
	record.Offset = r.baseOffset + fields.Int()
	record.Body = fields.Rest
	record.Key, record.Value = fields.Bytes(), fields.Bytes()
	record.headers, r.reader.Err = fields.Rest, fields.Err
	return fields.Err == nil
}

// Err says why Next stopped, unless it read the whole batch.
func (r *Records) Err() error {
	if r.reader.Err != nil {
		return fmt.Errorf("a record is %w", r.reader.Err)
	}
	if len(r.reader.Rest) > 0 {
		return errors.New("it holds more than its record count says")
	}
	return nil
}

// Each visits the batch's records from offset from on. A record is valid only during its visit.
func (b Batch) Each(from int64, visit func(*Record) error) error {
	unpacked, err := b.Unpack(pool.Get(len(b)))
	defer pool.Put(unpacked)
	if err != nil {
		return b.Describe(err)
	}
	var record Record
	records := b.Records(unpacked)
	for records.Next(&record) {
		if record.Offset >= from {
			if err := visit(&record); err != nil {
				return err
			}
		}
	}
	return b.Describe(records.Err())
}

// Describe adds the batch's offsets to a fault in it. It returns nil for nil.
func (b Batch) Describe(fault error) error {
	if fault == nil {
		return nil
	}
	return fmt.Errorf("cannot read the batch at offsets %d-%d: %w", b.BaseOffset(), b.NextOffset()-1, fault)
}
