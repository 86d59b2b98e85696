package dedup

import (
	"fmt"
	"slices"

	"github.com/kdedup/kdedup/bloom"
	"github.com/kdedup/kdedup/dedup/internal/exact"
)

// batchSize is enough events to overlap the filters' cache misses, and few enough that the words stay in cache.
const batchSize = 256

// batch is scratch space for a slice of events.
type batch struct {
	hashes      [batchSize]bloom.Hash
	searched    []*generation
	present     [][batchSize]bool // per generation that is searched
	indexHashes [batchSize]uint64
	// withdrawn lists the withdrawals that one event's look-up has met. Each is newer than the entry that it cancels.
	withdrawn []Origin
	// later lists the entries that [Store.Reconsider] has passed over, newest first.
	later         []exact.Entry
	reconsidering bool
}

// Checks counts how the filters have answered.
type Checks struct {
	// Misses were surely new. Hits and FalsePositives took an exact check, which found a duplicate or did not.
	Misses, Hits, FalsePositives int64
}

func (c *Checks) count(checked, duplicate bool) {
	switch {
	case duplicate:
		c.Hits++
	case checked:
		c.FalsePositives++
	default:
		c.Misses++
	}
}

// Decide fills in a verdict for each event, in order, and remembers those that it keeps.
// An event is a duplicate if a kept one, in this call or an earlier one, has its id and is less than a window away.
func (s *Store) Decide(events []Event, verdicts []Verdict) error {
	if len(verdicts) < len(events) {
		return fmt.Errorf("%d events, but room for %d verdicts", len(events), len(verdicts))
	}
	searched := s.searched()
	s.batch.present = slices.Grow(s.batch.present[:0], len(searched))[:len(searched)]
	return s.inBatches(events, func(some []Event) error {
		own := verdicts[:len(some)]
		verdicts = verdicts[len(some):]
		return s.decideBatch(searched, some, own)
	})
}

// Remember counts events as kept without deciding anything: they were delivered, duplicates or not.
func (s *Store) Remember(events []Event) error {
	return s.inBatches(events, func(some []Event) error {
		s.warm(len(some))
		for i := range some {
			entry := some[i].entry()
			s.keep(s.batch.hashes[i], s.indexKey(&entry), &entry)
		}
		return nil
	})
}

// inBatches checks the events, and passes them on a batch at a time, with their hashes in the scratch space.
func (s *Store) inBatches(events []Event, handle func([]Event) error) error {
	for i := range events {
		if err := events[i].check(); err != nil {
			return err
		}
	}
	for some := range slices.Chunk(events, batchSize) {
		for i := range some {
			entry := some[i].entry()
			s.batch.hashes[i] = s.filterHash(&entry)
		}
		if err := handle(some); err != nil {
			return err
		}
	}
	return nil
}

// warm brings into the cache, together, the filter words that the batch's first hashes are about to set.
func (s *Store) warm(count int) {
	var present [batchSize]bool
	s.newest().filter.TestHashes(s.batch.hashes[:count], present[:count])
}

func (s *Store) decideBatch(searched []*generation, events []Event, verdicts []Verdict) error {
	hashes, present := s.batch.hashes[:len(events)], s.batch.present
	for n, g := range searched {
		if err := g.review(len(events)); err != nil {
			return err
		}
		g.filter.TestHashes(hashes, present[n][:len(events)])
	}
	newest := len(searched) - 1
	s.hashForIndex(events, &present[newest])
	for i := range events {
		entry := events[i].entry()
		indexHash, bucket := s.batch.indexHashes[i], s.window.bucket(entry.Time)
		// Asked again, since an earlier event of this batch may have had the same id.
		present[newest][i] = searched[newest].filter.TestHash(hashes[i])
		var verdict Verdict
		checked := false
		s.batch.withdrawn = s.batch.withdrawn[:0]
		for n := newest; n >= 0 && !verdict.Duplicate; n-- {
			if present[n][i] {
				var err error
				checked = true
				if verdict, err = s.check(searched[n], &events[i], indexHash, bucket); err != nil {
					return err
				}
			}
		}
		s.checks.count(checked, verdict.Duplicate)
		// A withdrawal is remembered only if it has found its own earlier entry.
		if verdict.Duplicate == entry.Withdrawn {
			s.keep(hashes[i], inBucket(indexHash, bucket), &entry)
		}
		if verdicts[i] = verdict; entry.Withdrawn {
			verdicts[i] = Verdict{}
		}
	}
	return nil
}

// hashForIndex fills in the batch's index hashes, and readies the newest table for the events that it will be asked about.
func (s *Store) hashForIndex(events []Event, present *[batchSize]bool) {
	wanted := make([]uint64, 0, batchSize)
	for i := range events {
		entry := events[i].entry()
		if s.batch.indexHashes[i] = s.indexHash(&entry); present[i] {
			wanted = append(wanted, inBucket(s.batch.indexHashes[i], s.window.bucket(entry.Time)))
		}
	}
	s.newest().table.Warm(wanted)
}

// Repeats reports whether a kept event with the same id makes event a duplicate.
func (o Options) Repeats(event, kept Event) bool {
	if kept.Origin.Partition != event.Origin.Partition {
		return !o.PerPartition && windowOf(o.Window).joins(kept.Time, event.Time)
	}
	return kept.Origin.Offset < event.Origin.Offset && !event.disregards(kept.Origin.Offset) && windowOf(o.Window).joins(kept.Time, event.Time)
}

// disregards reports whether a tombstone lies between the event and an offset of its partition.
func (e *Event) disregards(offset int64) bool { return e.Since != 0 && offset < e.Since }

// check is the exact check: it looks in g for a kept event that makes event a duplicate or, for a withdrawal, is that event.
func (s *Store) check(g *generation, event *Event, indexHash uint64, home int64) (verdict Verdict, err error) {
	lowest, highest := s.window.bucket(g.Earliest), s.window.bucket(g.Latest)
	for _, bucket := range [...]int64{home, home - 1, home + 1} {
		if bucket < lowest || bucket > highest {
			continue
		}
		err = g.table.Find(inBucket(indexHash, bucket), event.ID, func(kept exact.Entry) bool {
			samePartition, origin := kept.Partition == event.Origin.Partition, Origin{kept.Partition, kept.Offset}
			switch {
			case kept.Tombstone, s.options.PerPartition && !samePartition, s.window.bucket(kept.Time) != bucket:
				return true
			case kept.Withdrawn:
				s.batch.withdrawn = append(s.batch.withdrawn, origin)
			case slices.Contains(s.batch.withdrawn, origin), event.Withdrawn && origin != event.Origin:
			case s.batch.reconsidering && samePartition && kept.Offset > event.Origin.Offset:
				s.passLater(g, kept, bucket == home)
			case samePartition && event.disregards(kept.Offset):
				// Older copies in this bucket are of this partition too, or kept would have been their duplicate.
				// Stopping here keeps a key that is deleted and set again and again from costing quadratic time.
				return false
			case s.window.joins(kept.Time, event.Time) && !s.Retracted(origin):
				verdict = Verdict{Duplicate: true, Original: origin}
				return false
			}
			return true
		})
		if err != nil || verdict.Duplicate {
			return verdict, err
		}
	}
	g.misled++
	return Verdict{}, nil
}

func (s *Store) keep(hash bloom.Hash, key uint64, e *exact.Entry) {
	s.newest().add(hash, key, e)
	if s.options.Journal {
		s.journal.add(e)
	}
}
