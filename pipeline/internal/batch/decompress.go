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

// MaxUnpacked bounds what one batch may hold once it is decompressed.
const MaxUnpacked = 256 << 20

// usualUnpacked is above what producers' batches hold, and zstd's window up to level 19.
const usualUnpacked = 16 << 20

var errTooBig = fmt.Errorf("it reaches the limit of %d MiB once decompressed", MaxUnpacked>>20)

var (
	gzipReaders     = recycled[gzip.Reader]{make: func() *gzip.Reader { return new(gzip.Reader) }}
	lz4Readers      = recycled[lz4.Reader]{make: func() *lz4.Reader { return lz4.NewReader(nil) }}
	zstdReader      = lazyZstdReader(usualUnpacked, 0)
	largeZstdReader = lazyZstdReader(MaxUnpacked, 0)
	// A stream holds its frame's window, which may be large, so there is only one.
	zstdStream    = lazyZstdReader(MaxUnpacked, 1)
	zstdStreaming sync.Mutex
)

func lazyZstdReader(limit uint64, concurrency int) func() *zstd.Decoder {
	return sync.OnceValue(func() *zstd.Decoder {
		return must(zstd.NewReader(nil, zstd.WithDecoderConcurrency(concurrency), zstd.WithDecoderMaxMemory(limit)))
	})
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
