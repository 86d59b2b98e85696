package dedup

import (
	"encoding/json"
	"errors"

	"github.com/kdedup/kdedup/dedup/internal/exact"
)

// The first byte of a journal entry.
const (
	journalIDs    = 'i'
	journalBegin  = 'b'
	journalExpire = 'x'
)

// MaxJournalEntry bounds the length of an entry of [Change.IDs].
const MaxJournalEntry = 64 << 10

// Change is what happened in a store between two calls of [Store.Prepare], as journal entries.
// [Store.Replay] takes them in the order of the fields.
type Change struct {
	// IDs holds the kept ids and the tombstones, if [Options.Journal] is set.
	IDs [][]byte
	// Begin is nil unless a new generation begins here. A journal may be cut only in front of such an entry.
	Begin []byte
	// Expire is nil unless something is forgotten.
	Expire []byte
	// Holding is what the store holds once the change is committed.
	Holding Holding
	Checks  Checks
}

type beginning struct {
	heading
	PreviousStamp int64 `json:"previous_stamp"`
	Total         int64 `json:"total"` // entries of all earlier generations
}

// journal gathers the entries of the next Change.
type journal struct {
	entries [][]byte
	coder   exact.Coder
	usual   int // how long an entry is likely to get, going by those before
}

func (j *journal) take() (entries [][]byte) {
	if entries, j.entries = j.entries, nil; len(entries) > 0 {
		j.usual = max(len(entries[0]), j.usual-j.usual/8)
	}
	return entries
}

func (j *journal) add(e *exact.Entry) {
	const longestEntry = 64 + MaxIDLen
	last := len(j.entries) - 1
	if last < 0 || len(j.entries[last]) > MaxJournalEntry-longestEntry {
		entry := append(make([]byte, 0, min(j.usual+j.usual/8+longestEntry, MaxJournalEntry)), journalIDs)
		j.entries, j.coder = append(j.entries, entry), exact.Coder{}
		last++
	}
	j.entries[last] = j.coder.Append(j.entries[last], e)
}

// Prepare closes a transaction: it seals and expires generations as the clocks allow, and returns all that has
// changed. Later decisions belong to the next one. It must be followed by Commit or Rollback before it is called again.
func (s *Store) Prepare(clocks Clocks) (change Change, err error) {
	if s.prepared != nil {
		return Change{}, errors.New("a prepared change is waiting for Commit or Rollback")
	}
	change.IDs, change.Checks, s.checks = s.journal.take(), s.checks, Checks{}
	if capacity := s.nextCapacity(clocks); capacity > 0 {
		b := beginning{
			heading:       heading{Number: s.newest().Number + 1, Capacity: capacity, Opened: max(clocks.Highest, 0)},
			PreviousStamp: stampOf(s.newest(), clocks), Total: s.Stats().Total,
		}
		if err := s.begin(b); err != nil {
			return Change{}, err
		}
		if change.Begin, err = journalEntry(journalBegin, b); err != nil {
			return Change{}, err
		}
	}
	next, err := s.expired(clocks)
	if err != nil {
		return Change{}, err
	}
	s.prepared = &prepared{point: s.now(), past: next}
	change.Holding = s.holding(next)
	if next.Oldest != s.past.Oldest || next.Stamp != s.past.Stamp || len(s.retracted) > 0 {
		change.Expire, err = journalEntry(journalExpire, next)
	}
	s.retracted = nil
	return change, err
}

func journalEntry[T beginning | past](kind byte, body T) ([]byte, error) {
	text, err := json.Marshal(body)
	return append([]byte{kind}, text...), err
}

func (s *Store) begin(b beginning) error {
	g, err := s.newGeneration(b.heading)
	if err != nil {
		return err
	}
	s.newest().stamp = b.PreviousStamp
	s.generations = append(s.generations, g)
	return nil
}
