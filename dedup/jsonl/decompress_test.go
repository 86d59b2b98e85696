package jsonl

import (
	"archive/tar"
	"archive/zip"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/pierrec/lz4/v4"
)

// abaInBzip2 is spelt out because Go has no writer of bzip2.
const abaInBzip2 = "\x42\x5a\x68\x39\x31\x41\x59\x26\x53\x59\x64\xdb\x03\x27\x00\x00\x0c\xd9\xf4\x80\x10\x10\x00\x00\x10" +
	"\x04\x20\x00\x0a\x40\x00\x00\x40\x80\x20\x08\x00\x40\x00\x20\x00\x22\x3d\x48\xd3\x69\x34\xd0\x80\x68" +
	"\x02\x48\x24\x56\xc8\x45\x0e\x50\xe7\x6f\x31\xa0\xf8\xbb\x92\x29\xc2\x84\x83\x26\xd8\x19\x38"

func lz4ed(text string, options ...lz4.Option) string {
	var buf strings.Builder
	w := lz4.NewWriter(&buf)
	must(0, w.Apply(options...))
	must(io.WriteString(w, text))
	must(0, w.Close())
	return buf.String()
}

func snappied(text string) string {
	var buf strings.Builder
	w := s2.NewWriter(&buf, s2.WriterSnappyCompat())
	must(io.WriteString(w, text))
	must(0, w.Close())
	return buf.String()
}

func TestCompressedFilesGiveThePlainResult(t *testing.T) {
	zeros := strings.Repeat("\x00", 100_000)
	for name, file := range map[string]string{
		"bzip2":                 abaInBzip2,
		"bzip2, joined by cat":  "BZh9\x17rE8P\x90\x00\x00\x00\x00" + abaInBzip2 + abaInBzip2,
		"lz4":                   lz4ed(aba),
		"lz4, legacy":           lz4ed(aba, lz4.LegacyOption(true)),
		"lz4, joined by cat":    lz4ed(a+"\n") + lz4ed(aba),
		"snappy, joined by cat": snappied(a+"\n") + snappied(aba),
		"a skippable frame":     "\x5e\x2a\x4d\x18\x01\x00\x00\x00x" + zstded(aba),
		"gzip and one zero":     gzipped(aba) + "\x00",
		"gzip and many zeros":   gzipped(aba) + zeros,
		"zeros between members": gzipped(a+"\n") + zeros + gzipped("") + gzipped(aba) + zeros,
		"compressed twice":      gzipped(zstded(aba)),
		"a compressed array":    gzipped("["+a+","+b+","+a+"]") + zeros,
	} {
		if got, err := filterText(t, "value", file); err != nil || got != ab {
			t.Errorf("%s: %q (%v), want %q", name, got, err, ab)
		}
	}
}

func TestTextThatStartsLikeAMagicNumberIsText(t *testing.T) {
	for _, file := range []string{"BZh9 is a code\n", "PK\n", "7z\n", "]\n", "a\x01b\x01é\n", "\x1b[1mcaf\xe9 noir\n", "text\n\x00\n", strings.Repeat("m", tarMagicAt) + "ustard\n"} {
		if got, err := filterText(t, "value", file); err != nil || got != file {
			t.Errorf("%q gives %q (%v)", file, got, err)
		}
	}
}

func TestOtherFormatsAreRefusedByName(t *testing.T) {
	var zipped, tarred strings.Builder
	z := zip.NewWriter(&zipped)
	must(io.WriteString(must(z.Create("a.jsonl")), aba))
	must(0, z.Close())
	w := tar.NewWriter(&tarred)
	must(0, w.WriteHeader(&tar.Header{Name: "a.jsonl", Size: int64(len(aba))}))
	must(io.WriteString(w, aba))
	must(0, w.Close())
	for _, c := range []struct{ file, want string }{
		{"\xfd7zXZ\x00\x00\x04\xe6\xd6\xb4\x46", "compressed with xz, which is not read; unpack it into a pipe with: xz -dc"},
		{"Obj\x01\x04\x16avro.schema", "Avro container"},
		{"\x82SNAPPY\x00\x00\x00\x00\x01" + aba, "binary data"},
		{"PAR1\x15\x04\x15\x00" + aba, "binary data"},
		{"\xab\x56\n\xca\x4c\x51\xb2\x02\xe5\x05\x84\x15", "binary data"},
		{"{\x00}\x00\n\x00", "UTF-16 with no byte order mark"},
		{zipped.String(), "unzip -p"},
		{tarred.String(), "tar -xOf"},
		{gzipped(tarred.String()), "tar -xOf"},
		{gzipped(gzipped(gzipped(gzipped(gzipped(aba))))), "more than 4 times"},
		{gzipped("") + "\x00\x00and then some text", "followed by something else"},
	} {
		if got, err := filterText(t, "value", c.file); err == nil || !strings.Contains(err.Error(), c.want) || got != "" {
			t.Errorf("wrote %q: %v, want %q", got, err, c.want)
		}
	}
}

func TestACompressedFileCutAnywhereIsRefused(t *testing.T) {
	for name, c := range map[string]struct {
		file  string
		magic int
	}{"gzip": {gzipped(aba), 2}, "bzip2": {abaInBzip2, 10}, "lz4": {lz4ed(aba), 4}} {
		seen := newExact(t)
		for length := c.magic; length < len(c.file); length++ {
			_, err := Filter(t.Context(), io.Discard, inputsOf(strings.NewReader(c.file[:length])), ruleOf("value"), seen)
			if err == nil || !strings.Contains(err.Error(), "cut short") {
				t.Errorf("%d of %d bytes of %s: %v", length, len(c.file), name, err)
			}
		}
	}
}
