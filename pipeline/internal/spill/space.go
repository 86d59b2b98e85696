// Package spill holds sequences of byte strings, called tuples, in temporary files, and sorts them in bounded memory.
//
// Failures are sticky: after one, or once the context ends, writes are dropped and reads end early.
// So nothing that was read may be trusted until [Space.Err] has been asked.
package spill

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"sync"
)

// Limits bound the memory of a [Space]'s users.
type Limits struct {
	// Block is what a tape holds before it writes, and what a cursor reads at once.
	Block int
	// Sort is the bytes of tuples that a sorter holds.
	Sort int
	// FanIn is how many runs are merged at once, 2 or more.
	FanIn int
}

// Usual limits give a sorter about 24 MiB and a merge up to 32 MiB.
var Usual = Limits{Block: 32 << 10, Sort: 16 << 20, FanIn: 1024}

// Space is a directory to spill into. It is safe for concurrent use.
type Space struct {
	dir    string
	limits Limits
	ctx    context.Context
	fail   context.CancelCauseFunc
}

// Open checks that files can be made in dir, which defaults to the system's directory for them.
// Close the space to remove any that are left.
func Open(ctx context.Context, dir string, limits Limits) (*Space, error) {
	s := &Space{dir: dir, limits: limits}
	s.ctx, s.fail = context.WithCancelCause(ctx)
	probe := s.NewFile()
	defer probe.Close()
	probe.write(nil)
	return s, s.Err()
}

// Err returns the first failure.
func (s *Space) Err() error { return context.Cause(s.ctx) }

// Close releases the files that are still open.
func (s *Space) Close() { s.fail(os.ErrClosed) }

func (s *Space) report(err error) {
	s.fail(fmt.Errorf("cannot use a temporary file: %w\nname a directory with enough room in --temp-dir", err))
}

// File is one temporary file that tapes share. It is made on the first write, and is safe for concurrent use.
type File struct {
	space *Space

	mu     sync.Mutex
	file   *os.File
	named  bool
	size   int64
	detach func() bool
}

// NewFile returns an empty file.
func (s *Space) NewFile() *File { return &File{space: s} }

// block is a stretch of a file that holds whole tuples.
type block struct {
	at       int64
	size     uint32
	checksum uint32
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (f *File) reserve(size int) (file *os.File, at int64, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.file == nil {
		if f.file, err = os.CreateTemp(f.space.dir, "kdedup-*"); err != nil {
			return nil, 0, err
		}
		// Without a name it is gone however the process ends. Windows refuses, and there Close removes it.
		f.named = os.Remove(f.file.Name()) != nil
		f.detach = context.AfterFunc(f.space.ctx, f.Close)
	}
	at, f.size = f.size, f.size+int64(size)
	return f.file, at, nil
}

func (f *File) write(data []byte) block {
	if f.space.ctx.Err() != nil {
		return block{}
	}
	file, at, err := f.reserve(len(data))
	if err == nil {
		_, err = file.WriteAt(data, at)
	}
	if err != nil {
		f.space.report(err)
	}
	return block{at, uint32(len(data)), crc32.Checksum(data, castagnoli)}
}

// read returns a buffer of its own, so that tuples stay valid for as long as anybody holds them.
func (f *File) read(b block) (data []byte, ok bool) {
	if f.space.ctx.Err() != nil {
		return nil, false
	}
	data = make([]byte, b.size)
	_, err := f.file.ReadAt(data, b.at)
	if err == nil && crc32.Checksum(data, castagnoli) != b.checksum {
		err = errors.New("it does not hold what was written to it")
	}
	if err != nil {
		f.space.report(err)
	}
	return data, err == nil
}

// Close gives the disk space back. The file's tapes must not be used again.
func (f *File) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.file == nil {
		return
	}
	f.detach()
	_ = f.file.Close() // nothing in it is wanted any more
	if f.named {
		_ = os.Remove(f.file.Name())
	}
}
