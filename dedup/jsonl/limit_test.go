package jsonl

import (
	"errors"
	"io"
	"runtime"
	"strings"
	"testing"
)

func TestALineWithNoEndIsRefusedEarly(t *testing.T) {
	mebibyte := strings.Repeat("x", 1<<20)
	for name, packed := range map[string]string{"gzip": gzipped(mebibyte), "zstd": zstded(mebibyte)} {
		in, seen := strings.NewReader(strings.Repeat(packed, 2000)), newExact(t)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Filter(t.Context(), io.Discard, inputsOf(in), ruleOf("value"), seen)
		runtime.ReadMemStats(&after)
		// This counts garbage too.
		if taken := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, errLineTooLong) || taken > 3*MaxLineLen || in.Len() == 0 {
			t.Errorf("%s: %v, after allocating %d MiB and with %d bytes unread", name, err, taken>>20, in.Len())
		}
	}
}
