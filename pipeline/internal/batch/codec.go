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

// usualUnpacked is above what producers' batches hold, and zstd's window up to level 19.
const usualUnpacked = 16 << 20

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
	zstdReader      = lazyZstdReader(usualUnpacked, 0)
	largeZstdReader = lazyZstdReader(MaxUnpacked, 0)
	// A stream holds its frame's window, which may be large, so there is only one.
	zstdStream    = lazyZstdReader(MaxUnpacked, 1)
	zstdStreaming sync.Mutex
	zstdWriter    = sync.OnceValue(func() *zstd.Encoder { return newZstdWriter(zstd.SpeedFastest) })
)

func lazyZstdReader(limit uint64, concurrency int) func() *zstd.Decoder {
	return sync.OnceValue(func() *zstd.Decoder {
		return must(zstd.NewReader(nil, zstd.WithDecoderConcurrency(concurrency), zstd.WithDecoderMaxMemory(limit)))
	})
}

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

// decompress appends src's content to dst, a pooled buffer that may move. Content of an unusual size is measured
// before it is kept, so that refusing it takes little memory, and accepting it takes no more than its size.
func (c Codec) decompress(dst, src []byte) ([]byte, error) {
	grown, err := c.decompressUnder(usualUnpacked, zstdReader, dst, src)
	if !errors.Is(err, errTooBig) {
		return grown, err
	}
	dst = grown[:len(dst)]
	size, err := c.measure(src)
	if err != nil {
		return dst, err
	} else if size >= MaxUnpacked {
		return dst, errTooBig
	}
	return c.decompressUnder(MaxUnpacked, largeZstdReader, pool.Grow(dst, int(size)+1), src) // one more, to read the end
}

// decompressUnder gives up with errTooBig at limit bytes, which is also that of zstdReader's decoder.
func (c Codec) decompressUnder(limit int, zstdReader func() *zstd.Decoder, dst, src []byte) (_ []byte, err error) {
	limit += len(dst)
	switch c {
	case None:
		dst = append(pool.Grow(dst, len(src)), src...)
	case Gzip, LZ4:
		err = c.stream(src, func(r io.Reader) (err error) {
			dst, err = readStream(dst, r, limit)
			return err
		})
	case Snappy:
		err = eachSnappyBlock(src, func(block []byte, size int) error {
			if len(dst)+size >= limit {
				return errTooBig
			}
			dst = pool.Grow(dst, size)
			_, err := s2.Decode(dst[len(dst):len(dst)+size], block)
			dst = dst[:len(dst)+size]
			return err
		})
	case Zstd:
		grown, err := zstdReader().DecodeAll(src, dst)
		if errors.Is(err, zstd.ErrDecoderSizeExceeded) || errors.Is(err, zstd.ErrWindowSizeExceeded) {
			return dst, errTooBig
		} else if err != nil {
			return dst, err
		}
		dst = grown
	default:
		err = fmt.Errorf("its codec %d is unknown", c)
	}
	return dst, err
}

// measure returns the size of src's content, or at least MaxUnpacked if it is larger.
func (c Codec) measure(src []byte) (total int64, err error) {
	if c == Snappy {
		err = eachSnappyBlock(src, func(_ []byte, size int) error {
			total += int64(size)
			return nil
		})
		return total, err
	}
	var header zstd.Header
	if c == Zstd && header.Decode(src) == nil && header.FrameContentSize >= MaxUnpacked {
		return MaxUnpacked, nil
	}
	err = c.stream(src, func(r io.Reader) (err error) {
		total, err = io.Copy(io.Discard, io.LimitReader(r, MaxUnpacked))
		return err
	})
	return total, err
}

// stream lends use a reader of src's content, for Gzip, LZ4 or Zstd.
func (c Codec) stream(src []byte, use func(io.Reader) error) error {
	packed := bytes.NewReader(src)
	switch c {
	case Gzip:
		r := gzipReaders.get()
		defer gzipReaders.pool.Put(r)
		if err := r.Reset(packed); err != nil {
			return err
		}
		return use(r)
	case LZ4:
		r := lz4Readers.get()
		defer lz4Readers.pool.Put(r)
		r.Reset(packed)
		return use(r)
	default:
		zstdStreaming.Lock()
		defer zstdStreaming.Unlock()
		r := zstdStream()
		if err := r.Reset(packed); err != nil {
			return err
		}
		return use(r)
	}
}

// readStream appends to dst, until that holds limit bytes.
func readStream(dst []byte, r io.Reader, limit int) ([]byte, error) {
	for len(dst) < limit {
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

// eachSnappyBlock takes a bare block, as librdkafka writes it, or the xerial framing of the Java client.
// size is what a block claims to hold.
func eachSnappyBlock(src []byte, visit func(block []byte, size int) error) error {
	const xerialMagic, xerialHeader = "\x82SNAPPY\x00", 16
	visitSized := func(block []byte) error {
		size, err := s2.DecodedLen(block)
		if err != nil {
			return err
		}
		return visit(block, size)
	}
	if len(src) < xerialHeader || string(src[:len(xerialMagic)]) != xerialMagic {
		return visitSized(src)
	}
	for src = src[xerialHeader:]; len(src) > 0; {
		if len(src) < 4 || int64(big.Uint32(src)) > int64(len(src)-4) {
			return io.ErrUnexpectedEOF
		}
		end := 4 + int(big.Uint32(src))
		if err := visitSized(src[4:end]); err != nil {
			return err
		}
		src = src[end:]
	}
	return nil
}
