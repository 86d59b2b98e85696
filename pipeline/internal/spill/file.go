package spill

import (
	"context"
	"errors"
	"hash/crc32"
	"os"
	"sync"
)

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
