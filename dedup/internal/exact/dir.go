package exact

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"github.com/kdedup/kdedup/checkpoint"
)

// Tag is part of the name of every file that a Dir may delete.
const Tag = ".kdedup-"

// Dir is a store's directory. It deletes a retired file once no checkpoint lists it.
type Dir struct {
	path  string
	lock  *flock.Flock
	cache pageCache // for the goroutine that looks ids up

	mu      sync.Mutex
	pinned  []string // listed by the saved checkpoint, or by one that is being saved
	retired []string
}

// OpenDir creates the directory if need be, and locks it. Its tables share cacheBytes for the pages that they look at.
func OpenDir(path string, cacheBytes int) (*Dir, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(path, "lock"))
	if locked, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("%s is in use: give each store a directory of its own", path)
	}
	return &Dir{path: path, lock: lock, cache: pageCache{capacity: uint32(1 + cacheBytes/pageSize)}}, nil
}

// Close releases the lock.
func (d *Dir) Close() error { return d.lock.Close() }

// Path returns where the named file lies.
func (d *Dir) Path(name string) string { return filepath.Join(d.path, filepath.Base(name)) }

// NewName returns a name that no file has had, so that a stale file can never pass for a current one.
func NewName(kind string) string { return fmt.Sprintf("%016x%s%s", rand.Uint64(), Tag, kind) }

// IsName reports whether NewName could have returned name.
func IsName(name string) bool { return namePattern.MatchString(name) }

var namePattern = regexp.MustCompile(`^[0-9a-f]{16}` + regexp.QuoteMeta(Tag) + `[a-z]{1,16}$`)

// Sweep deletes what a crash left behind: every tagged file but the named ones, which it pins.
func (d *Dir) Sweep(keep []string) error {
	files, err := os.ReadDir(d.path)
	for _, file := range files {
		if strings.Contains(file.Name(), Tag) && !slices.Contains(keep, file.Name()) {
			err = errors.Join(err, os.Remove(d.Path(file.Name())))
		}
	}
	d.Pin(keep)
	return err
}

// Pin protects the files of a checkpoint that is about to be saved.
func (d *Dir) Pin(names []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.pinned = append(d.pinned, names...)
}

// PinOnly says that the checkpoint with these files has replaced all earlier ones.
func (d *Dir) PinOnly(names []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.pinned = slices.Clone(names)
	d.deleteRetired()
}

// Retire says that the open store no longer needs a file.
func (d *Dir) Retire(name string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.retired = append(d.retired, name)
	d.deleteRetired()
}

func (d *Dir) deleteRetired() {
	d.retired = slices.DeleteFunc(d.retired, func(name string) bool {
		if slices.Contains(d.pinned, name) {
			return false
		}
		_ = os.Remove(d.Path(name)) // a leftover only takes space, until the next Sweep
		return true
	})
}

// Sync flushes a pinned file to the disk.
func (d *Dir) Sync(name string) error {
	file, err := os.OpenFile(d.Path(name), os.O_RDWR, 0)
	if err != nil {
		return MissingIsCorrupt(err)
	}
	return errors.Join(file.Sync(), file.Close())
}

// MissingIsCorrupt classes a file or directory that has vanished as damage to the store.
func MissingIsCorrupt(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: %w", checkpoint.ErrCorrupt, err)
	}
	return err
}
