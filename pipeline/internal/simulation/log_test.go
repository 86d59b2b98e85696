package simulation

import (
	"bytes"
	"slices"

	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// laneLog is a partition of the group's log. A record that is not replicated is to its writer and its readers
// as one that is still on its way, so it needs no model of its own.
type laneLog struct {
	records []logRecord // by offset, those that are trimmed too
	start   int64
	// barrier is the offset of the last one.
	barrier int64
	// cut says that someone has deleted its start, and refused that an owner has found it incomplete.
	cut, refused bool
}

type logRecord struct {
	value       []byte // nil for a transaction's marker
	transaction *transaction
	// stale says that a newer owner's barrier lies before it.
	stale bool
}

func (r logRecord) isStaleSnapshot() bool {
	return r.stale && bytes.Contains(r.value, []byte(`"definition"`))
}

var barrierValue = lane.NewWriter().Record()

func (l *laneLog) end() int64 { return int64(len(l.records)) }

// stable is the offset of the first open transaction, or else the end.
func (l *laneLog) stable() int64 {
	if first := slices.IndexFunc(l.records, func(r logRecord) bool { return r.transaction.open() }); first >= 0 {
		return int64(first)
	}
	return l.end()
}

func (l *laneLog) append(value []byte) (offset int64) {
	if bytes.Equal(value, barrierValue) {
		l.barrier = l.end()
	}
	l.records = append(l.records, logRecord{value: value})
	return l.end() - 1
}

// forgetTrim has the log begin where an older segment does. The worst place is a snapshot that has not counted.
func (l *laneLog) forgetTrim(c *chance) {
	c.reach(trimForgotten)
	stale := slices.IndexFunc(l.records[:l.start], logRecord.isStaleSnapshot)
	l.start = c.Int64N(l.start)
	if stale >= 0 {
		c.reach(logBeganAtStaleSnapshot)
		l.start = int64(stale)
	}
}

// scan visits what is left of a span, as read_committed does.
func (l *laneLog) scan(span spec.Span, visit func(lane.Record) error) error {
	for offset := max(span.From, l.start); offset < min(span.To, l.end()); offset++ {
		if r := l.records[offset]; r.value != nil && r.transaction.visible() {
			if err := visit(lane.Record{Offset: offset, Value: r.value}); err != nil {
				return err
			}
		}
	}
	return nil
}

// Append is for [lane.Log].
func (l *laneLog) Append(value []byte) (int64, error) { return l.append(value), nil }

// Read is for [lane.Log]. It takes deleted offsets for a loss of the lane, as group.Group.Log does.
func (l *laneLog) Read(span spec.Span) (records []lane.Record, err error) {
	if span.From < l.start {
		return nil, lane.ErrLost
	}
	err = l.scan(span, func(record lane.Record) error {
		records = append(records, record)
		return nil
	})
	return records, err
}

// replay applies the log to a lane, up to an offset.
func (l *laneLog) replay(to *lane.Lane, until int64) error {
	err := l.scan(spec.Span{From: to.Stats().Offset, To: until}, func(record lane.Record) error {
		_, err := to.Replay(record)
		return err
	})
	to.Pass(until)
	return err
}
