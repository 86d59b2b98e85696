package batch

import (
	"bytes"
	"errors"
	"runtime"
	"testing"

	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
)

// repeated is piece, so many times over, in a codec. All but snappy allow frames to follow each other.
func repeated(codec Codec, piece []byte, times int) []byte {
	if codec == Snappy {
		const header = 16
		framed := xerial.Encode(nil, piece)
		return append(framed, bytes.Repeat(framed[header:], times-1)...)
	}
	return bytes.Repeat(codec.compress(nil, piece, false), times)
}

var mebibyte = bytes.Repeat([]byte("0123456789abcdef"), 1<<16)

func TestABatchPastTheLimitIsRefusedWithoutBeingHeld(t *testing.T) {
	for _, codec := range codecs[1:] {
		bomb := repeated(codec, mebibyte, MaxUnpacked>>20)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := codec.decompress(nil, bomb)
		runtime.ReadMemStats(&after)
		// This counts garbage too, so it is well above what was held at once.
		if taken := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, errTooBig) || taken >= MaxUnpacked {
			t.Errorf("codec %d: %v, after allocating %d MiB", codec, err, taken>>20)
		}
	}
	for codec, claimsTwoGiB := range map[Codec][]byte{
		Snappy: {0xff, 0xff, 0xff, 0xff, 0x07, 0},
		Zstd:   {0x28, 0xb5, 0x2f, 0xfd, 0x80, 0, 0xff, 0xff, 0xff, 0x7f, 1, 0, 0},
	} {
		if _, err := codec.decompress(nil, claimsTwoGiB); !errors.Is(err, errTooBig) {
			t.Errorf("codec %d: %v", codec, err)
		}
	}
}

func TestAnUnusualBatchUnderTheLimitIsReadWhole(t *testing.T) {
	const earlier, times = "an earlier batch", usualUnpacked>>20 + 1
	wantWhole := func(codec Codec, packed, content []byte) {
		got, err := codec.decompress([]byte(earlier), packed)
		if rest, kept := bytes.CutPrefix(got, []byte(earlier)); err != nil || !kept || !bytes.Equal(rest, content) {
			t.Errorf("codec %d: %d bytes for %d (%v)", codec, len(rest), len(content), err)
		}
	}
	for _, codec := range codecs[1:] {
		wantWhole(codec, repeated(codec, mebibyte, times), bytes.Repeat(mebibyte, times))
	}
	wideWindow := must(zstd.NewWriter(nil, zstd.WithWindowSize(2*usualUnpacked)))
	wantWhole(Zstd, compressStream(wideWindow, nil, mebibyte), mebibyte)
}
