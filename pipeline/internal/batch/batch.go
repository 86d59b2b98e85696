// Package batch reads and writes Kafka's record batches (format 2) as bytes, with no object per record.
package batch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/kdedup/kdedup/pipeline/internal/pool"
)

// Where the fields of a batch's header lie.
const (
	atBaseOffset      = 0
	atLength          = 8
	atLeaderEpoch     = 12
	atMagic           = 16
	atChecksum        = 17
	atAttributes      = 21
	atLastOffsetDelta = 23
	atBaseTime        = 27
	atMaxTime         = 35
	atProducerID      = 43
	atProducerEpoch   = 51
	atSequence        = 53
	atCount           = 57

	// HeaderSize is what a batch takes before its first record.
	HeaderSize = 61
)

const (
	magic         = 2
	noLeaderEpoch = ^uint32(0)

	codecMask       = 0x07
	isLogAppendTime = 0x08
	isTransactional = 0x10
	isControl       = 0x20
)

var (
	big        = binary.BigEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// Batch is one whole batch, header included.
type Batch []byte

// Cut splits the first batch off data. It returns nil if data holds only a part of one, as a fetch often ends.
func Cut(data []byte) (b Batch, rest []byte, err error) {
	if len(data) <= atMagic {
		return nil, nil, nil
	}
	size := int64(int32(big.Uint32(data[atLength:]))) + atLeaderEpoch
	if size <= atMagic || (data[atMagic] == magic && size < HeaderSize) {
		return nil, nil, fmt.Errorf("the batch at offset %d claims a size of %d bytes", Batch(data).BaseOffset(), size)
	}
	if size > int64(len(data)) {
		return nil, nil, nil
	}
	return data[:size:size], data[size:], nil
}

func (b Batch) attributes() uint16 {
	if b[atMagic] != magic {
		return 0
	}
	return big.Uint16(b[atAttributes:])
}

// BaseOffset is the offset that the batch began with. Compaction may have removed that record.
func (b Batch) BaseOffset() int64 { return int64(big.Uint64(b[atBaseOffset:])) }

// NextOffset is the first offset past the batch.
func (b Batch) NextOffset() int64 {
	if b[atMagic] != magic {
		return b.BaseOffset() + 1 // the older formats give their last offset
	}
	return b.BaseOffset() + int64(int32(big.Uint32(b[atLastOffsetDelta:]))) + 1
}

// Codec is how the records are compressed.
func (b Batch) Codec() Codec { return Codec(b.attributes() & codecMask) }

// Transactional reports whether the batch was written in a transaction.
func (b Batch) Transactional() bool { return b.attributes()&isTransactional != 0 }

// Control reports whether the batch is a transaction marker and not data.
func (b Batch) Control() bool { return b.attributes()&isControl != 0 }

// ProducerID names the writer of an idempotent or transactional batch, and is otherwise -1.
func (b Batch) ProducerID() int64 { return int64(big.Uint64(b[atProducerID:])) }

// ProducerEpoch is the writer's epoch, or -1.
func (b Batch) ProducerEpoch() int16 { return int16(big.Uint16(b[atProducerEpoch:])) }

// BaseSequence is the sequence of the record at BaseOffset, or -1.
func (b Batch) BaseSequence() int32 { return int32(big.Uint32(b[atSequence:])) }

// LeaderEpoch is the epoch of the partition's leader that appended the batch, or -1.
func (b Batch) LeaderEpoch() int32 { return int32(big.Uint32(b[atLeaderEpoch:])) }

// Count is the number of records in a batch that has passed Check.
func (b Batch) Count() int { return int(int32(big.Uint32(b[atCount:]))) }

// Check verifies the batch's format and checksum.
func (b Batch) Check() error {
	switch {
	case b[atMagic] != magic:
		return fmt.Errorf("it has message format %d, and only format 2 (Kafka 0.11 and later) is supported", b[atMagic])
	case big.Uint32(b[atChecksum:]) != crc32.Checksum(b[atAttributes:], castagnoli):
		return errors.New("its checksum is wrong")
	case b.Count() < 0:
		return errors.New("its record count is negative")
	}
	return nil
}

// Aborts reports whether a control batch ends its transaction by aborting it.
func (b Batch) Aborts() (bool, error) {
	if b.Count() == 0 {
		return false, nil // compaction has emptied it
	}
	var marker Record
	records := b.Records(b[HeaderSize:])
	if !records.Next(&marker) || len(marker.Key) < 4 {
		return false, errors.New("its transaction marker is malformed")
	}
	return big.Uint16(marker.Key[2:]) == 0, nil
}

// Producer identifies an idempotent writer.
type Producer struct {
	ID    int64
	Epoch int16
}

// NoProducer writes with no sequence, so the broker takes a repeat as a new batch.
var NoProducer = Producer{ID: -1, Epoch: -1}

// Reusable reports whether a checked batch can be produced as it is. One that compaction has thinned cannot,
// nor one whose records' times are the broker's, since those are not in the records.
func (b Batch) Reusable() bool {
	return b.attributes()&^(codecMask|isTransactional) == 0 && int64(b.Count()) == b.NextOffset()-b.BaseOffset()
}

// Reuse returns a reusable batch's copy, in a pooled buffer.
func (b Batch) Reuse() Batch {
	out := append(pool.Get(len(b)), b...)
	big.PutUint64(out[atBaseOffset:], 0)
	big.PutUint32(out[atLeaderEpoch:], noLeaderEpoch)
	return out
}

// Sign makes a batch from [Builder.Finish] or [Batch.Reuse] ready to send, outside any transaction.
// A batch may be signed again.
func (b Batch) Sign(producer Producer, sequence int32) {
	big.PutUint16(b[atAttributes:], b.attributes()&codecMask)
	big.PutUint64(b[atProducerID:], uint64(producer.ID))
	big.PutUint16(b[atProducerEpoch:], uint16(producer.Epoch))
	big.PutUint32(b[atSequence:], uint32(sequence))
	big.PutUint32(b[atChecksum:], crc32.Checksum(b[atAttributes:], castagnoli))
}
