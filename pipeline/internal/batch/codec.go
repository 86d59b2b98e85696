package batch

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/kdedup/kdedup/pipeline/internal/pool"
)

// Codec is a compression type, by Kafka's numbering.
type Codec uint8

// Kafka's codecs.
const (
	None Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

// MaxUnpacked bounds what one batch may hold once it is decompressed.
const MaxUnpacked = 256 << 20

var errTooBig = fmt.Errorf("it reaches the limit of %d MiB once decompressed", MaxUnpacked>>20)

func stronger(a, b Codec) Codec {
	rank := [...]int{None: 0, Snappy: 1, LZ4: 2, Gzip: 3, Zstd: 4}
	if rank[b] > rank[a] {
		return b
	}
	return a
}

// recycled is a typed sync.Pool.
type recycled[T any] struct {
	pool sync.Pool
	make func() *T
}

func (r *recycled[T]) get() *T {
	if value, ok := r.pool.Get().(*T); ok {
		return value
	}
	return r.make()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err) // the options are constants, and the writers write to memory
	}
	return value
}

var (
	gzipReaders = recycled[gzip.Reader]{make: func() *gzip.Reader { return new(gzip.Reader) }}
	gzipWriters = recycled[gzip.Writer]{make: func() *gzip.Writer { return must(gzip.NewWriterLevel(nil, gzip.BestSpeed)) }}
	lz4Readers  = recycled[lz4.Reader]{make: func() *lz4.Reader { return lz4.NewReader(nil) }}
	lz4Writers  = recycled[lz4.Writer]{make: func() *lz4.Writer {
		w := lz4.NewWriter(nil)
		// The block size of Kafka's own producer, and the fastest to write.
		return must(w, w.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false)))
	}}
	zstdReader = sync.OnceValue(func() *zstd.Decoder {
		return must(zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(MaxUnpacked)))
	})
	zstdWriter = sync.OnceValue(func() *zstd.Encoder { return newZstdWriter(zstd.SpeedFastest) })
)

func newZstdWriter(level zstd.EncoderLevel) *zstd.Encoder {
	return must(zstd.NewWriter(nil, zstd.WithEncoderLevel(level), zstd.WithEncoderCRC(false)))
}

// compress returns src compressed, in dst's space if that is enough. hard trades time for size in gzip and zstd.
func (c Codec) compress(dst, src []byte, hard bool) []byte {
	switch {
	case c == Gzip && hard:
		return compressStream(must(gzip.NewWriterLevel(nil, gzip.BestCompression)), dst, src)
	case c == Gzip:
		w := gzipWriters.get()
		defer gzipWriters.pool.Put(w)
		return compressStream(w, dst, src)
	case c == LZ4:
		w := lz4Writers.get()
		defer lz4Writers.pool.Put(w)
		return compressStream(w, dst, src)
	case c == Snappy:
		return s2.EncodeSnappy(dst[:cap(dst)], src)
	case c == Zstd && hard:
		return newZstdWriter(zstd.SpeedBestCompression).EncodeAll(src, dst)
	case c == Zstd:
		return zstdWriter().EncodeAll(src, dst)
	}
	return src
}

type streamWriter interface {
	io.WriteCloser
	Reset(io.Writer)
}

func compressStream(w streamWriter, dst, src []byte) []byte {
	out := bytes.NewBuffer(dst)
	w.Reset(out)
	must(w.Write(src))
	return must(out, w.Close()).Bytes()
}

// decompress appends src's content to dst, a pooled buffer that may move.
func (c Codec) decompress(dst, src []byte) (_ []byte, err error) {
	switch c {
	case None:
		dst = append(pool.Grow(dst, len(src)), src...)
	case Gzip:
		r := gzipReaders.get()
		defer gzipReaders.pool.Put(r)
		if err = r.Reset(bytes.NewReader(src)); err == nil {
			dst, err = readStream(dst, r)
		}
	case Snappy:
		dst, err = readSnappy(dst, src)
	case LZ4:
		r := lz4Readers.get()
		defer lz4Readers.pool.Put(r)
		r.Reset(bytes.NewReader(src))
		dst, err = readStream(dst, r)
	case Zstd:
		if dst, err = zstdReader().DecodeAll(src, dst); errors.Is(err, zstd.ErrDecoderSizeExceeded) {
			err = errTooBig
		}
	default:
		err = fmt.Errorf("its codec %d is unknown", c)
	}
	return dst, err
}

func readStream(dst []byte, r io.Reader) ([]byte, error) {
	for limit := len(dst) + MaxUnpacked; len(dst) < limit; {
		dst = pool.Grow(dst, 1)
		size, err := r.Read(dst[len(dst):min(cap(dst), limit)])
		if dst = dst[:len(dst)+size]; errors.Is(err, io.EOF) {
			return dst, nil
		} else if err != nil {
			return dst, err
		}
	}
	return dst, errTooBig
}

// readSnappy takes a bare block, as librdkafka writes it, or the xerial framing of the Java client.
func readSnappy(dst, src []byte) ([]byte, error) {
	const xerialMagic, xerialHeader = "\x82SNAPPY\x00", 16
	limit := len(dst) + MaxUnpacked
	if len(src) < xerialHeader || string(src[:len(xerialMagic)]) != xerialMagic {
		return readSnappyBlock(dst, src, limit)
	}
	for src = src[xerialHeader:]; len(src) > 0; {
		if len(src) < 4 || int64(big.Uint32(src)) > int64(len(src)-4) {
			return dst, io.ErrUnexpectedEOF
		}
		end := 4 + int(big.Uint32(src))
		var err error
		if dst, err = readSnappyBlock(dst, src[4:end], limit); err != nil {
			return dst, err
		}
		src = src[end:]
	}
	return dst, nil
}

func readSnappyBlock(dst, block []byte, limit int) ([]byte, error) {
	size, err := s2.DecodedLen(block)
	if err != nil {
		return dst, err
	}
	if len(dst)+size > limit {
		return dst, errTooBig
	}
	dst = pool.Grow(dst, size)
	_, err = s2.Decode(dst[len(dst):len(dst)+size], block)
	return dst[:len(dst)+size], err
}
