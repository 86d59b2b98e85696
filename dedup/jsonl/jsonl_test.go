package jsonl

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"github.com/kdedup/kdedup/dedup"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func inputsOf(readers ...io.Reader) (inputs []Input) {
	for i, r := range readers {
		open := func() (io.ReadCloser, error) { return io.NopCloser(r), nil }
		inputs = append(inputs, Input{Name: fmt.Sprint("file", i+1), Open: open})
	}
	return inputs
}

func newExact(tb testing.TB) Seen {
	store := must(dedup.Open(tb.TempDir(), dedup.Options{Window: dedup.Forever, Buffer: 5000}))
	tb.Cleanup(func() {
		if err := store.Close(); err != nil {
			tb.Error(err)
		}
	})
	return Exact(store)
}

func ruleOf(part string) *dedup.Rule { return must(dedup.ParseRule([]string{part})) }

func filterText(t *testing.T, part string, files ...string) (string, error) {
	var readers []io.Reader
	for _, file := range files {
		readers = append(readers, strings.NewReader(file))
	}
	var out strings.Builder
	_, err := Filter(t.Context(), &out, inputsOf(readers...), ruleOf(part), newExact(t))
	return out.String(), err
}

func gzipped(text string) string {
	var buf strings.Builder
	w := gzip.NewWriter(&buf)
	must(io.WriteString(w, text))
	must(0, w.Close())
	return buf.String()
}

func zstded(text string) string {
	return string(must(zstd.NewWriter(nil)).EncodeAll([]byte(text), nil))
}

func utf16ed(order unicode.Endianness, text string) string {
	return must(unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text))
}

const (
	a, b = `{"id":"é"}`, `{"id":"😀"}`
	aba  = a + "\n" + b + "\n" + a + "\n"
	ab   = a + "\n" + b + "\n"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for name, c := range map[string]struct {
		files []string
		want  string
	}{
		"plain":                 {[]string{aba}, ab},
		"empty":                 {[]string{"", "\n", utf8Mark, gzipped("")}, ""},
		"CRLF":                  {[]string{a + "\r\n" + b + "\r\n" + a + "\n"}, a + "\r\n" + b + "\r\n"},
		"byte order marks":      {[]string{utf8Mark + a + "\n", utf8Mark + b + "\n" + utf8Mark + a}, ab},
		"UTF-16LE":              {[]string{utf16ed(unicode.LittleEndian, aba)}, ab},
		"UTF-16BE":              {[]string{utf16ed(unicode.BigEndian, aba)}, ab},
		"blank lines":           {[]string{"\n \t\r\n" + a + "\n\n" + b + "\n  "}, ab},
		"no final newline":      {[]string{a, a + "\n" + b}, ab},
		"gzip, joined by cat":   {[]string{gzipped(a+"\n") + gzipped(aba)}, ab},
		"zstd":                  {[]string{zstded(aba)}, ab},
		"pzstd":                 {[]string{"\x50\x2a\x4d\x18\x04\x00\x00\x00...." + zstded(aba)}, ab},
		"compressed UTF-16":     {[]string{gzipped(utf16ed(unicode.LittleEndian, aba))}, ab},
		"Latin-1":               {[]string{"{\"id\":\"\xe9\"}\n{\"id\":\"\xe8\"}\n{\"id\":\"\xe9\"}\n"}, "{\"id\":\"\xe9\"}\n{\"id\":\"\xe8\"}\n"},
		"first line cut":        {[]string{`{"id":"é","x":"cu` + "\n" + aba}, `{"id":"é","x":"cu` + "\n" + ab},
		"first line cut at ':'": {[]string{`{"id":` + "\n" + aba}, `{"id":` + "\n" + ab},
		"a stray array":         {[]string{"[1]\n" + aba}, "[1]\n" + ab},
		"a late first id":       {[]string{strings.Repeat("{}\n", 200_000) + aba}, strings.Repeat("{}\n", 200_000) + ab},
	} {
		if got, err := filterText(t, "json:id", c.files...); err != nil || got != c.want {
			t.Errorf("%s: %.200q (%v), want %.200q", name, got, err, c.want)
		}
	}
}

func TestWholeLinesAreComparedWithoutTheirEnding(t *testing.T) {
	if got, err := filterText(t, "value", "[info] a\r\n[info] a\n[info] a \n[info] a"); err != nil || got != "[info] a\r\n[info] a \n" {
		t.Errorf("%q (%v)", got, err)
	}
}

func TestRefusalsNameCauseAndFixAndWriteNothing(t *testing.T) {
	for name, c := range map[string]struct{ file, want string }{
		"misspelt":            {`{"ID":1,"meta":{"id":2}}` + "\n" + `{"ID":1,"x":2}`, "(missing 2); choose from the fields seen: json:ID, json:meta.id, json:x"},
		"CSV":                 {"id,name\n1,a\n", `file1:1 starts "id,name"`},
		"carriage returns":    {"#\r" + a + "\r" + b + "\r", "carriage return"},
		"UTF-16 with no mark": {utf16ed(unicode.LittleEndian, aba)[2:], "UTF-16 with no byte order mark"},
		"broken UTF-16":       {utf16ed(unicode.LittleEndian, ab) + "\x00\xd8\n\x00", "file1:3: this line holds U+FFFD or broken UTF-16"},
		"gzip header cut":     {gzipped(aba)[:5], "cut short"},
		"zstd cut":            {zstded(aba)[:20], "cut short"},
		"huge zstd window":    {zstdMagic + "\x00\xa0\x01\x00\x00", "--long"},
	} {
		if got, err := filterText(t, "json:id", c.file); err == nil || !strings.Contains(err.Error(), c.want) || got != "" {
			t.Errorf("%s: wrote %.50q: %v, want %q", name, got, err, c.want)
		}
	}
}

