package dedup

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kdedup/kdedup/checkpoint"
	"github.com/kdedup/kdedup/dedup/internal/exact"
)

var (
	// ErrCorrupt reports damaged or missing files. Close the store, delete its directory and replay its journal.
	ErrCorrupt = checkpoint.ErrCorrupt
	// ErrOtherOptions reports a directory that was written with another Window or PerPartition.
	ErrOtherOptions = errors.New("the store was made with other options")
)

// Options says what a [Store] counts as a duplicate, and how it may use memory.
type Options struct {
	// Window is how close in time a kept event must be to make another a duplicate. It may be [Forever].
	Window time.Duration
	// PerPartition compares events within their partition only.
	PerPartition bool
	// Journal makes [Store.Prepare] return the ids that were kept.
	Journal bool
	// Buffer is how many of the newest ids are indexed in memory, at 16 bytes each, with 8 more for a cache of the
	// disk. The default is 250,000.
	Buffer int
	// Retime, if set, corrects the times that a journal holds from before the caller read them as it does now. It must
	// leave the caller's present times alone. [Open] refuses a checkpoint that has such times with [checkpoint.ErrOlder].
	Retime func(time int64) int64
}

// Store remembers kept events for a window. It is for one goroutine at a time; shard ids over several to use more.
// After an error from any method, only Close is of use.
type Store struct {
	options Options
	window  window
	keys    keys
	dir     *exact.Dir
	meta    []byte

	generations []*generation // oldest first; the last takes new ids, and there always is one
	strays      *generation   // those of past, or nil
	first       uint64        // the generation at which replay began
	past        past
	remembered  int64 // entries of generations that are gone

	committed point
	prepared  *prepared
	// For the next commit:
	missed    int64
	retracted retractions

	journal journal
	checks  Checks // since the last Prepare
	batch   batch
}

// point is a moment in the store's history. Generations before the one it names are whole.
type point struct {
	generation uint64
	mark       exact.Mark
	contents   contents
}

// prepared is what the next Commit makes permanent.
type prepared struct {
	point
	past past
}

// Open returns the store in dir as of its last checkpoint, or an empty one.
func Open(dir string, options Options) (*Store, error) {
	if options.Window < time.Millisecond {
		return nil, fmt.Errorf("window is %v, want at least 1ms, or Forever", options.Window)
	}
	if options.Buffer < 0 {
		return nil, fmt.Errorf("buffer is %d, want a number of ids, or 0 for the default", options.Buffer)
	}
	options.Buffer = cmp.Or(options.Buffer, 250_000)
	const cachePerID, largestCache = 8, 64 << 20
	files, err := exact.OpenDir(dir, min(options.Buffer, largestCache/cachePerID)*cachePerID)
	if err != nil {
		return nil, err
	}
	s := &Store{options: options, window: windowOf(options.Window), dir: files}
	if err := s.load(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.committed = s.now()
	return s, nil
}

// Close releases the store. Whatever came after the last checkpoint is gone.
func (s *Store) Close() error {
	for _, g := range s.generations {
		g.close(s.dir)
	}
	s.generations = nil
	return s.dir.Close()
}

func (s *Store) newest() *generation { return s.generations[len(s.generations)-1] }

func (s *Store) now() point {
	g := s.newest()
	p := point{generation: g.Number, mark: g.table.Mark(), contents: g.contents}
	p.contents.Tombstones = maps.Clone(p.contents.Tombstones)
	return p
}

// Commit makes permanent what the last [Store.Prepare] covered or, if there was none, everything so far.
// Only committed ids leave memory. They survive the process once a checkpoint has been saved.
func (s *Store) Commit() error {
	if s.prepared == nil {
		if _, err := s.Prepare(Clocks{}); err != nil {
			return err
		}
	}
	p := s.prepared
	s.prepared = nil
	return s.commit(p.point, p.past)
}

func (s *Store) commit(at point, past past) error {
	sameStrays := past.Oldest == s.past.Oldest && len(past.Strays) == len(s.past.Strays) // they change only as generations go
	s.committed, s.past = at, past
	if !sameStrays {
		if err := s.indexStrays(); err != nil {
			return err
		}
	}
	s.generations = slices.DeleteFunc(s.generations, func(g *generation) bool {
		if g.Number >= past.Oldest {
			return false
		}
		s.remembered += g.count()
		g.close(s.dir)
		return true
	})
	for _, g := range s.generations[:len(s.generations)-1] {
		if err := g.table.Seal(); err != nil {
			return err
		}
	}
	return s.newest().table.Commit(at.mark)
}

// Rollback undoes everything since the last commit, prepared or not.
// The filters keep the undone ids' bits, which costs an exact check and no more.
func (s *Store) Rollback() {
	if g := s.newest(); g.Number != s.committed.generation {
		g.close(s.dir)
		s.generations = s.generations[:len(s.generations)-1]
	}
	g := s.newest()
	g.table.Rollback(s.committed.mark)
	g.contents = s.committed.contents
	g.Tombstones = maps.Clone(g.Tombstones)
	s.prepared, s.journal, s.missed, s.retracted = nil, journal{}, 0, nil
}

// Stats describes what a [Store] holds.
type Stats struct {
	// Held counts the ids and tombstones that are remembered now.
	Held int64
	// Total counts those ever remembered, so that two replicas can tell how far apart they are.
	Total int64
	// Oldest and Newest number the generations that are held. Journal entries before Oldest began may be deleted.
	Oldest, Newest uint64
}

// Stats includes what is not committed yet.
func (s *Store) Stats() Stats {
	stats := Stats{Oldest: s.generations[0].Number, Newest: s.newest().Number}
	for _, g := range s.generations {
		stats.Held += g.count()
	}
	stats.Total = s.remembered + stats.Held
	if s.strays != nil {
		stats.Held += s.strays.count()
	}
	return stats
}
