package checkpoint

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

var (
	update     = flag.Bool("update", false, "rewrite the golden files")
	testFormat = Format{Magic: "TEST", Version: 2}
)

func randomBytes(n int) []byte {
	p := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(p) // never fails
	return p
}

// writing gives a body that writes p in uneven pieces.
func writing(p []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		for piece := range slices.Chunk(p, 100_003) {
			if _, err := w.Write(piece); err != nil {
				return err
			}
		}
		return nil
	}
}

func collecting(p *[]byte) func(io.Reader) error {
	return func(r io.Reader) (err error) {
		*p, err = io.ReadAll(r)
		return err
	}
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func encoded(tb testing.TB, body []byte) []byte {
	var file bytes.Buffer
	must(tb, encode(&file, testFormat, writing(body)))
	return file.Bytes()
}

func TestRoundTrip(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state")
	for _, size := range []int{0, 1, maxPayload - 1, maxPayload, maxPayload + 1, 3*maxPayload + 7} {
		var got []byte
		must(t, Write(path, testFormat, writing(randomBytes(size))))
		must(t, Read(path, testFormat, collecting(&got)))
		if !bytes.Equal(got, randomBytes(size)) {
			t.Errorf("%d bytes came back changed", size)
		}
	}
	info, err := os.Stat(path)
	must(t, err)
	if info.Mode() != 0o600 {
		t.Errorf("mode is %v, want 0600", info.Mode())
	}
}

func TestGoldenFile(t *testing.T) {
	const path, body = "testdata/golden.checkpoint", "the body"
	if *update {
		must(t, Write(path, testFormat, writing([]byte(body))))
	}
	golden, err := os.ReadFile(path)
	must(t, err)
	if got := encoded(t, []byte(body)); !bytes.Equal(got, golden) {
		t.Errorf("wrote %x, want %x", got, golden)
	}
	var got []byte
	if must(t, Read(path, testFormat, collecting(&got))); string(got) != body {
		t.Errorf("read %q, want %q", got, body)
	}
}

func TestReadNamesTheFault(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state")
	must(t, Write(path, testFormat, writing([]byte("body"))))
	for _, c := range []struct {
		path   string
		format Format
		want   error
	}{
		{path + "-missing", testFormat, fs.ErrNotExist},
		{path, Format{"TEST", 1}, ErrNewer},
		{path, Format{"TEST", 3}, ErrOlder},
		{path, Format{"ELSE", 2}, ErrCorrupt},
	} {
		err := Read(c.path, c.format, func(io.Reader) error { return errors.New("the body was called") })
		if !errors.Is(err, c.want) {
			t.Errorf("%v: %v, want %v", c.format, err, c.want)
		}
	}
	cause := errors.New("not what I expected")
	if err := Read(path, testFormat, func(io.Reader) error { return cause }); !errors.Is(err, cause) {
		t.Errorf("the body's error became %v", err)
	}
	if Write(path, Format{Magic: "TOO LONG"}, writing(nil)) == nil {
		t.Error("wrote a magic that is not 4 bytes")
	}
}

func wantCorrupt(t *testing.T, what string, at int, file, body []byte) {
	t.Helper()
	var got []byte
	for name, read := range map[string]func(io.Reader) error{
		"reads all":       collecting(&got),
		"reads nothing":   func(io.Reader) error { return nil },
		"hides the error": func(r io.Reader) error { _, _ = io.Copy(io.Discard, r); return io.EOF },
	} {
		if err := decode(bytes.NewReader(file), testFormat, read); !errors.Is(err, ErrCorrupt) {
			t.Fatalf("%s at %d, with a body that %s: %v", what, at, name, err)
		}
	}
	if !bytes.HasPrefix(body, got) {
		t.Fatalf("%s at %d: the body saw damaged bytes", what, at)
	}
}

func TestEveryFlipAndCutIsCorrupt(t *testing.T) {
	body := randomBytes(100)
	file := encoded(t, body)
	for i := range file {
		wantCorrupt(t, "cut", i, file[:i], body)
		for bit := range 8 {
			flipped := slices.Clone(file)
			flipped[i] ^= 1 << bit
			wantCorrupt(t, "flipped bit", i, flipped, body)
		}
	}
	wantCorrupt(t, "trailing byte", len(file), append(file, 0), body)
}

func TestFramesAreTiedToTheirPlace(t *testing.T) {
	body := randomBytes(3 * maxPayload)
	file := encoded(t, body)
	const start = headerSize + sumSize
	pieces := append([][]byte{file[:start]}, slices.Collect(slices.Chunk(file[start:], lengthSize+maxPayload+sumSize))...)
	for i, order := range [][]int{{0, 2, 1, 3, 4}, {0, 1, 3, 2, 4}, {0, 1, 3, 4}, {0, 1, 2, 4}, {0, 4}, {0, 1, 1, 2, 3, 4}, {0, 1, 2, 3}} {
		var moved []byte
		for _, piece := range order {
			moved = append(moved, pieces[piece]...)
		}
		wantCorrupt(t, "order", i, moved, body)
	}
}

func TestWriteLeavesOnlyItsFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "state")
	for _, name := range []string{"state.tmp-123", "state.tmp-notes", "other.tmp-123"} {
		must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	must(t, Write(path, testFormat, writing([]byte("old"))))
	cause := errors.New("changed my mind")
	if err := Write(path, testFormat, func(io.Writer) error { return cause }); !errors.Is(err, cause) {
		t.Errorf("the body's error became %v", err)
	}
	var got []byte
	must(t, Read(path, testFormat, collecting(&got)))
	names, err := osDisk{}.List(dir)
	must(t, err)
	slices.Sort(names)
	if want := []string{"other.tmp-123", "state", "state.tmp-notes"}; string(got) != "old" || !slices.Equal(names, want) {
		t.Errorf("the file holds %q among %v, want the old one among %v", got, names, want)
	}
}

