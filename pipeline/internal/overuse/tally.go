// Package overuse finds ids that are no event's id, such as a constant that a faulty producer puts on every event.
// Such an id is dropped again and again, with payloads that keep differing. The package does no I/O.
//
// A lane's [Counter] reviews the verdicts of its store. The tallies that it keeps are logged with those verdicts.
package overuse

import (
	"cmp"
	"hash/crc32"
	"maps"
	"slices"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/varint"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Payloads gives the [Digest] of the value at an offset. Only drops need one, so it is not worked out beforehand.
type Payloads interface{ Digest(offset int64) uint16 }

// Digest stands for a value. Two payloads with one digest only make a count grow a little more slowly.
func Digest(value []byte) uint16 { return uint16(crc32.Checksum(value, castagnoli)) }

// Tally counts the drops of one id, in one lane, whose payloads have differed.
type Tally struct {
	ID    dedup.ID `json:"id"`
	Count int64    `json:"count"`
	// Time is that of the drop with which the count began. It goes on for a window from there.
	Time int64 `json:"time"`
	// First is the kept record that this drop was taken for a copy of.
	First dedup.Origin `json:"first"`
	// Recent holds the last different payloads, until the id is overused.
	Recent []uint16 `json:"recent,omitempty"`
	// Overused says that the id is no id any more. Since has, by source, the first record that was treated so.
	Overused bool            `json:"overused,omitempty"`
	Since    map[int32]int64 `json:"since,omitempty"`
}

// Frees reports whether a record was treated as having no id.
func (t *Tally) Frees(at dedup.Origin) bool {
	since, found := t.Since[at.Partition]
	return found && at.Offset >= since
}

func (t *Tally) clone() Tally {
	clone := *t
	clone.Recent, clone.Since = slices.Clone(t.Recent), maps.Clone(t.Since)
	return clone
}

// Append appends the tally, for [Parse]. One with no count says that the id's tally is gone.
func (t *Tally) Append(dst []byte) []byte {
	dst = varint.Append(varint.AppendBytes(dst, t.ID), t.Count)
	if t.Count == 0 {
		return dst
	}
	marked := int64(0)
	if t.Overused {
		marked = 1 + int64(len(t.Since))
	}
	dst = varint.Append(dst, t.Time, int64(t.First.Partition), t.First.Offset, int64(len(t.Recent)))
	for _, payload := range t.Recent {
		dst = varint.Append(dst, int64(payload))
	}
	dst = varint.Append(dst, marked)
	for _, source := range slices.Sorted(maps.Keys(t.Since)) {
		dst = varint.Append(dst, int64(source), t.Since[source])
	}
	return dst
}

// Parse reads any number of tallies. They share nothing with src.
func Parse(src []byte) (tallies []Tally, err error) {
	for r := (varint.Reader{Rest: src}); len(r.Rest) > 0; {
		t := readTally(&r)
		if r.Err != nil || len(t.ID) == 0 || t.Count < 0 {
			return nil, varint.ErrShort
		}
		tallies = append(tallies, t)
	}
	return tallies, nil
}

func readTally(r *varint.Reader) Tally {
	t := Tally{ID: slices.Clone(r.Bytes()), Count: r.Int()}
	if t.Count == 0 {
		return t
	}
	t.Time, t.First = r.Int(), dedup.Origin{Partition: int32(r.Int()), Offset: r.Int()}
	for range r.Count() {
		t.Recent = append(t.Recent, uint16(r.Int()))
	}
	marked := r.Int()
	t.Overused = marked > 0
	if marked > 1 {
		t.Since = map[int32]int64{}
	}
	for ; marked > 1 && r.Err == nil; marked-- {
		source := int32(r.Int())
		t.Since[source] = r.Int()
	}
	return t
}

// Gravest orders tallies: overused ids come first, and then the highest counts.
func Gravest(a, b Tally) int {
	switch {
	case a.Overused && !b.Overused:
		return -1
	case b.Overused && !a.Overused:
		return 1
	}
	return cmp.Or(cmp.Compare(b.Count, a.Count), slices.Compare(a.ID, b.ID))
}
