// Package statedir measures and damages a state directory without knowing its layout.
package statedir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/kdedup/kdedup/integration/internal/await"
)

// File is a file with something in it.
type File struct {
	Path string
	Size int64
}

// Files lists the non-empty files below dir, by path. A member may be changing them meanwhile.
func Files(t await.T, dir string) []File {
	t.Helper()
	var files []File
	err := filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			files = append(files, File{path, info.Size()})
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// Size is the number of bytes in the files below dir.
func Size(t await.T, dir string) int64 {
	t.Helper()
	var size int64
	for _, file := range Files(t, dir) {
		size += file.Size
	}
	return size
}

// Damage spoils the file at a path.
type Damage func(path string) error

// Apply spoils every file below dir. There must be some, or the fault would be no fault.
func (d Damage) Apply(t await.T, dir string) {
	t.Helper()
	files := Files(t, dir)
	if len(files) == 0 {
		t.Fatalf("%s holds no state to damage", dir)
	}
	for _, file := range files {
		if err := d(file.Path); err != nil {
			t.Fatal(err)
		}
	}
}

// The kinds of damage.
var (
	Delete Damage = os.Remove
	// Truncate keeps the first half.
	Truncate = rewrite(func(b []byte) []byte { return b[:len(b)/2] })
	// Zero clears the second half, which in a Bloom filter would make known ids look new.
	Zero = rewrite(func(b []byte) []byte { clear(b[len(b)/2:]); return b })
	// FlipBit changes one bit in the middle, where only a checksum notices.
	FlipBit = rewrite(func(b []byte) []byte { b[len(b)/2] ^= 0x10; return b })
)

func rewrite(change func([]byte) []byte) Damage {
	return func(path string) error {
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(path, change(content), 0o600)
	}
}

// Lose removes the directory, which must hold some state.
func Lose(t testing.TB, dir string) {
	t.Helper()
	if len(Files(t, dir)) == 0 {
		t.Fatalf("%s holds no state to lose", dir)
	}
	// A rename takes it all at once, even from a member that is writing to it.
	if err := os.Rename(dir, filepath.Join(t.TempDir(), "lost")); err != nil {
		t.Fatal(err)
	}
}
