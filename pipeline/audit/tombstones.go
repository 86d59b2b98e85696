package audit

import (
	"bytes"

	"github.com/kdedup/kdedup/pipeline/internal/spill"
)

// resets says, for a partition's records in order, where the last tombstone of each one's key lies.
type resets struct {
	sorter *spill.Sorter
	notes  *notes
}

// resetsOf costs nothing for a partition with no tombstones.
func (j *job) resetsOf(r *reel) *resets {
	byOffset := j.space.NewSorter()
	if r.tombstones > 0 {
		byKey := j.space.NewSorter()
		defer byKey.Close()
		var row row
		var tuple, deletedKey []byte
		for next := rows(r.tape); next(&row); {
			if len(row.key) > 0 {
				tuple = spill.AppendNumbers(spill.AppendText(tuple[:0], row.key), row.offset, int64(row.traits))
				byKey.Add(tuple)
			}
		}
		var deletedAt int64
		for sorted := spill.Merge(byKey); sorted.Peek() != nil; {
			fields := spill.Fields(sorted.Next())
			if key, offset := fields.Text(), fields.Number(); traits(fields.Number()).has(isTombstone) {
				deletedKey, deletedAt = key, offset
			} else if bytes.Equal(key, deletedKey) {
				tuple = spill.AppendNumbers(tuple[:0], offset, deletedAt)
				byOffset.Add(tuple)
			}
		}
	}
	return &resets{byOffset, follow(spill.Merge(byOffset))}
}

// onto fills in the reset of each row that is read.
func (r *resets) onto(next func(*row) bool) func(*row) bool {
	return func(row *row) bool {
		if !next(row) {
			return false
		}
		row.reset = 0
		if fields := r.notes.at(row.offset); fields != nil {
			row.reset = fields.Number()
		}
		return true
	}
}

func (r *resets) close() { r.sorter.Close() }
