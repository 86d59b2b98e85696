package workload

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// Limits of a Spec.
const (
	MinValueSize  = 100
	MaxValueSize  = 800_000
	MaxDuplicates = 0.95
	MaxShapeShare = 0.1 // of tombstones, of records with no id, and of oversized ones
)

// Spec describes a workload. The zero value is 540-byte events in lz4 batches
// on 8 partitions, with no duplicates.
type Spec struct {
	Seed       uint64 // workloads with different seeds share no id
	Partitions int32  // default 8
	ValueSize  int    // mean bytes per value, each within 10 % of it; default 540

	// Duplicates is the share of records that are copies. Half of them repeat
	// a recent event, and half an event from anywhere in the past.
	Duplicates float64
	// Scatter sends each copy to a random partition instead of its original's.
	Scatter bool

	// Edge, if set, aims a quarter of the copies less than this long after their
	// originals, and a quarter within 2 % of it on either side. Set it to the window.
	Edge time.Duration

	// Tombstones is the share of records that delete an earlier event's key, in that
	// event's partition. Half of them are soon followed there by the event again.
	Tombstones float64
	// NoID is the share of records whose value has no member "id". They keep their key and headers.
	NoID float64
	// Oversized is the share of new events that are padded past [OversizedBytes].
	// Their copies are of the usual size, and stay in their partition.
	Oversized float64

	NoKey       bool // leave keys null
	SequenceKey bool // key each record by its sequence number, so that compaction removes no committed one
	NoIDHeader  bool // leave out the header "id"

	Codec        Codec // default LZ4
	BatchRecords int   // most records in a batch; by default, what fits in 1 MB

	// Start is the first timestamp, by default an hour ago. With a long Step,
	// start early enough that the last one is not in the future.
	Start time.Time
	Step  time.Duration // between timestamps; default 100 µs

	// TransactionRecords, if set, sends in transactions of at most this many
	// records. Aborted records take sequence numbers and can be copied later,
	// in which case the copy is the event's first appearance.
	TransactionRecords int
	Aborts             float64 // share of the transactions that abort

	// Linger is the least time between sends at a rate; default 5 ms, as in Kafka's own producer.
	Linger time.Duration
}

func (s Spec) withDefaults() Spec {
	s.Partitions = cmp.Or(s.Partitions, 8)
	s.ValueSize = cmp.Or(s.ValueSize, 540)
	s.Codec = cmp.Or(s.Codec, LZ4)
	s.Step = cmp.Or(s.Step, 100*time.Microsecond)
	s.Linger = cmp.Or(s.Linger, 5*time.Millisecond)
	if s.Start.IsZero() {
		s.Start = time.Now().Add(-time.Hour)
	}
	return s
}

// Validate reports every setting that is out of range.
func (s Spec) Validate() error {
	s = s.withDefaults()
	var errs []error
	want := func(ok bool, fault string) {
		if !ok {
			errs = append(errs, errors.New(fault))
		}
	}
	want(s.Partitions > 0, fmt.Sprintf("partitions is %d, want at least 1", s.Partitions))
	want(s.ValueSize >= MinValueSize && s.ValueSize <= MaxValueSize,
		fmt.Sprintf("value size is %d, want %d to %d", s.ValueSize, MinValueSize, MaxValueSize))
	want(s.Duplicates >= 0 && s.Duplicates <= MaxDuplicates,
		fmt.Sprintf("share of duplicates is %v, want 0 to %v", s.Duplicates, MaxDuplicates))
	want(min(s.Tombstones, s.NoID, s.Oversized) >= 0 && max(s.Tombstones, s.NoID, s.Oversized) <= MaxShapeShare,
		fmt.Sprintf("shares of tombstones, records with no id and oversized ones are %v, %v and %v, want 0 to %v",
			s.Tombstones, s.NoID, s.Oversized, MaxShapeShare))
	want(s.Tombstones == 0 || (!s.NoKey && !s.SequenceKey), "tombstones need the id as the key")
	want(s.BatchRecords >= 0, fmt.Sprintf("records per batch is %d, want 0 or more", s.BatchRecords))
	want(s.Step > 0, fmt.Sprintf("step is %v, want a positive duration", s.Step))
	want(s.Linger > 0 && s.Edge >= 0, fmt.Sprintf("linger and edge are %v and %v, want neither negative", s.Linger, s.Edge))
	want(s.TransactionRecords >= 0, fmt.Sprintf("records per transaction is %d, want 0 or more", s.TransactionRecords))
	want(s.Aborts >= 0 && s.Aborts <= 1, fmt.Sprintf("share of aborts is %v, want 0 to 1", s.Aborts))
	want(s.Aborts == 0 || s.TransactionRecords > 0, "aborts need transactions: set the records per transaction")
	_, err := s.Codec.Compressor()
	return errors.Join(append(errs, err)...)
}
