package exact

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"

	"github.com/kdedup/kdedup/checkpoint"
)

const (
	pageSize    = 512
	pagePayload = pageSize - crc32.Size
	ioPages     = 512 // pages per system call, when reading or writing in bulk
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// pageFile is an append-only file of checksummed pages.
// A checksum starts from the file's name and the page's number, so a page in the wrong place fails too.
type pageFile struct {
	file  *os.File
	name  string
	salt  uint32
	pages int64
	cache *pageCache
}

func openPages(dir *Dir, name string, flags int, pages int64) (*pageFile, error) {
	file, err := os.OpenFile(dir.Path(name), os.O_RDWR|flags, 0o600)
	if err != nil {
		return nil, MissingIsCorrupt(err)
	}
	return &pageFile{file: file, name: name, salt: crc32.Checksum([]byte(name), castagnoli), pages: pages, cache: &dir.cache}, nil
}

func createPages(dir *Dir, kind string) (*pageFile, error) {
	return openPages(dir, NewName(kind), os.O_CREATE|os.O_EXCL, 0)
}

func (f *pageFile) checksum(number int64, page []byte) uint32 {
	return crc32.Update(f.salt+uint32(number), castagnoli, page[:pagePayload])
}

// append fills in the checksums of whole pages and writes them.
func (f *pageFile) append(pages []byte) error {
	count := int64(len(pages) / pageSize)
	for i := range count {
		page := pages[i*pageSize:]
		binary.LittleEndian.PutUint32(page[pagePayload:], f.checksum(f.pages+i, page))
	}
	if _, err := f.file.WriteAt(pages, f.pages*pageSize); err != nil {
		return err
	}
	f.pages += count
	return nil
}

// read fills pages, starting at page number first.
func (f *pageFile) read(first int64, pages []byte) error {
	if _, err := f.file.ReadAt(pages, first*pageSize); err != nil {
		return fmt.Errorf("read %s at page %d: %w: %w", f.file.Name(), first, checkpoint.ErrCorrupt, err)
	}
	for i := range int64(len(pages) / pageSize) {
		page := pages[i*pageSize:]
		if binary.LittleEndian.Uint32(page[pagePayload:]) != f.checksum(first+i, page) {
			return fmt.Errorf("read %s at page %d: %w: wrong checksum", f.file.Name(), first+i, checkpoint.ErrCorrupt)
		}
	}
	return nil
}

// page returns one page, which is valid until the next call on any file of the directory. Unlike read, it is for one goroutine.
func (f *pageFile) page(number int64) ([]byte, error) { return f.cache.get(pageName{f, number}) }

// close cannot lose data that matters: what a checkpoint lists was synced first.
func (f *pageFile) close() { _ = f.file.Close() }

func (f *pageFile) retire(dir *Dir) {
	f.close()
	dir.Retire(f.name)
}
