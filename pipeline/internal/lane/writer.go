package lane

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// partBytes is the most of a commit that one record holds.
const partBytes = spec.InternalBatchLimit - 1<<10

// ErrLost reports that another owner has appended its barrier to the log.
var ErrLost = errors.New("another owner has taken the lane")

// Writer is one owner's hold on a lane's log, with no I/O. The log fences itself: an owner begins with a barrier, and
// each of its other records names the offset at which it must land, and counts only if it lies there.
//
// One record is in flight at a time. Until it has landed, it is sent again unchanged.
type Writer struct {
	end     int64  // where the next record must land
	record  []byte // in flight; nil when all has counted
	rest    []byte // of the commit, from the record in flight on
	started bool   // whether a part of the commit has counted
	first   int64  // where the commit's first part counted
	landed  int64  // where the record in flight did
}

// NewWriter returns a writer whose first record is its barrier.
func NewWriter() *Writer { return &Writer{end: -1, record: barrier()} }

// Record returns what to append, or nil if all has counted.
func (w *Writer) Record() []byte { return w.record }

// Span returns the offsets of the last commit or barrier, once that has counted.
func (w *Writer) Span() spec.Span { return spec.Span{From: w.first, To: w.end} }

// Begin starts on a commit's entries, which may be none.
func (w *Writer) Begin(entries []byte) {
	w.rest, w.started = entries, false
	w.encode()
}

func (w *Writer) encode() {
	var kind byte
	switch last := len(w.rest) <= partBytes; {
	case last && w.started:
		kind = kindLast
	case last:
		kind = kindWhole
	case w.started:
		kind = kindMiddle
	default:
		kind = kindFirst
	}
	w.record = encodePart(kind, w.end, w.rest[:min(len(w.rest), partBytes)])
}

// Landed says where the record was appended. If the gap is not empty, its records must be passed to Resolve.
func (w *Writer) Landed(offset int64) (gap spec.Span, err error) {
	w.landed = offset
	switch {
	case w.end < 0:
		w.first, w.end, w.record = offset, offset+1, nil
	case offset < w.end:
		return gap, fmt.Errorf("%w: a record landed at offset %d of its log, which had reached %d", ErrLost, offset, w.end)
	case offset > w.end:
		return spec.Span{From: w.end, To: offset}, nil
	default:
		w.goOn(true)
	}
	return gap, nil
}

// Resolve takes the records that lie between where the record should have landed and where it did.
func (w *Writer) Resolve(gap []Record) error {
	counted := false
	for _, record := range gap {
		p, err := parseRecord(record.Value)
		switch {
		case err != nil:
			return fmt.Errorf("read the record at offset %d: %w", record.Offset, err)
		case p.isBarrier():
			return ErrLost
		case record.Offset == w.end && bytes.Equal(record.Value, w.record): // an attempt that had no answer
			counted = true
		}
	}
	w.goOn(counted)
	return nil
}

func (w *Writer) goOn(counted bool) {
	if counted && !w.started {
		w.first, w.started = w.end, true
	}
	w.end = w.landed + 1
	if counted && len(w.rest) <= partBytes {
		w.record, w.rest = nil, nil
		return
	}
	if counted {
		w.rest = w.rest[partBytes:]
	}
	w.encode()
}

// Log is a lane's log, for an owner that has nothing else to do while it writes.
type Log interface {
	// Append returns where a record has landed. It may have landed earlier too.
	Append(value []byte) (offset int64, err error)
	Read(span spec.Span) ([]Record, error)
}

// Flush writes until the barrier, or the commit that has begun, counts.
func (w *Writer) Flush(log Log) error {
	for w.record != nil {
		offset, err := log.Append(w.record)
		if err != nil {
			return err
		}
		gap, err := w.Landed(offset)
		if err != nil {
			return err
		}
		if gap.Empty() {
			continue
		}
		records, err := log.Read(gap)
		if err != nil {
			return err
		}
		if err := w.Resolve(records); err != nil {
			return err
		}
	}
	return nil
}

// Write is Begin and Flush.
func (w *Writer) Write(log Log, entries []byte) error {
	w.Begin(entries)
	return w.Flush(log)
}
