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
}

type logRecord struct {
	value       []byte // nil for a transaction's marker
	transaction *transaction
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

// Append is for [lane.Log].
func (l *laneLog) Append(value []byte) (int64, error) {
	if bytes.Equal(value, barrierValue) {
		l.barrier = l.end()
	}
	l.records = append(l.records, logRecord{value: value})
	return l.end() - 1, nil
}

// Read is for [lane.Log], and reads as read_committed does.
func (l *laneLog) Read(span spec.Span) (records []lane.Record, err error) {
	if span.From < l.start {
		return nil, lane.ErrLost
	}
	for offset := span.From; offset < min(span.To, l.end()); offset++ {
		if r := l.records[offset]; r.value != nil && r.transaction.visible() {
			records = append(records, lane.Record{Offset: offset, Value: r.value})
		}
	}
	return records, nil
}

// replay applies the log to a lane, up to an offset.
func (l *laneLog) replay(to *lane.Lane, until int64) error {
	records, err := l.Read(spec.Span{From: max(to.Stats().Offset, l.start), To: until})
	if err != nil {
		return err
	}
	for _, record := range records {
		if _, err := to.Replay(record); err != nil {
			return err
		}
	}
	to.Pass(until)
	return nil
}