func TestAFaultComesAfterTheLinesBeforeIt(t *testing.T) {
	file := gzipped(aba + `{"id":"half`)
	for name, c := range map[string]struct{ file, want string }{
		"cut short":    {file[:len(file)-4], "file2:4: the compressed data is cut short"},
		"bad checksum": {file[:len(file)-8] + "12345678", "file2:4: gzip: invalid checksum"},
	} {
		if got, err := filterText(t, "json:id", a, c.file); err == nil || !strings.Contains(err.Error(), c.want) || got != ab {
			t.Errorf("%s: wrote %q: %v, want %q", name, got, err, c.want)
		}
	}
}

func TestLineLimit(t *testing.T) {
	longest := strings.Repeat("x", MaxLineLen-1) + "\n"
	in := io.MultiReader(strings.NewReader(longest), strings.NewReader("x"), strings.NewReader(longest))
	counts, err := Filter(t.Context(), io.Discard, inputsOf(in), ruleOf("value"), newExact(t))
	if counts.Kept != 1 || !errors.Is(err, errLineTooLong) || !strings.HasPrefix(err.Error(), "file1:2: ") {
		t.Errorf("kept %d: %v", counts.Kept, err)
	}
}

// unevenReader gives reads of any size, as a pipe does.
type unevenReader struct {
	io.Reader
	rng *rand.Rand
}

func (r unevenReader) Read(p []byte) (int, error) {
	return r.Reader.Read(p[:min(len(p), 1+r.rng.IntN(1<<r.rng.IntN(21)))])
}

func TestAgainstAMap(t *testing.T) {
	for seed := range uint64(2) {
		rng := rand.New(rand.NewPCG(seed, 7))
		var (
			readers    []io.Reader
			want, got  bytes.Buffer
			wantCounts Counts
		)
		seen := map[int]bool{}
		for f := range 3 {
			var file bytes.Buffer
			for n := range 10_000 {
				id, padding := rng.IntN(20_000), rng.IntN(30)
				if rng.IntN(8000) == 0 {
					padding = rng.IntN(5 * chunkSize)
				}
				line := fmt.Sprintf(`{"id":%d,"pad":"%s"}`+"\n", id, strings.Repeat("x", padding))
				switch {
				case n%997 == 500:
					file.WriteString("\n")
					wantCounts.Blank++
					continue
				case n%991 == 600:
					line = line[1:]
					if wantCounts.NoID[dedup.NoIDInvalidJSON]++; wantCounts.FirstNoID == "" {
						wantCounts.FirstNoID = fmt.Sprintf("file%d:%d", f+1, n+1)
					}
				case seen[id]:
					file.WriteString(line)
					wantCounts.Dropped++
					continue
				default:
					seen[id] = true
				}
				file.WriteString(line)
				want.WriteString(line)
				wantCounts.Kept++
			}
			readers = append(readers, unevenReader{&file, rng})
		}
		readers[0] = iotest.DataErrReader(readers[0])
		wantCounts.Read = wantCounts.Kept + wantCounts.Dropped

		set := newExact(t)
		if seed%2 == 1 {
			set = must(dedup.NewApproximate(1e-9))
		}
		counts, err := Filter(t.Context(), &got, inputsOf(readers...), ruleOf("json:id"), set)
		if err != nil || counts != wantCounts || !bytes.Equal(got.Bytes(), want.Bytes()) {
			t.Errorf("seed %d: %d bytes and %+v (%v), want %d bytes and %+v", seed, got.Len(), counts, err, want.Len(), wantCounts)
		}
	}
}

// start runs Filter between two pipes that the test holds open.
func start(ctx context.Context, t *testing.T) (in io.Writer, out *io.PipeReader, done <-chan error) {
	inReader, inWriter := io.Pipe()
	out, outWriter := io.Pipe()
	t.Cleanup(func() { must(0, errors.Join(inWriter.Close(), out.Close())) })
	seen, result := newExact(t), make(chan error, 1)
	go func() {
		_, err := Filter(ctx, outWriter, inputsOf(inReader), ruleOf("json:id"), seen)
		result <- err
	}()
	return inWriter, out, result
}

func TestLinesComeOutWhileTheInputIsOpen(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	in, out, done := start(ctx, t)
	lines := bufio.NewReader(out)
	for _, c := range []struct{ send, want string }{{"1\n", "1\n"}, {a + "\n", a + "\n"}, {a + "\n" + b + "\n{", b + "\n"}} {
		must(io.WriteString(in, c.send))
		if got := must(lines.ReadString('\n')); got != c.want {
			t.Errorf("sent %q and got %q, want %q", c.send, got, c.want)
		}
	}
	must(io.WriteString(in, "}\n"))
	must(out.Read(make([]byte, 1))) // now both the read and the write are blocked
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Errorf("after cancelling: %v", err)
	}
}

func TestAFailedWriteEndsTheRunWhileTheInputIsOpen(t *testing.T) {
	in, out, done := start(t.Context(), t)
	must(0, out.Close())
	must(io.WriteString(in, ab))
	if err := <-done; !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("%v, want the write's error", err)
	}
}

func BenchmarkFilter(b *testing.B) {
	rng := rand.New(rand.NewPCG(1, 1))
	var file []byte
	for range 100_000 {
		file = fmt.Appendf(file, `{"id":"%016x%016x"%s}`+"\n", rng.Uint64(), rng.Uint64(), strings.Repeat(`,"name":"a typical value"`, 20))
	}
	b.SetBytes(int64(len(file)))
	for b.Loop() {
		must(Filter(b.Context(), io.Discard, inputsOf(bytes.NewReader(file)), ruleOf("json:id"), newExact(b)))
	}
}
