package workload

import (
	"bytes"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Codec names the compression of a batch, as Kafka's compression.type does.
type Codec string

// Kafka's five codecs, and Mixed, which takes them in turn, batch by batch.
const (
	None   Codec = "none"
	Gzip   Codec = "gzip"
	Snappy Codec = "snappy"
	LZ4    Codec = "lz4"
	Zstd   Codec = "zstd"
	Mixed  Codec = "mixed"
)

// Compressor returns the codec in the form that kgo.WithCompressor takes.
func (c Codec) Compressor() (kgo.Compressor, error) {
	switch c {
	case None:
		return uncompressed{}, nil
	case Gzip:
		return kgo.DefaultCompressor(kgo.GzipCompression())
	case Snappy:
		return kgo.DefaultCompressor(kgo.SnappyCompression())
	case LZ4:
		return new(lz4Compressor), nil
	case Zstd:
		return kgo.DefaultCompressor(kgo.ZstdCompression())
	case Mixed:
		r := new(rotation)
		for _, codec := range []Codec{None, Gzip, Snappy, LZ4, Zstd} {
			compressor, err := codec.Compressor()
			if err != nil {
				return nil, err
			}
			r.compressors = append(r.compressors, compressor)
		}
		return r, nil
	}
	return nil, fmt.Errorf("codec is %q, want none, gzip, snappy, lz4, zstd or mixed", c)
}

type uncompressed struct{}

func (uncompressed) Compress(_ *bytes.Buffer, src []byte, _ ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	return src, kgo.CodecNone
}

// lz4Compressor writes 64 kB blocks, as Kafka's own producer does. kgo's frames
// declare 4 MB blocks, which every reader must then set aside for each batch.
type lz4Compressor struct{ writers sync.Pool }

func (c *lz4Compressor) Compress(dst *bytes.Buffer, src []byte, _ ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	w, ok := c.writers.Get().(*lz4.Writer)
	if !ok {
		w = lz4.NewWriter(nil)
	}
	defer c.writers.Put(w)
	w.Reset(dst)
	if err := w.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false)); err != nil {
		return nil, kgo.CodecError
	}
	if _, err := w.Write(src); err != nil || w.Close() != nil {
		return nil, kgo.CodecError
	}
	return dst.Bytes(), kgo.CodecLz4
}

// rotation gives each batch to its next compressor.
type rotation struct {
	compressors []kgo.Compressor
	batches     atomic.Uint64
}

func (r *rotation) Compress(dst *bytes.Buffer, src []byte, flags ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	return r.compressors[r.batches.Add(1)%uint64(len(r.compressors))].Compress(dst, src, flags...)
}
