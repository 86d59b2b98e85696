package bloom

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"io"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func encoded(tb testing.TB, f *Filter) []byte {
	tb.Helper()
	var buf bytes.Buffer
	if n, err := f.WriteTo(&buf); err != nil || n != int64(buf.Len()) {
		tb.Fatalf("WriteTo reports %d of %d bytes: %v", n, buf.Len(), err)
	}
	return buf.Bytes()
}

func sample(tb testing.TB) []byte {
	f := mustNew(tb, 20, 1e-9)
	addRange(f, 0, 20)
	return encoded(tb, f)
}

// withHeader edits the header and repairs its checksum.
func withHeader(file []byte, edit func(header []byte)) []byte {
	file = slices.Clone(file)
	edit(file)
	binary.LittleEndian.PutUint32(file[headerSize:], updateSum(0, file[:headerSize]))
	return file
}

// The golden file pins the hash and the choice of bits as well as the layout.
func TestGoldenFile(t *testing.T) {
	const path = "testdata/v1.bloom"
	if *update {
		if err := os.WriteFile(path, sample(t), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	golden, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if got := sample(t); !bytes.Equal(got, golden) {
		t.Errorf("wrote %x, want %x", got, golden)
	}
	f, err := Read(bytes.NewReader(golden))
	if err != nil {
		t.Fatal(err)
	}
	wantRange(t, f, 0, 20)
}

func TestReadTakesExactlyOneFilter(t *testing.T) {
	var files [][]byte
	for _, capacity := range []uint64{1, 5000, 3_000_001} { // the last makes Read grow twice
		f := mustNew(t, capacity, 0.01)
		addRange(f, 0, 5000)
		files = append(files, encoded(t, f))
	}
	stream := iotest.HalfReader(bytes.NewReader(slices.Concat(files...)))
	for i, want := range files {
		f, err := Read(stream)
		if err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(encoded(t, f), want) {
			t.Errorf("filter %d changed", i)
		}
	}
}

func TestReadRefusesDamage(t *testing.T) {
	file := sample(t)
	wantErr := func(what string, at int, damaged []byte, want error) {
		if _, err := Read(bytes.NewReader(damaged)); !errors.Is(err, want) {
			t.Errorf("%s at byte %d: %v, want %v", what, at, err, want)
		}
	}
	for i := range file {
		wantErr("cut", i, file[:i], ErrCorrupt)
		for bit := range 8 {
			flipped := slices.Clone(file)
			flipped[i] ^= 1 << bit
			wantErr("flipped bit", i, flipped, ErrCorrupt)
		}
	}
	wantErr("next version", 4, withHeader(file, func(h []byte) { h[4]++ }), ErrNewer)
	for _, at := range []int{4, 6, 7, 8} {
		wantErr("zero field", at, withHeader(file, func(h []byte) { h[at] = 0 }), ErrCorrupt)
	}
	for _, at := range []int{6, 7, 15} {
		wantErr("huge field", at, withHeader(file, func(h []byte) { h[at] = 255 }), ErrCorrupt)
	}
}

func TestReadDoesNotTrustTheClaimedSize(t *testing.T) {
	file := withHeader(sample(t), func(h []byte) { binary.LittleEndian.PutUint64(h[8:], MaxSize/wordBytes) })
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := Read(bytes.NewReader(file))
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, ErrCorrupt) || allocated > 1<<20 {
		t.Errorf("allocated %d bytes and returned %v", allocated, err)
	}
}

func TestStreamErrorsKeepTheirCause(t *testing.T) {
	cause := errors.New("disk fell out")
	file := sample(t)
	for _, at := range []int{0, 30, len(file) - 1} {
		_, err := Read(io.MultiReader(bytes.NewReader(file[:at]), iotest.ErrReader(cause)))
		if !errors.Is(err, cause) || errors.Is(err, ErrCorrupt) {
			t.Errorf("read failing at byte %d: %v", at, err)
		}
		if n, err := mustNew(t, 20, 1e-9).WriteTo(&failingWriter{room: at, err: cause}); n != int64(at) || !errors.Is(err, cause) {
			t.Errorf("write failing at byte %d: wrote %d: %v", at, n, err)
		}
	}
}

type failingWriter struct {
	room int
	err  error
}

func (w *failingWriter) Write(p []byte) (int, error) {
	if len(p) > w.room {
		return w.room, w.err
	}
	w.room -= len(p)
	return len(p), nil
}

func TestWriteToWhileOthersAdd(t *testing.T) {
	const keys = 100_000
	f := mustNew(t, keys, 0.01)
	var (
		added atomic.Int64
		adder sync.WaitGroup
	)
	defer adder.Wait()
	adder.Go(func() {
		for n := range keys {
			f.AddHash(hashOf(n))
			added.Add(1)
		}
	})
	for before := 0; before < keys; {
		before = int(added.Load())
		copied, err := Read(bytes.NewReader(encoded(t, f)))
		if err != nil {
			t.Fatal(err)
		}
		wantRange(t, copied, 0, before)
	}
}

// resealed repairs both checksums, taking the file's last bytes for the second.
func resealed(file []byte) []byte {
	const wordsAt = headerSize + sumSize
	if len(file) < wordsAt+sumSize {
		return file
	}
	file = withHeader(file, func([]byte) {})
	end := len(file) - sumSize
	binary.LittleEndian.PutUint32(file[end:], updateSum(0, file[wordsAt:end]))
	return file
}

func FuzzRead(f *testing.F) {
	f.Add(sample(f), true)
	f.Add(sample(f)[:30], false)
	f.Add(withHeader(sample(f), func(h []byte) { h[11] = 0x40 }), true) // claims 8 GiB
	f.Fuzz(func(t *testing.T, file []byte, reseal bool) {
		if reseal {
			file = resealed(file)
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		filter, err := Read(bytes.NewReader(file))
		runtime.ReadMemStats(&after)
		if took := after.TotalAlloc - before.TotalAlloc; took > uint64(1<<20+2*growth*len(file)) {
			t.Errorf("a file of %d bytes took %d of memory", len(file), took)
		}
		if err != nil {
			if !errors.Is(err, ErrCorrupt) && !errors.Is(err, ErrNewer) {
				t.Errorf("an error of no known kind: %v", err)
			}
			return
		}
		if !bytes.HasPrefix(file, encoded(t, filter)) {
			t.Error("accepted bytes that it would not write")
		}
		if filter.Add(file); !filter.Test(file) {
			t.Errorf("a filter of %v forgets a key", filter)
		}
	})
}
