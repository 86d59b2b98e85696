package workload

import (
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Names of the headers.
const (
	IDHeader       = "id"
	SequenceHeader = "seq"
)

// recentRecords is how far back a copy of a recent event reaches.
const recentRecords = 200

// stream says what every sequence number stands for. Its slices only grow, so
// a copy of the struct is a snapshot.
type stream struct {
	spec    Spec
	sent    int
	resends []resend // in order
	aborts  []span   // in order
}

// span is the sequence numbers [from, to).
type span struct{ from, to int }

// compare places the span relative to seq, for a binary search.
func (s span) compare(seq int) int {
	switch {
	case s.to <= seq:
		return -1
	case s.from > seq:
		return 1
	}
	return 0
}

// resend is a span that repeats the records from source on.
type resend struct {
	span
	source int
}

func (s *stream) aborted(seq int) bool {
	_, found := slices.BinarySearchFunc(s.aborts, seq, span.compare)
	return found
}

// source returns the record that seq is a resend of, or else seq.
func (s *stream) source(seq int) int {
	for {
		i, found := slices.BinarySearchFunc(s.resends, seq, resend.compare)
		if !found {
			return seq
		}
		seq += s.resends[i].source - s.resends[i].from
	}
}

// original returns the first sequence number that carries seq's event. A tombstone's is the event that it deletes.
func (s *stream) original(seq int) int {
	seq = s.source(seq)
	if s.reinserts(seq) {
		return s.original(seq - reinsertionGap)
	}
	if !s.drawsCopy(seq) {
		return seq
	}
	// Following copies of copies instead would pile them on the first few events.
	earlier := seq - s.distance(seq)
	for s.drawsCopy(earlier) {
		earlier--
	}
	return s.original(earlier)
}

// distance draws how many records before a copy its original lies.
func (s *stream) distance(seq int) int {
	d := newDice(s.spec.Seed, forOriginal, seq)
	recent, edge := d.chance(0.5), int(s.spec.Edge/s.spec.Step)
	aimed := edge > 0 && d.chance(0.5)
	switch {
	case aimed && recent:
		return 1 + d.below(min(seq, edge))
	case aimed && seq > edge+edge/50:
		return edge - edge/50 + d.below(edge/25+1)
	case recent:
		return 1 + d.below(min(seq, recentRecords))
	}
	return 1 + d.below(seq)
}

func (s *stream) drawsCopy(seq int) bool {
	d := newDice(s.spec.Seed, forCopy, seq)
	return seq > 0 && (d.chance(s.spec.Duplicates) || s.drawShape(seq) == tombstone || s.reinserts(seq))
}

func (s *stream) partition(seq, original int) int32 {
	if !s.spec.Scatter || s.staysWithOriginal(seq, original) {
		seq = original
	}
	d := newDice(s.spec.Seed, forPartition, seq)
	return int32(d.below(int(s.spec.Partitions)))
}

// millis is seq's timestamp as Kafka keeps it.
func (s *stream) millis(seq int) int64 {
	return s.spec.Start.Add(time.Duration(seq) * s.spec.Step).UnixMilli()
}

// fill makes r the record seq, reusing the memory of r's value and headers.
func (s *stream) fill(r *kgo.Record, seq int) {
	const sequenceDigits = 10
	original := s.original(seq)
	buf := slices.Grow(r.Value[:0], s.spec.ValueSize+s.spec.ValueSize/10+sequenceDigits)
	value := appendEvent(buf, newDice(s.spec.Seed, forEvent, original), s.spec.ValueSize)
	id := value[idStart:idEnd:idEnd]

	headers := slices.Grow(r.Headers[:0], 2)
	if !s.spec.NoIDHeader {
		headers = append(headers, kgo.RecordHeader{Key: IDHeader, Value: id})
	}
	digits := strconv.AppendInt(value[len(value):], int64(seq), 10)
	headers = append(headers, kgo.RecordHeader{Key: SequenceHeader, Value: digits})

	*r = kgo.Record{
		Value:     s.reshape(value, seq),
		Headers:   headers,
		Partition: s.partition(seq, original),
		Timestamp: time.UnixMilli(s.millis(seq)),
	}
	if s.spec.SequenceKey {
		r.Key = digits
	} else if !s.spec.NoKey {
		r.Key = id
	}
}

// Sequence returns the sequence number that a record bears, if it bears one.
func Sequence(r *kgo.Record) (seq int, ok bool) {
	for _, header := range r.Headers {
		if header.Key == SequenceHeader {
			seq, err := strconv.Atoi(string(header.Value))
			return seq, err == nil && seq >= 0
		}
	}
	return 0, false
}
