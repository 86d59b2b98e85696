package lane

import (
	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// Will names the incarnation whose ids a rebuild takes over. It is logged with the rebuild's deciding write, since an
// attempt that follows a killed one could no longer tell which of those ids are of delivered records.
type Will struct {
	Definition spec.Definition `json:"definition"`
	// Delivered has, by source, the offsets whose kept records have reached the output.
	Delivered map[int32]spec.Spans `json:"delivered"`
}

// Item is an id or a tombstone in a lane's log. Its ID is valid until the next record is read.
type Item struct {
	dedup.Event
	Tombstone bool
	// Rebuilt says that a rebuild has logged it, and so had found it delivered.
	Rebuilt bool
}

// Inventory reads what one incarnation of a lane holds, without building its store. Only the end of a log says what
// has expired or was retracted, so the log is read twice: by an inventory, and then by its [Inventory.Listing].
type Inventory struct {
	incarnation int64
	visit       func(e dedup.Event, tombstone bool)

	commits        assembler
	ledger         ledger
	ids            dedup.JournalReader
	begun, ended   bool
	firstHeld      uint64
	withTombstones map[int32]bool
}

// NewInventory returns one that has read nothing.
func NewInventory(incarnation int64) *Inventory {
	v := &Inventory{incarnation: incarnation, ledger: newLedger(), withTombstones: map[int32]bool{}}
	v.visit = func(e dedup.Event, tombstone bool) {
		if tombstone {
			v.withTombstones[e.Origin.Partition] = true
		}
	}
	return v
}

// Read takes the log's next record.
func (v *Inventory) Read(record Record) error {
	if v.ended {
		return nil
	}
	c, err := v.commits.read(record)
	if c == nil {
		return err
	}
	return v.ledger.apply(c, v)
}

// Begun reports whether the log has a snapshot of the incarnation.
func (v *Inventory) Begun() bool { return v.begun }

// Whole reports whether the log has every generation that has not expired.
func (v *Inventory) Whole() bool { return v.begun && v.firstHeld <= v.ids.Oldest() }

// Count is that of the ids and tombstones that are held, whether or not they count.
func (v *Inventory) Count() int64 { return v.ids.Holding().IDs }

// Forgotten is the time up to which kept events may be gone, or zero.
func (v *Inventory) Forgotten() int64 { return retime(v.ids.Holding().Forgotten) }

// ForgottenTombstones is [dedup.JournalReader.ForgottenTombstones].
func (v *Inventory) ForgottenTombstones() map[int32]int64 { return v.ids.ForgottenTombstones() }

// HasTombstones reports whether the lane knows of any in a source, held or forgotten.
func (v *Inventory) HasTombstones(source int32) bool {
	_, forgotten := v.ids.ForgottenTombstones()[source]
	held := v.withTombstones[source]
	err := v.ids.Strays(func(e dedup.Event, tombstone bool) { held = held || (tombstone && e.Origin.Partition == source) })
	return forgotten || held || err != nil
}

// Listing returns an inventory that is to read the same records again. It passes visit what is held at their end and
// not retracted, oldest first, and begins at once with the strays.
func (v *Inventory) Listing(visit func(Item)) (*Inventory, error) {
	again := NewInventory(v.incarnation)
	list := func(e dedup.Event, tombstone bool) {
		item := Item{Event: e, Tombstone: tombstone, Rebuilt: again.ledger.Rebuilding}
		item.Time = retime(e.Time)
		if tombstone || item.Rebuilt || !v.ids.Retracted(e.Origin) {
			visit(item)
		}
	}
	again.visit = func(e dedup.Event, tombstone bool) {
		if again.ids.Current(&v.ids) {
			list(e, tombstone)
		}
	}
	return again, v.ids.Strays(list)
}

// retime does as a lane's store does with the times of version 1.
func retime(time int64) int64 {
	if time <= 0 {
		return time
	}
	return decode.EventTime(time)
}

func (v *Inventory) founded() bool { return v.begun && !v.ended }

func (v *Inventory) accept(s *snapshot, _ int64) (bool, error) {
	if s.Definition.Incarnation != v.incarnation {
		v.ended = v.begun
		return false, nil
	}
	if !v.begun {
		v.begun, v.firstHeld = true, s.Generation
	}
	return true, nil
}

func (v *Inventory) journal(entry []byte) error { return v.ids.ReadFresh(entry, v.visit) }
