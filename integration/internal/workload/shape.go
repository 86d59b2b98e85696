package workload

import "slices"

// OversizedBytes is a size that no codec brings an oversized record under.
const OversizedBytes = 32 << 10

// reinsertionGap is how many records after a tombstone its event may come again.
const reinsertionGap = 50

// shape is what a record makes of its event.
type shape uint8

const (
	plain shape = iota
	tombstone
	noID
	oversized
)

// drawShape is seq's own draw, which a resend ignores.
func (s *stream) drawShape(seq int) shape {
	if seq == 0 || s.spec.Tombstones+s.spec.NoID+s.spec.Oversized == 0 {
		return plain
	}
	d := newDice(s.spec.Seed, forShape, seq)
	switch {
	case d.chance(s.spec.Tombstones):
		return tombstone
	case d.chance(s.spec.NoID):
		return noID
	case d.chance(s.spec.Oversized):
		return oversized
	}
	return plain
}

// shape never makes a copy oversized, since that could rightly be either a duplicate or a dead letter.
func (s *stream) shape(seq int) shape {
	seq = s.source(seq)
	drawn := s.drawShape(seq)
	if drawn == oversized && s.drawsCopy(seq) {
		return plain
	}
	return drawn
}

// reinserts reports whether seq follows a tombstone with the event that it deleted.
func (s *stream) reinserts(seq int) bool {
	if seq < reinsertionGap || s.drawShape(seq-reinsertionGap) != tombstone {
		return false
	}
	d := newDice(s.spec.Seed, forReinsertion, seq)
	return d.chance(0.5)
}

// staysWithOriginal reports whether a record is exempt from scattering. A tombstone acts only in its own partition.
// And the contract lets a copy in another partition stay dropped when the broker refuses its original.
func (s *stream) staysWithOriginal(seq, original int) bool {
	return s.shape(seq) == tombstone || s.reinserts(s.source(seq)) || s.shape(original) == oversized
}

// reshape returns seq's value. It leaves alone the id in the event, and the memory behind the event.
func (s *stream) reshape(event []byte, seq int) []byte {
	switch s.shape(seq) {
	case tombstone:
		return nil
	case noID:
		copy(event, `{"no"`)
	case oversized:
		return pad(event, newDice(s.spec.Seed, forPadding, s.source(seq)))
	case plain:
	}
	return event
}

// pad lengthens an event's last string, by six random bits a byte.
func pad(event []byte, d dice) []byte {
	const alphabet, closing = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/", `"}`
	padded := slices.Clone(event[:len(event)-len(closing)])
	for range OversizedBytes * 3 / 2 {
		padded = append(padded, alphabet[d.below(len(alphabet))])
	}
	return append(padded, closing...)
}
