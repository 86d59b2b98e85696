package workload

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

func (s *stream) describe(seq int) string {
	original := s.original(seq)
	d := newDice(s.spec.Seed, forEvent, original)
	id := appendEvent(nil, d, MinValueSize)[idStart:idEnd]
	return fmt.Sprintf("record %d (id %s, partition %d, timestamp %d)",
		seq, id, s.partition(seq, original), s.millis(seq))
}

// differences names the parts in which two records differ.
func differences(got, want *kgo.Record) (parts []string) {
	note := func(same bool, part string) {
		if !same {
			parts = append(parts, part)
		}
	}
	note(sameBytes(got.Key, want.Key), "key")
	note(sameBytes(got.Value, want.Value), "value")
	note(slices.EqualFunc(got.Headers, want.Headers, sameHeader), "headers")
	note(got.Timestamp.Equal(want.Timestamp), "timestamp")
	note(got.Partition == want.Partition, "partition")
	return parts
}

// sameBytes tells null from empty.
func sameBytes(a, b []byte) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) }

func sameHeader(a, b kgo.RecordHeader) bool { return a.Key == b.Key && sameBytes(a.Value, b.Value) }
