package workload

import (
	"bytes"
	"fmt"
	"sync/atomic"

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

var codecs = []struct {
	name  Codec
	codec kgo.CompressionCodec
}{
	{None, kgo.NoCompression()},
	{Gzip, kgo.GzipCompression()},
	{Snappy, kgo.SnappyCompression()},
	{LZ4, kgo.Lz4Compression()},
	{Zstd, kgo.ZstdCompression()},
}

// Compressor returns the codec in the form that kgo.WithCompressor takes.
func (c Codec) Compressor() (kgo.Compressor, error) {
	var r rotation
	for _, known := range codecs {
		if c != known.name && c != Mixed {
			continue
		}
		compressor, err := kgo.DefaultCompressor(known.codec)
		if err != nil {
			return nil, fmt.Errorf("codec %s: %w", known.name, err)
		}
		r.compressors = append(r.compressors, compressor)
	}
	if len(r.compressors) == 0 {
		return nil, fmt.Errorf("codec is %q, want none, gzip, snappy, lz4, zstd or mixed", c)
	}
	return &r, nil
}

// rotation gives each batch to its next compressor. A nil one compresses nothing.
type rotation struct {
	compressors []kgo.Compressor
	batches     atomic.Uint64
}

func (r *rotation) Compress(dst *bytes.Buffer, src []byte, flags ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	compressor := r.compressors[r.batches.Add(1)%uint64(len(r.compressors))]
	if compressor == nil {
		return src, kgo.CodecNone
	}
	return compressor.Compress(dst, src, flags...)
}
