package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/kdedup/kdedup/integration/internal/statedir"
)

// The types of file in a state directory.
const (
	checkpointFile, filterFile = ".kdedup-checkpoint", ".kdedup-filter"
	idsFile, runFile           = ".kdedup-ids", ".kdedup-run"
)

// awaitCheckpoint waits until the member saves a checkpoint, and so runs a lane and has files that it depends on.
func (m *member) awaitCheckpoint() { m.awaitFile(checkpointFile) }

// awaitFile waits until the member writes a file of a type.
func (m *member) awaitFile(extension string) {
	since := time.Now()
	m.r.until(m.name+" to write a *"+extension, func() bool {
		return slices.ContainsFunc(m.files(extension), func(path string) bool {
			info, err := os.Stat(path)
			return err == nil && info.ModTime().After(since)
		})
	})
}

func (m *member) files(extensions ...string) (paths []string) {
	for _, file := range statedir.Files(m.r, m.stateDir) {
		if slices.Contains(extensions, filepath.Ext(file.Path)) {
			paths = append(paths, file.Path)
		}
	}
	return paths
}

func (m *member) damage(damage statedir.Damage, paths []string) {
	for _, path := range paths {
		if err := damage(path); !errors.Is(err, fs.ErrNotExist) { // a running member deletes files
			m.r.check(err)
		}
	}
}

// flips says, by path, how much of a file has been damaged. Flipping a bit twice would mend it.
type flips map[string]int

// everyPage flips a bit in each 512 bytes, in place, so that whichever page is read next is damaged.
func (done flips) everyPage(path string) error {
	const pageSize, within = 512, 20
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	content, err := os.ReadFile(path)
	for ; err == nil && done[path]+within < len(content); done[path] += pageSize {
		at := done[path] + within
		_, err = file.WriteAt([]byte{content[at] ^ 0x10}, int64(at))
	}
	return errors.Join(err, file.Close())
}
