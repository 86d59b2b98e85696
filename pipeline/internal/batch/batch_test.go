package batch

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/klauspost/compress/snappy/xerial"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var codecs = []Codec{None, Gzip, Snappy, LZ4, Zstd}

func sampleRecords() []kmsg.Record {
	return []kmsg.Record{
		{Key: []byte("k"), Value: bytes.Repeat([]byte("value "), 30_000)},
		{Key: []byte{}, Value: []byte{}, TimestampDelta64: -5, OffsetDelta: 1},
		{TimestampDelta64: 1 << 40, OffsetDelta: 4, Headers: []kmsg.Header{{Key: "h"}, {Key: "h", Value: []byte{}}}},
	}
}

// foreign builds a batch with kmsg's encoder.
func foreign(attributes int16, pack func([]byte) []byte, records []kmsg.Record) Batch {
	var plain []byte
	for _, r := range records {
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		plain = r.AppendTo(plain)
	}
	header := kmsg.RecordBatch{
		FirstOffset: 100, Magic: magic, Attributes: attributes, LastOffsetDelta: 6, FirstTimestamp: 1000, MaxTimestamp: 7777,
		NumRecords: int32(len(records)), Records: pack(plain),
	}
	return resealed(header.AppendTo(nil))
}

func resealed(b Batch) Batch {
	big.PutUint32(b[atLength:], uint32(len(b)-atLeaderEpoch))
	big.PutUint32(b[atChecksum:], crc32.Checksum(b[atAttributes:], castagnoli))
	return b
}

func franzPacker(codec Codec) func([]byte) []byte {
	return func(plain []byte) []byte {
		if codec == None {
			return plain
		}
		choices := []kgo.CompressionCodec{Gzip: kgo.GzipCompression(), Snappy: kgo.SnappyCompression(), LZ4: kgo.Lz4Compression(), Zstd: kgo.ZstdCompression()}
		packed, _ := must(kgo.DefaultCompressor(choices[codec])).Compress(new(bytes.Buffer), plain)
		return packed
	}
}

func describe(time int64, key, value []byte, headers string) string {
	return fmt.Sprintf("%d %#v %d:%t:%08x %s", time, key, len(value), value == nil, crc32.ChecksumIEEE(value), headers)
}

func readOurs(t *testing.T, b Batch) (offsets []int64, records []string) {
	t.Helper()
	err := b.Each(0, func(r *Record) error {
		var headers strings.Builder
		err := r.EachHeader(func(name, value []byte) { fmt.Fprintf(&headers, "%s=%#v ", name, value) })
		offsets, records = append(offsets, r.Offset), append(records, describe(r.Time, r.Key, r.Value, headers.String()))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return offsets, records
}

func readWithFranz(t *testing.T, b Batch) (records []string) {
	t.Helper()
	fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &kmsg.FetchResponseTopicPartition{RecordBatches: b}, kgo.DefaultDecompressor(), nil)
	if fetched.Err != nil {
		t.Fatal(fetched.Err)
	}
	for _, r := range fetched.Records {
		var headers strings.Builder
		for _, h := range r.Headers {
			fmt.Fprintf(&headers, "%s=%#v ", h.Key, h.Value)
		}
		records = append(records, describe(r.Timestamp.UnixMilli(), r.Key, r.Value, headers.String()))
	}
	return records
}

func TestACopyReadsTheSameToAnotherClient(t *testing.T) {
	inputs := map[string]Batch{
		"xerial snappy":   foreign(int16(Snappy), func(plain []byte) []byte { return xerial.Encode(nil, plain) }, sampleRecords()),
		"log append time": foreign(isLogAppendTime, franzPacker(None), sampleRecords()),
	}
	for _, codec := range codecs {
		inputs[fmt.Sprint("codec ", codec)] = foreign(int16(codec), franzPacker(codec), sampleRecords())
	}
	for name, input := range inputs {
		want := fmt.Sprint(readWithFranz(t, input))
		if offsets, got := readOurs(t, input); fmt.Sprint(got) != want || fmt.Sprint(offsets, input.NextOffset()) != "[100 101 104] 107" {
			t.Errorf("%s: read %v at %v, want %v", name, got, offsets, want)
		}
		var builder Builder
		if err := input.Each(0, func(r *Record) error { builder.Add(r.Time, r.Body, input.Codec()); return nil }); err != nil {
			t.Fatal(err)
		}
		output := builder.Finish(1 << 20)
		output.Sign(NoProducer, -1)
		if got := readWithFranz(t, output); fmt.Sprint(got) != want || output.Codec() != input.Codec() {
			t.Errorf("%s: the copy has codec %d and %v, want %v", name, output.Codec(), got, want)
		}
	}
}

func TestBatchesStayWithinTheLimit(t *testing.T) {
	const limit = 5000
	random := rand.NewChaCha8([32]byte{})
	for _, codec := range codecs {
		var builder Builder
		for size := range 600 {
			body := make([]byte, size)
			must(random.Read(body))
			if !builder.Fits(body, limit) {
				if b := builder.Finish(limit); len(b) > limit || len(b) < limit-700 {
					t.Fatalf("codec %d: a batch of %d bytes", codec, len(b))
				}
			}
			builder.Add(math.MaxInt64*int64(size%2), body, codec)
		}
	}
}

func TestARecordOverTheLimitIsCompressedHarder(t *testing.T) {
	var builder Builder
	builder.Add(0, bytes.Repeat([]byte{'x'}, 1<<20), Snappy)
	if b := builder.Finish(2000); len(b) > 2000 {
		t.Errorf("it takes %d bytes with codec %d", len(b), b.Codec())
	}
}

func TestFaultsAreNamed(t *testing.T) {
	changed := func(change func(Batch)) Batch {
		b := foreign(0, franzPacker(None), sampleRecords())
		change(b)
		return b
	}
	for want, b := range map[string]Batch{
		"checksum":                   changed(func(b Batch) { b[len(b)-1] ^= 1 }),
		"message format 1":           changed(func(b Batch) { b[atMagic] = 1 }),
		"codec 6":                    changed(func(b Batch) { b[atAttributes+1] = 6; resealed(b) }),
		"cut short":                  changed(func(b Batch) { b[atCount+3]++; resealed(b) }),
		"more than its record count": changed(func(b Batch) { b[atCount+3]--; resealed(b) }),
		"negative":                   changed(func(b Batch) { b[atCount] = 0xff; resealed(b) }),
	} {
		if err := b.Each(0, func(*Record) error { return nil }); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got %v", want, err)
		}
	}
}
