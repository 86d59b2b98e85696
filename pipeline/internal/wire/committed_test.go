package wire

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	plain         = 0
	transactional = 0x10
	marker        = 0x30
)

// stored returns a batch of one offset. A marker's key says abort (0) or commit (1); without a key it is empty.
func stored(offset, producer int64, attributes int16, key ...byte) []byte {
	b := kmsg.RecordBatch{FirstOffset: offset, Magic: 2, Attributes: attributes, ProducerID: producer}
	if attributes != marker || key != nil {
		r := kmsg.Record{Key: append([]byte{0, 0, 0}, key...)}
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		b.Records, b.NumRecords = r.AppendTo(nil), 1
	}
	raw := b.AppendTo(nil)
	binary.BigEndian.PutUint32(raw[8:], uint32(len(raw)-12))
	binary.BigEndian.PutUint32(raw[17:], crc32.Checksum(raw[21:], crc32.MakeTable(crc32.Castagnoli)))
	return raw
}

func TestOnlyCommittedBatchesAreRead(t *testing.T) {
	type aborted = []kmsg.FetchResponseTopicPartitionAbortedTransaction
	damaged := stored(0, 7, transactional)
	damaged[len(damaged)-1] ^= 1
	for name, c := range map[string]struct {
		from    int64
		batches [][]byte
		aborted aborted
		want    string
	}{
		"a producer aborts, then commits": {0,
			[][]byte{stored(0, 7, transactional), stored(1, 7, marker, 0), stored(2, 7, transactional), stored(3, 7, marker, 1)},
			aborted{{ProducerID: 7}}, "[2] 4 false"},
		"commits, then aborts": {0,
			[][]byte{stored(0, 7, transactional), stored(1, 7, marker, 1), stored(2, 7, transactional), stored(3, 7, marker, 0)},
			aborted{{ProducerID: 7, FirstOffset: 2}}, "[0] 4 false"},
		"writers interleave, and the list is not in order": {0,
			[][]byte{stored(0, 7, transactional), stored(1, 8, transactional), stored(2, 7, plain), stored(3, 9, transactional)},
			aborted{{ProducerID: 9, FirstOffset: 3}, {ProducerID: 7}}, "[1 2] 4 false"},
		"the aborted transaction began before the fetch": {5,
			[][]byte{stored(5, 7, transactional)}, aborted{{ProducerID: 7, FirstOffset: 1}}, "[] 6 false"},
		"compaction has left gaps and an empty marker": {0,
			[][]byte{stored(4, 7, marker), stored(9, -1, plain)}, nil, "[9] 10 false"},
		"the last batch is cut off": {0,
			[][]byte{stored(0, -1, plain), stored(1, -1, plain)[:40]}, nil, "[0] 1 false"},
		"damage in what would be left out": {0,
			[][]byte{damaged}, aborted{{ProducerID: 7}}, "[] 0 true"},
	} {
		fetched := &kmsg.FetchResponseTopicPartition{RecordBatches: slices.Concat(c.batches...), AbortedTransactions: c.aborted}
		chunks, err := committedChunks(fetched, c.from, NoEpoch)
		var offsets []int64
		next := c.from
		for _, chunk := range chunks {
			next = chunk.To
			for _, b := range chunk.Batches {
				offsets = append(offsets, b.BaseOffset())
			}
		}
		if got := fmt.Sprint(offsets, next, err != nil); got != c.want {
			t.Errorf("%s: got %s, want %s (offsets, next, failed)", name, got, c.want)
		}
	}
}

func TestAChunkHasOneLeaderEpoch(t *testing.T) {
	under := func(epoch uint32, b []byte) []byte {
		binary.BigEndian.PutUint32(b[12:], epoch)
		return b
	}
	fetched := &kmsg.FetchResponseTopicPartition{
		AbortedTransactions: []kmsg.FetchResponseTopicPartitionAbortedTransaction{{ProducerID: 7, FirstOffset: 3}},
		RecordBatches: slices.Concat(
			under(0, stored(0, -1, plain)), under(1, stored(1, -1, plain)), under(1, stored(2, -1, plain)),
			under(2, stored(3, 7, transactional)), under(3, stored(4, 7, marker, 0)),
			under(5, stored(8, -1, plain)), under(99, stored(9, -1, plain))),
	}
	for newest, want := range map[int32]string{
		5:       "1-3 e1 2; 3-4 e2 0; 4-5 e3 0; 5-9 e5 1; 9-10 e-1 1; ",
		NoEpoch: "1-10 e-1 4; ",
	} {
		chunks, err := committedChunks(fetched, 1, newest)
		must(t, err)
		got := ""
		for _, c := range chunks {
			got += fmt.Sprintf("%d-%d e%d %d; ", c.From, c.To, c.Epoch, len(c.Batches))
		}
		if got != want {
			t.Errorf("under a leader of epoch %d: got %q, want %q (span, epoch, batches)", newest, got, want)
		}
	}
}
