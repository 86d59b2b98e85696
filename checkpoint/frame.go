package checkpoint

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
)

// A file is a header, frames of the body, and an empty frame that ends it. Little-endian:
//
//	header  | magic 4 | version 2 | sum 4 |
//	frame   | length 4 | payload … | sum 4 |
//
// A sum is the CRC-32C of all bytes before it in the file, apart from earlier sums. That ties a
// frame to its place. (Including the sums would untie it: the CRC of any bytes followed by their
// own CRC is a constant.)
const (
	magicSize  = 4
	headerSize = magicSize + 2
	lengthSize = 4
	sumSize    = 4
	maxPayload = 256 << 10
)

type runningSum uint32

func (s *runningSum) add(p []byte) uint32 {
	*s = runningSum(crc32.Update(uint32(*s), crc32.MakeTable(crc32.Castagnoli), p))
	return uint32(*s)
}

func encode(w io.Writer, f Format, body func(io.Writer) error) error {
	fw := &frameWriter{w: w, frame: make([]byte, lengthSize)}
	if fw.emit(binary.LittleEndian.AppendUint16([]byte(f.Magic), f.Version)); fw.err != nil {
		return fw.err
	}
	if err := body(fw); err != nil && fw.err == nil {
		return err
	}
	if len(fw.frame) > lengthSize {
		fw.flush()
	}
	fw.flush()
	return fw.err
}

type frameWriter struct {
	w     io.Writer
	frame []byte // room for the length, then the payload so far
	sum   runningSum
	err   error // sticks, so that a body which ignores it cannot leave a gap
}

func (w *frameWriter) Write(p []byte) (n int, err error) {
	const full = lengthSize + maxPayload
	for n < len(p) && w.err == nil {
		take := min(len(p)-n, full-len(w.frame))
		w.frame = append(slices.Grow(w.frame, take+sumSize), p[n:n+take]...)
		n += take
		if len(w.frame) == full {
			w.flush()
		}
	}
	return n, w.err
}

func (w *frameWriter) flush() {
	binary.LittleEndian.PutUint32(w.frame, uint32(len(w.frame)-lengthSize))
	w.emit(w.frame)
	w.frame = w.frame[:lengthSize]
}

func (w *frameWriter) emit(p []byte) {
	if w.err == nil {
		_, w.err = w.w.Write(binary.LittleEndian.AppendUint32(p, w.sum.add(p)))
	}
}

func decode(r io.Reader, f Format, body func(io.Reader) error) error {
	fr := &frameReader{r: r}
	header, err := fr.readChecked(headerSize)
	if err != nil {
		return err
	}
	switch magic, version := string(header[:magicSize]), binary.LittleEndian.Uint16(header[magicSize:]); {
	case magic != f.Magic:
		return fmt.Errorf("%w: its kind is %q, want %q", ErrCorrupt, magic, f.Magic)
	case version > f.Version:
		return fmt.Errorf("%w: version %d, and this release reads %d; upgrade to read it", ErrNewer, version, f.Version)
	case version < f.Version:
		return fmt.Errorf("%w: version %d, want %d", ErrOlder, version, f.Version)
	}
	if err = body(fr); err == nil {
		_, err = io.Copy(io.Discard, fr)
	}
	if fr.err != nil && !errors.Is(fr.err, io.EOF) {
		return fr.err
	}
	return err
}

type frameReader struct {
	r       io.Reader
	offset  int64
	buf     []byte
	payload []byte // checked and not yet handed out
	sum     runningSum
	err     error // sticks; io.EOF only after a sound end
}

func (r *frameReader) Read(p []byte) (int, error) {
	if len(r.payload) == 0 && r.err == nil {
		r.payload, r.err = r.nextFrame()
	}
	n := copy(p, r.payload)
	r.payload = r.payload[n:]
	return n, r.err
}

func (r *frameReader) nextFrame() ([]byte, error) {
	field, err := r.read(lengthSize)
	if err != nil {
		return nil, err
	}
	r.sum.add(field)
	length := binary.LittleEndian.Uint32(field)
	if length > maxPayload {
		return nil, r.corrupt("a frame is too long")
	}
	payload, err := r.readChecked(int(length))
	if err != nil || length > 0 {
		return payload, err
	}
	if n, err := io.ReadFull(r.r, make([]byte, 1)); n == 0 {
		return nil, err
	}
	return nil, r.corrupt("bytes follow the end")
}

// readChecked reads n bytes and the sum that follows them.
func (r *frameReader) readChecked(n int) ([]byte, error) {
	p, err := r.read(n + sumSize)
	if err != nil {
		return nil, err
	}
	if r.sum.add(p[:n]) != binary.LittleEndian.Uint32(p[n:]) {
		return nil, r.corrupt("a checksum does not match")
	}
	return p[:n], nil
}

// read returns the next n bytes, which are valid until the next call.
func (r *frameReader) read(n int) ([]byte, error) {
	r.buf = slices.Grow(r.buf[:0], n)[:n]
	got, err := io.ReadFull(r.r, r.buf)
	r.offset += int64(got)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, r.corrupt("it is cut short")
	}
	return r.buf, err
}

func (r *frameReader) corrupt(cause string) error {
	return fmt.Errorf("%w: %s at byte %d", ErrCorrupt, cause, r.offset)
}
