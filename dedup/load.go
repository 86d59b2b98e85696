package dedup

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"

	"github.com/kdedup/kdedup/bloom"
	"github.com/kdedup/kdedup/checkpoint"
	"github.com/kdedup/kdedup/dedup/internal/exact"
)

func (s *Store) load() error {
	m, err := readManifest(s.dir.Path(manifestName))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return s.create()
	case err != nil:
		return err
	case m.Window != s.options.Window || m.PerPartition != s.options.PerPartition:
		return fmt.Errorf("%w: window %s, per partition %t", ErrOtherOptions, FormatWindow(m.Window), m.PerPartition)
	}
	s.keys, s.first, s.past, s.remembered, s.meta = m.Keys, m.First, m.Past, m.Remembered, m.Meta
	if err := s.dir.Sweep(m.files()); err != nil {
		return err
	}
	for _, saved := range m.Generations {
		g, err := s.loadGeneration(saved)
		if err != nil {
			return err
		}
		s.generations = append(s.generations, g)
	}
	if err := s.checkTimes(&m); err != nil {
		return err
	}
	if err := s.indexStrays(); err != nil {
		return fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	return nil
}

func (s *Store) create() error {
	// The top-level generator is ChaCha8, seeded by the system, so the keys cannot be guessed.
	s.keys = keys{Filter: rand.Uint64(), Index: [2]uint64{rand.Uint64(), rand.Uint64()}}
	g, err := s.newGeneration(heading{Capacity: s.minCapacity()})
	if err != nil {
		return err
	}
	s.generations = []*generation{g}
	return s.dir.Sweep(nil)
}

func (s *Store) loadGeneration(saved savedGeneration) (*generation, error) {
	g := &generation{
		heading: saved.heading, contents: saved.contents, stamp: saved.Stamp,
		savedFilter: &savedFilter{name: saved.Filter, count: saved.Table.Count},
	}
	g.savedFilter.written.Store(true)
	err := checkpoint.Read(s.dir.Path(saved.Filter), filterFormat, func(r io.Reader) (err error) {
		if g.filter, err = bloom.Read(r); errors.Is(err, bloom.ErrCorrupt) {
			return fmt.Errorf("%w: %w", ErrCorrupt, err)
		}
		return err
	})
	if err != nil {
		return nil, exact.MissingIsCorrupt(err)
	}
	g.table, err = exact.Open(s.dir, s.options.Buffer, saved.Table, func(e exact.Entry) uint64 { return s.indexKey(&e) })
	return g, err
}
