package dedup

import (
	"encoding/json"
	"errors"
	"fmt"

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
	// Expire is nil unless old generations are forgotten.
	Expire []byte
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
	usual   int // how long an entry is likely to get, going by the one before
}

func (j *journal) take() (entries [][]byte) {
	if entries, j.entries = j.entries, nil; len(entries) > 0 {
		j.usual = len(entries[0])
	}
	return entries
}

func (j *journal) add(e *exact.Entry) {
	const longestEntry = 64 + MaxIDLen
	last := len(j.entries) - 1
	if last < 0 || len(j.entries[last]) > MaxJournalEntry-longestEntry {
		entry := append(make([]byte, 0, min(j.usual+j.usual/2+longestEntry, MaxJournalEntry)), journalIDs)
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
	change.IDs = s.journal.take()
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
	s.prepared = &prepared{point: s.now(), past: s.expired(clocks.Lowest)}
	if s.prepared.past.Oldest != s.past.Oldest {
		change.Expire, err = journalEntry(journalExpire, s.prepared.past)
	}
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

// Replay applies and commits one journal entry. The store must have no uncommitted work.
// An empty store may start at any [Change.Begin]; [Store.Whole] then tells whether that was early enough.
func (s *Store) Replay(entry []byte) (err error) {
	next := s.past
	switch {
	case len(entry) == 0:
		err = errors.New("it is empty")
	case entry[0] == journalIDs:
		err = s.replayIDs(entry[1:])
	case entry[0] == journalBegin:
		err = s.replayBegin(entry[1:])
	case entry[0] == journalExpire:
		next = past{}
		if err = json.Unmarshal(entry[1:], &next); err == nil && next.Oldest > s.newest().Number {
			err = fmt.Errorf("it expires generation %d, which is not sealed", next.Oldest-1)
		}
	default:
		err = fmt.Errorf("its kind %#x is unknown", entry[0])
	}
	if err != nil {
		return fmt.Errorf("bad journal entry: %w", err)
	}
	return s.commit(s.now(), next)
}

func (s *Store) replayIDs(src []byte) error {
	var coder exact.Coder
	var entries [batchSize]exact.Entry
	g := s.newest()
	for len(src) > 0 {
		count := 0
		for ; count < batchSize && len(src) > 0; count++ {
			var err error
			if src, err = coder.Next(src, &entries[count]); err != nil {
				return err
			}
			s.batch.hashes[count] = s.filterHash(&entries[count])
		}
		var present [batchSize]bool
		g.filter.TestHashes(s.batch.hashes[:count], present[:count]) // only to bring the words into the cache together
		for i := range count {
			g.add(s.batch.hashes[i], s.indexKey(&entries[i]), &entries[i])
		}
	}
	return nil
}

func (s *Store) replayBegin(text []byte) error {
	var b beginning
	if err := json.Unmarshal(text, &b); err != nil {
		return err
	}
	previous := s.newest()
	wasEmpty := previous.Number == 0 && previous.count() == 0
	if b.Capacity < 1 || b.Capacity > maxCapacity || b.Number == 0 || (!wasEmpty && b.Number != previous.Number+1) {
		return fmt.Errorf("generation %d of size %d cannot follow generation %d", b.Number, b.Capacity, previous.Number)
	}
	if err := s.begin(b); err != nil {
		return err
	}
	if wasEmpty {
		previous.close(s.dir)
		s.generations, s.first, s.remembered = s.generations[1:], b.Number, b.Total
	}
	return nil
}

// Whole reports whether the store holds every generation that has not expired.
// It is false when a replay has begun too late in the journal, or has not yet reached the entry that says otherwise.
func (s *Store) Whole() bool { return s.first <= s.past.Oldest }
