package spill

import "encoding/binary"

// Tape holds tuples in the order of their writing. One goroutine writes it, and then any number may read it.
type Tape struct {
	file   *File
	blocks []block
	tail   []byte
}

// NewTape returns an empty tape.
func (f *File) NewTape() *Tape { return &Tape{file: f} }

// Append copies a tuple to the tape's end.
func (t *Tape) Append(tuple []byte) {
	t.tail = append(binary.AppendUvarint(t.tail, uint64(len(tuple))), tuple...)
	if len(t.tail) >= t.file.space.limits.Block {
		t.flush()
	}
}

func (t *Tape) flush() {
	t.blocks, t.tail = append(t.blocks, t.file.write(t.tail)), t.tail[:0]
}

// Seal gives up the tape's buffer, for one that will wait a while among many.
func (t *Tape) Seal() {
	if len(t.tail) > 0 {
		t.flush()
	}
	t.tail = nil
}

// Reset empties the tape, and voids the tuples that were read from it.
func (t *Tape) Reset() { t.blocks, t.tail = t.blocks[:0], t.tail[:0] }

// Cursor reads a tape.
type Cursor struct {
	file       *File
	blocks     []block
	data, tail []byte
}

// Read returns a cursor at the tape's first tuple.
func (t *Tape) Read() *Cursor { return &Cursor{file: t.file, blocks: t.blocks, tail: t.tail} }

// Next returns the next tuple, or nil at the end. It stays valid, and must not be changed.
func (c *Cursor) Next() []byte {
	for len(c.data) == 0 {
		if len(c.blocks) == 0 {
			if c.data, c.tail = c.tail, nil; len(c.data) == 0 {
				return nil
			}
			break
		}
		data, ok := c.file.read(c.blocks[0])
		if !ok {
			return nil
		}
		c.data, c.blocks = data, c.blocks[1:]
	}
	size, at := binary.Uvarint(c.data)
	end := at + int(size)
	tuple := c.data[at:end:end]
	c.data = c.data[end:]
	return tuple
}
