package batch

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy/xerial"
	"github.com/twmb/franz-go/pkg/kgo"
)

func FuzzBatch(f *testing.F) {
	for _, codec := range codecs {
		f.Add([]byte(foreign(int16(codec), franzPacker(codec), sampleRecords()[1:])))
	}
	f.Add([]byte(foreign(isLogAppendTime|isTransactional, franzPacker(None), sampleRecords()[1:])))
	f.Add([]byte(foreign(isControl|isTransactional, franzPacker(None), sampleRecords()[:0])))
	f.Fuzz(func(t *testing.T, data []byte) {
		b, rest, err := Cut(data)
		if b == nil || err != nil {
			return
		}
		if len(b)+len(rest) != len(data) {
			t.Fatalf("%d bytes were cut into %d and %d", len(data), len(b), len(rest))
		}
		if b[atMagic] != magic {
			if b.Control() || b.Each(0, nil) == nil {
				t.Fatalf("message format %d was read", b[atMagic])
			}
			return
		}
		b = bytes.Clone(b)
		b[atAttributes+1] &^= 0x80 // Kafka does not use this bit, and franz-go does for itself
		if b = resealed(b); b.Control() {
			_, _ = b.Aborts()
			return
		}
		var copied Builder
		plausible := true
		err = b.Each(math.MinInt64, func(r *Record) error {
			copied.Add(r.Time, r.Body, b.Codec())
			// franz-go leaves out records whose offsets do not rise, and counts time in nanoseconds.
			plausible = plausible && r.Offset >= b.BaseOffset()+int64(copied.count-1) && r.Offset < b.NextOffset() && r.Time > -1<<43 && r.Time < 1<<43
			return r.EachHeader(func(_, _ []byte) {})
		})
		if err != nil {
			return
		}
		if copied.count != b.Count() {
			t.Fatalf("read %d of %d records with no error", copied.count, b.Count())
		}
		if !plausible || b.BaseOffset() < 0 || b.Count() == 0 {
			return
		}
		offsets, ours := readOurs(t, b)
		output := copied.Finish(MaxUnpacked)
		output.Sign(NoProducer, -1)
		if _, again := readOurs(t, output); !slices.Equal(again, ours) {
			t.Errorf("the copy holds %v, want %v", again, ours)
		}
		// franz-go stops quietly at a varint that is wider than Kafka writes it, so only what it does read is compared.
		if theirs := readWithFranz(t, b); slices.IsSorted(offsets) && len(theirs) == len(ours) && !slices.Equal(theirs, ours) {
			t.Errorf("read %v, and franz-go %v", ours, theirs)
		}
	})
}

func FuzzCodecs(f *testing.F) {
	text := bytes.Repeat([]byte("some text, "), 9)
	for _, codec := range codecs {
		f.Add(uint8(codec), franzPacker(codec)(text))
	}
	f.Add(uint8(Snappy), xerial.Encode(nil, text))
	f.Fuzz(func(t *testing.T, number uint8, data []byte) {
		const earlier = "an earlier batch"
		codec := codecs[int(number)%len(codecs)]
		packed := codec.compress(nil, data, false)
		if got, err := codec.decompress(nil, packed); len(data) > 0 && (err != nil || !bytes.Equal(got, data)) {
			t.Errorf("codec %d: it came back as %q, error %v", codec, got, err)
		}
		ours, err := codec.decompress([]byte(earlier), data)
		if cap(ours) > 2*(len(earlier)+MaxUnpacked) {
			t.Fatalf("codec %d took %d bytes", codec, cap(ours))
		}
		if errors.Is(err, errTooBig) || cap(ours) > 1<<20 { // franz-go would allocate all that the header claims
			return
		}
		theirs, theirErr := kgo.DefaultDecompressor().Decompress(data, kgo.CompressionCodecType(codec))
		if theirErr == nil && (err != nil || string(ours) != earlier+string(theirs)) {
			t.Errorf("codec %d: read %q, error %v; franz-go read %q", codec, ours, err, theirs)
		}
	})
}