// resealed repairs every checksum that the lengths lead to, and returns the payloads that it passed.
func resealed(file []byte) (sealed, body []byte) {
	sealed = slices.Clone(file)
	var sum runningSum
	for rest, size := sealed, headerSize; len(rest) >= size+sumSize; {
		binary.LittleEndian.PutUint32(rest[size:], sum.add(rest[:size]))
		if len(rest) < len(sealed) {
			body = append(body, rest[lengthSize:size]...)
		}
		if rest = rest[size+sumSize:]; len(rest) >= lengthSize {
			size = lengthSize + int(binary.LittleEndian.Uint32(rest)%(2*maxPayload))
		}
	}
	return sealed, body
}

func FuzzDecode(f *testing.F) {
	f.Add(encoded(f, nil))
	f.Add(encoded(f, []byte("the body")))
	f.Add([]byte("TEST\x02\x00sum.\x01\x00\x00\x00asum.\x02\x00\x00\x00bcsum.\x00\x00\x00\x00sum."))
	f.Fuzz(func(t *testing.T, file []byte) {
		sealed, want := resealed(file)
		var body []byte
		switch err := decode(bytes.NewReader(sealed), testFormat, collecting(&body)); {
		case !bytes.HasPrefix(want, body), err == nil && len(body) != len(want):
			t.Errorf("read %q from frames that hold %q, error %v", body, want, err)
		case err != nil && !errors.Is(err, ErrCorrupt) && !errors.Is(err, ErrNewer) && !errors.Is(err, ErrOlder):
			t.Errorf("an error of no known kind: %v", err)
		}
		if !bytes.Equal(file, sealed) && decode(bytes.NewReader(file), testFormat, collecting(&body)) == nil {
			t.Error("accepted a wrong checksum")
		}
		if err := decode(bytes.NewReader(encoded(t, file)), testFormat, collecting(&body)); err != nil || !bytes.Equal(body, file) {
			t.Errorf("as a body it came back as %q, error %v", body, err)
		}
	})
}
