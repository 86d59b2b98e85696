package dedup

import (
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/kdedup/kdedup/bloom"
	"github.com/kdedup/kdedup/checkpoint"
	"github.com/kdedup/kdedup/dedup/internal/exact"
)

const manifestName = "store" + exact.Tag + "checkpoint"

var (
	manifestFormat = checkpoint.Format{Magic: "KDST", Version: 1}
	filterFormat   = checkpoint.Format{Magic: "KDFI", Version: 1}
)

// manifest is the root of a checkpoint. It is written last, so every file that it names is whole.
type manifest struct {
	Window       time.Duration     `json:"window"`
	PerPartition bool              `json:"per_partition"`
	Keys         keys              `json:"keys"`
	First        uint64            `json:"first"`
	Past         past              `json:"past"`
	Remembered   int64             `json:"remembered"`
	Generations  []savedGeneration `json:"generations"`
	Meta         []byte            `json:"meta,omitempty"`
	// Retimed says that [Options.Retime] would change nothing.
	Retimed bool `json:"retimed,omitempty"`
}

type savedGeneration struct {
	heading
	contents
	Stamp  int64       `json:"stamp"`
	Filter string      `json:"filter"`
	Table  exact.Saved `json:"table"`
}

// savedFilter is a file with the bits of at least a generation's first count entries.
type savedFilter struct {
	name    string
	count   int64
	written atomic.Bool
}

func (m *manifest) files() []string {
	names := []string{manifestName}
	for _, g := range m.Generations {
		names = append(append(names, g.Filter), g.Table.Files()...)
	}
	return names
}

// check refuses what no store would have saved. A checksum only shows that the bytes are as they were written.
func (m *manifest) check() error {
	if len(m.Generations) == 0 || m.Generations[0].Number < m.Past.Oldest {
		return fmt.Errorf("%w: it lists no generation, or one that has expired", ErrCorrupt)
	}
	for i, g := range m.Generations[1:] {
		if g.Number <= m.Generations[i].Number {
			return fmt.Errorf("%w: its generations are out of order", ErrCorrupt)
		}
	}
	for _, name := range m.files() {
		if name != manifestName && !exact.IsName(name) {
			return fmt.Errorf("%w: it lists the file %q", ErrCorrupt, name)
		}
	}
	return nil
}

// Meta returns what the caller passed to the [Store.Checkpoint] that the store was opened from, or nil.
func (s *Store) Meta() []byte { return s.meta }

// Checkpoint captures the store as of its last commit, with meta, and returns the function that saves it.
// Capturing is quick. Saving may run in another goroutine while the store is in use, since a filter's bits only
// turn on; it must end before the next Checkpoint and before Close.
func (s *Store) Checkpoint(meta []byte) (save func() error) {
	m := manifest{
		Window: s.options.Window, PerPartition: s.options.PerPartition, Keys: s.keys,
		First: s.first, Past: s.past, Remembered: s.remembered, Meta: meta, Retimed: s.options.Retime != nil,
	}
	unsaved := map[*savedFilter]*bloom.Filter{}
	for _, g := range s.generations {
		if g.Number > s.committed.generation {
			break
		}
		at := point{mark: g.table.Mark(), contents: g.contents}
		if g.Number == s.committed.generation {
			at = s.committed
		}
		if old := g.savedFilter; old == nil || old.count != at.mark.Count || !old.written.Load() {
			if old != nil {
				s.dir.Retire(old.name)
			}
			g.savedFilter = &savedFilter{name: exact.NewName("filter"), count: at.mark.Count}
			unsaved[g.savedFilter] = g.filter
		}
		m.Generations = append(m.Generations, savedGeneration{
			heading: g.heading, contents: at.contents, Stamp: g.stamp, Filter: g.savedFilter.name, Table: g.table.Save(at.mark),
		})
	}
	s.dir.Pin(m.files())
	return func() error { return exact.MissingIsCorrupt(m.save(s.dir, unsaved)) }
}

func (m *manifest) save(dir *exact.Dir, filters map[*savedFilter]*bloom.Filter) error {
	for file, filter := range filters {
		err := checkpoint.Write(dir.Path(file.name), filterFormat, func(w io.Writer) error {
			_, err := filter.WriteTo(w)
			return err
		})
		if err != nil {
			return err
		}
		file.written.Store(true)
	}
	for _, g := range m.Generations {
		for _, name := range append(g.Table.Files(), g.Filter) {
			if err := dir.Sync(name); err != nil {
				return err
			}
		}
	}
	err := checkpoint.Write(dir.Path(manifestName), manifestFormat, func(w io.Writer) error { return json.NewEncoder(w).Encode(m) })
	if err == nil {
		dir.PinOnly(m.files())
	}
	return err
}

func readManifest(path string) (m manifest, err error) {
	err = checkpoint.Read(path, manifestFormat, func(r io.Reader) error {
		text, err := io.ReadAll(r)
		if err != nil {
			return err
		}
		if err := json.Unmarshal(text, &m); err != nil {
			return fmt.Errorf("%w: %w", ErrCorrupt, err)
		}
		return m.check()
	})
	return m, err
}

// ReadMeta returns what [Store.Meta] would, without opening the store in dir.
func ReadMeta(dir string) ([]byte, error) {
	m, err := readManifest(filepath.Join(dir, manifestName))
	return m.Meta, err
}
