package dedup

import (
	"encoding/json"
	"maps"
)

// Current reports whether the entries that a reader is at belong to a generation which is still held at the end of
// the journal. end has read the same journal, to its end.
func (r *JournalReader) Current(end *JournalReader) bool { return r.generation >= end.past.Oldest }

// Oldest numbers the first generation that is held.
func (r *JournalReader) Oldest() uint64 { return r.past.Oldest }

// ReadFresh is Read, but leaves out the entries that have outlasted their generations.
func (r *JournalReader) ReadFresh(entry []byte, visit func(e Event, tombstone bool)) error {
	if len(entry) > 0 && entry[0] == journalExpire {
		visit = nil
	}
	return r.Read(entry, visit)
}

// Strays passes visit the entries that have outlasted their generations, in order. They precede all others.
func (r *JournalReader) Strays(visit func(e Event, tombstone bool)) error {
	return eachEvent(r.past.Strays, func(e Event, tombstone bool) error {
		visit(e, tombstone)
		return nil
	})
}

// ForgottenTombstones returns, by partition, the offset of the last tombstone that has expired.
func (r *JournalReader) ForgottenTombstones() map[int32]int64 { return maps.Clone(r.past.Tombstones) }

// Forgetting returns the journal entry with which an empty store takes over what another has forgotten:
// kept events up to a time, and each partition's tombstones up to an offset.
func Forgetting(through int64, tombstones map[int32]int64) []byte {
	text, err := json.Marshal(past{Stamp: through, Tombstones: tombstones})
	if err != nil {
		panic(err) // numbers only
	}
	return append([]byte{journalExpire}, text...)
}

// RememberTombstone is [Store.Tombstone] for one that a [JournalReader] has passed on.
func (s *Store) RememberTombstone(tombstone Event) error {
	if err := tombstone.check(); err != nil {
		return err
	}
	if last, found := s.LastTombstone(tombstone.Origin.Partition); found && tombstone.Origin.Offset <= last {
		return nil
	}
	e := tombstone.entry()
	e.Tombstone = true
	s.keep(s.filterHash(&e), s.indexKey(&e), &e)
	return nil
}
