// Package checkpoint writes versioned, checksummed files that are old or new after a crash, never
// half. Bodies stream in both directions, so a file may be larger than memory. The price is two
// fsyncs for each write, and room for the old and the new file at once.
//
// Any number of goroutines may read a path while one writes it. If two write it at once, one may
// fail, and the file is still whole.
package checkpoint

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

var (
	// ErrCorrupt reports a file that is damaged, cut short, or of another kind.
	ErrCorrupt = errors.New("file is damaged")
	// ErrNewer reports a file whose version is above the reader's.
	ErrNewer = errors.New("file has a newer format")
	// ErrOlder reports a file whose version is below the reader's. To migrate, read it again
	// with the older [Format].
	ErrOlder = errors.New("file has an older format")
)

// Format names what a file's body holds.
type Format struct {
	Magic   string // exactly 4 bytes
	Version uint16
}

// Write replaces the file at path, mode 0600, with what body writes. When it returns nil the new
// file survives a crash; otherwise the file is whole, and either old or new.
//
// The bytes go first to a file named path + ".tmp-" + digits. A failed Write removes it, and one
// left by a crash is removed by the next Write to the same path.
func Write(path string, f Format, body func(io.Writer) error) error {
	if err := write(osDisk{}, path, f, body); err != nil {
		return fmt.Errorf("write checkpoint %s: %w", path, err)
	}
	return nil
}

func write(d disk, path string, f Format, body func(io.Writer) error) error {
	if err := f.validate(); err != nil {
		return err
	}
	dir, tempPrefix := filepath.Dir(path), filepath.Base(path)+".tmp-"
	if err := removeLeftovers(d, dir, tempPrefix); err != nil {
		return err
	}
	temp, err := d.CreateTemp(dir, tempPrefix)
	if err != nil {
		return err
	}
	// The order matters: a rename can reach the disk before bytes that were not synced.
	err = encode(temp, f, body)
	if err == nil {
		err = temp.Sync()
	}
	if err = errors.Join(err, temp.Close()); err == nil {
		err = d.Rename(temp.Name(), path)
	}
	if err != nil {
		return errors.Join(err, removeIfThere(d, temp.Name()))
	}
	return d.SyncDir(dir)
}

func removeLeftovers(d disk, dir, tempPrefix string) error {
	names, err := d.List(dir)
	for _, name := range names {
		if digits, ok := strings.CutPrefix(name, tempPrefix); ok && strings.Trim(digits, "0123456789") == "" {
			err = errors.Join(err, removeIfThere(d, filepath.Join(dir, name)))
		}
	}
	return err
}

func removeIfThere(d disk, path string) error {
	if err := d.Remove(path); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

// Read hands the file's body to body, which only ever sees bytes that passed their checksum.
// Damage further on may still be found afterwards, so use what body built only if Read returns nil.
// Whatever body leaves unread is checked too.
//
// The error matches [io/fs.ErrNotExist], [ErrCorrupt], [ErrNewer] or [ErrOlder] where one applies,
// whatever body made of it.
func Read(path string, f Format, body func(io.Reader) error) error {
	if err := read(path, f, body); err != nil {
		return fmt.Errorf("read checkpoint %s: %w", path, err)
	}
	return nil
}

func read(path string, f Format, body func(io.Reader) error) error {
	if err := f.validate(); err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(decode(file, f, body), file.Close())
}

func (f Format) validate() error {
	if len(f.Magic) != magicSize {
		return fmt.Errorf("magic is %q, want %d bytes", f.Magic, magicSize)
	}
	return nil
}
