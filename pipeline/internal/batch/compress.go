package batch

import (
	"bytes"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

var (
	gzipWriters = recycled[gzip.Writer]{make: func() *gzip.Writer { return must(gzip.NewWriterLevel(nil, gzip.BestSpeed)) }}
	lz4Writers  = recycled[lz4.Writer]{make: func() *lz4.Writer {
		w := lz4.NewWriter(nil)
		// The block size of Kafka's own producer, and the fastest to write.
		return must(w, w.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false)))
	}}
	zstdWriter = sync.OnceValue(func() *zstd.Encoder { return newZstdWriter(zstd.SpeedFastest) })
)

func newZstdWriter(level zstd.EncoderLevel) *zstd.Encoder {
	return must(zstd.NewWriter(nil, zstd.WithEncoderLevel(level), zstd.WithEncoderCRC(false)))
}

func stronger(a, b Codec) Codec {
	rank := [...]int{None: 0, Snappy: 1, LZ4: 2, Gzip: 3, Zstd: 4}
	if rank[b] > rank[a] {
		return b
	}
	return a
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
