package audit

import (
	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/spill"
)

// fingerprint stands for a record's key, value, headers and timestamp.
type fingerprint [2]uint64

func (f fingerprint) appendTo(dst []byte) []byte {
	return spill.AppendHash(spill.AppendHash(dst, f[0]), f[1])
}

func fingerprintIn(fields *spill.Fields) fingerprint {
	return fingerprint{fields.Hash(), fields.Hash()}
}

// traits are what is true of a row.
type traits uint8

const (
	hasFingerprint traits = 1 << iota
	hasContent            // the id, key and value are filled in
	isTombstone
	isUntimed // it has no timestamp, and its time is its partition's clock
	isFresh   // it is not behind its partition's clock, as a resent record would be
	// isSuspect says that a run may have made a dead letter of it.
	isSuspect
)

// row is what is kept of a record.
type row struct {
	offset, time int64
	// recent and proven are the partition's [clock] after this record.
	recent, proven int64
	traits
	fingerprint fingerprint
	value       uint64   // a hash
	id, key     dedup.ID // empty if it has none; a tombstone has no id
	// reset is the offset of the last tombstone of its key, or zero. It is not on the tape: see [resets].
	reset int64
}

func (t traits) has(trait traits) bool { return t&trait != 0 }

// droppable reports whether the contract ever lets the record be dropped.
func (r *row) droppable() bool { return len(r.id) > 0 }

func (r *row) appendTo(dst []byte) []byte {
	dst = spill.AppendNumbers(dst, r.offset, r.time, r.recent-r.time, r.proven-r.time, int64(r.traits))
	if r.has(hasFingerprint) {
		dst = r.fingerprint.appendTo(dst)
	}
	if r.has(hasContent) {
		dst = spill.AppendText(spill.AppendText(spill.AppendHash(dst, r.value), r.id), r.key)
	}
	return dst
}

// rows returns a function that reads a tape's next row, and reports whether there was one.
func rows(tape *spill.Tape) func(*row) bool {
	cursor := tape.Read()
	return func(r *row) bool {
		fields := spill.Fields(cursor.Next())
		if fields == nil {
			return false
		}
		r.offset, r.time = fields.Number(), fields.Number()
		r.recent, r.proven, r.traits = r.time+fields.Number(), r.time+fields.Number(), traits(fields.Number())
		if r.has(hasFingerprint) {
			r.fingerprint = fingerprintIn(&fields)
		}
		if r.has(hasContent) {
			r.value, r.id, r.key = fields.Hash(), fields.Text(), fields.Text()
		}
		return true
	}
}
