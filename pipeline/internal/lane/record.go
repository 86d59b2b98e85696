package lane

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/kdedup/kdedup/pipeline/internal/varint"
)

const (
	magic   = "kl"
	version = 2
	// transactional is the version whose records were committed by Kafka's transactions, one entry to a record.
	transactional = 1
)

// The kinds of record. A commit is one whole record, or else a first, any middle ones, and a last.
const (
	kindBarrier = 'B'
	kindWhole   = 'W'
	kindFirst   = 'F'
	kindMiddle  = 'M'
	kindLast    = 'L'
)

// Record is one of a lane's log. Each is a batch of its own.
type Record struct {
	Offset int64
	Value  []byte
}

// ErrForeign reports a record that is not of a lane's log.
var ErrForeign = errors.New("it was not written by kdedup")

// NewerError reports state that a later release has written.
type NewerError struct{ Version, Known int }

func (e *NewerError) Error() string {
	return fmt.Sprintf("it has format version %d, and this kdedup knows %d\n"+
		"nothing is lost: upgrade kdedup to the release that wrote it", e.Version, e.Known)
}

// parsedRecord points into the record's value.
type parsedRecord struct {
	version, kind byte
	names         int64 // the offset at which a part of a commit counts
	body          []byte
}

func (p parsedRecord) isBarrier() bool { return p.version == version && p.kind == kindBarrier }

func barrier() []byte { return append([]byte(magic), version, kindBarrier) }

func encodePart(kind byte, names int64, body []byte) []byte {
	out := append(append(make([]byte, 0, 16+len(body)), magic...), version, kind)
	return append(varint.Append(out, names), body...)
}

func parseRecord(value []byte) (p parsedRecord, err error) {
	body, ours := bytes.CutPrefix(value, []byte(magic))
	switch {
	case !ours || len(body) < 2 || body[0] < transactional:
		return p, ErrForeign
	case body[0] > version:
		return p, &NewerError{Version: int(body[0]), Known: version}
	}
	p = parsedRecord{version: body[0], kind: body[1], body: body[2:]}
	if p.version == transactional || p.kind == kindBarrier {
		return p, nil
	}
	if !bytes.ContainsRune([]byte{kindWhole, kindFirst, kindMiddle, kindLast}, rune(p.kind)) {
		return p, fmt.Errorf("its kind %q is unknown", p.kind)
	}
	r := varint.Reader{Rest: p.body}
	p.names = r.Int()
	p.body = r.Rest
	return p, r.Err
}

// Check refuses a value that is not a record of a log which this release can read.
func Check(value []byte) error {
	_, err := parseRecord(value)
	return err
}

// commit is entries that count together.
type commit struct {
	offset        int64 // of its first record
	transactional bool
	entries       []byte
}

// assembler finds the commits that count among a log's records.
type assembler struct {
	unfinished *commit
}

// read takes the next record, and returns the commit that it completes, if any. That may point into the record.
func (a *assembler) read(record Record) (*commit, error) {
	p, err := parseRecord(record.Value)
	switch {
	case err != nil:
		return nil, err
	case p.version == transactional:
		return upgradeRecord(record.Offset, p), nil
	case p.isBarrier():
		a.unfinished = nil
		return nil, nil
	case p.names != record.Offset: // a repeat, or the work of an owner that has been shut out
		return nil, nil
	case p.kind == kindWhole:
		return &commit{offset: record.Offset, entries: p.body}, nil
	case p.kind == kindFirst:
		a.unfinished = &commit{offset: record.Offset}
	}
	c := a.unfinished
	if c == nil { // its beginning was deleted
		return nil, nil
	}
	c.entries = append(c.entries, p.body...)
	if p.kind != kindLast {
		return nil, nil
	}
	a.unfinished = nil
	return c, nil
}
