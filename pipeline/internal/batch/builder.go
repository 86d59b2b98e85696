package batch

import (
	"encoding/binary"

	"github.com/kdedup/kdedup/pipeline/internal/pool"
	"github.com/kdedup/kdedup/pipeline/internal/varint"
)

// recordOverhead bounds what a record takes in front of its body.
const recordOverhead = 1 + 2*binary.MaxVarintLen32 + binary.MaxVarintLen64

// Builder gathers records into a batch. The zero value is empty.
type Builder struct {
	records           []byte
	count             int
	baseTime, maxTime int64
	codec             Codec
}

// Size is the uncompressed size of the records so far.
func (b *Builder) Size() int { return len(b.records) }

// Fits reports whether the batch stays within limit with one more record, however badly it compresses.
// The first record always fits: only Finish can tell whether it does once compressed.
func (b *Builder) Fits(body []byte, limit int) bool {
	return b.count == 0 || HeaderSize+len(b.records)+recordOverhead+len(body) <= limit
}

// Add appends a record. A batch takes the strongest codec that any of its records asks for.
func (b *Builder) Add(time int64, body []byte, codec Codec) {
	if b.count == 0 {
		b.baseTime, b.maxTime = time, time
	}
	b.maxTime = max(b.maxTime, time)
	if codec != b.codec {
		b.codec = stronger(b.codec, codec)
	}
	var head [recordOverhead]byte
	deltas := binary.AppendVarint(binary.AppendVarint(head[:1], time-b.baseTime), int64(b.count))
	b.records = pool.Grow(b.records, recordOverhead+len(body))
	b.records = binary.AppendVarint(b.records, int64(len(deltas)+len(body)))
	b.records = append(append(b.records, deltas...), body...)
	b.count++
}

// Reserve makes room for size bytes of records, which saves copies when the batch is likely to fill.
func (b *Builder) Reserve(size int) { b.records = pool.Grow(b.records, size-len(b.records)) }

// Finish returns the batch in a pooled buffer, and empties the builder. The batch still needs [Batch.Sign].
// It exceeds limit only if it has one record, and no codec can make that fit.
func (b *Builder) Finish(limit int) Batch {
	scratch := pool.Get(len(b.records) + len(b.records)/4 + 1024)
	defer pool.Put(scratch)
	codec, payload := b.codec, b.codec.compress(scratch, b.records, false)
	if len(payload) >= len(b.records) {
		codec, payload = None, b.records
	}
	for _, other := range [...]Codec{Zstd, Gzip} {
		if HeaderSize+len(payload) > limit { // the input's producer may have compressed harder than we do
			if tight := other.compress(nil, b.records, true); len(tight) < len(payload) {
				codec, payload = other, tight
			}
		}
	}
	out := pool.Get(HeaderSize + len(payload))[:HeaderSize+len(payload)]
	clear(out[:HeaderSize])
	copy(out[HeaderSize:], payload)
	big.PutUint32(out[atLength:], uint32(len(out)-atLeaderEpoch))
	big.PutUint32(out[atLeaderEpoch:], noLeaderEpoch)
	out[atMagic] = magic
	big.PutUint16(out[atAttributes:], uint16(codec))
	big.PutUint32(out[atLastOffsetDelta:], uint32(b.count-1))
	big.PutUint64(out[atBaseTime:], uint64(b.baseTime))
	big.PutUint64(out[atMaxTime:], uint64(b.maxTime))
	big.PutUint32(out[atCount:], uint32(b.count))
	pool.Put(b.records)
	*b = Builder{}
	return out
}

// FitsAlone reports whether some codec can bring a batch of just this record within limit.
func FitsAlone(body []byte, codec Codec, limit int) bool {
	if HeaderSize+recordOverhead+len(body) <= limit {
		return true
	}
	var b Builder
	b.Add(0, body, codec)
	alone := b.Finish(limit)
	defer pool.Put(alone)
	return len(alone) <= limit
}

// OfValues packs values, with no key or header, into uncompressed batches of at most limit bytes.
func OfValues(values [][]byte, time int64, limit int) (batches []Batch) {
	var builder Builder
	var body []byte
	defer func() { pool.Put(body) }()
	for _, value := range values {
		body = pool.Grow(body[:0], recordOverhead+len(value))
		body = varint.Append(append(varint.Append(body, -1, int64(len(value))), value...), 0) // null key, value, no headers
		if !builder.Fits(body, limit) {
			batches = append(batches, builder.Finish(limit))
		}
		builder.Add(time, body, None)
	}
	if builder.count > 0 {
		batches = append(batches, builder.Finish(limit))
	}
	return batches
}
