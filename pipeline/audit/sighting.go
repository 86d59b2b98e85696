package audit

import (
	"github.com/kdedup/kdedup/pipeline/internal/spill"
)

// sighting is one record with an id, as it is compared with the id's others.
type sighting struct {
	Position
	time int64
	// reset is the offset of the last tombstone of its key, or zero.
	reset int64
	value uint64 // a hash

	// For a verification.
	fate
	output  int64 // its offset in the output, or none
	reached int64 // how far the stream may have come when it arrived
}

const none = -1

func (s *sighting) appendTo(dst []byte) []byte {
	dst = spill.AppendNumbers(dst, int64(s.Partition), s.Offset, s.time, s.reset, int64(s.fate))
	dst = spill.AppendHash(dst, s.value)
	if s.fate == 0 {
		return dst
	}
	return spill.AppendNumbers(dst, s.output, s.reached-s.time)
}

func sightingIn(fields spill.Fields) (s sighting) {
	s.Partition, s.Offset, s.time, s.reset, s.fate = int32(fields.Number()), fields.Number(), fields.Number(), fields.Number(), fate(fields.Number())
	s.value = fields.Hash()
	if s.fate != 0 {
		s.output, s.reached = fields.Number(), s.time+fields.Number()
	}
	return s
}
