package jsonl

import (
	"bufio"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

const (
	zstdMagic = "\x28\xb5\x2f\xfd"

	tarMagicAt = 257

	maxZstdWindow = 128 << 20 // the zstd command's own default limit
	maxLayers     = 4         // of compression; an archive can be made to hold itself
)

var errAfterGzip = errors.New("the gzip data is followed by something else; gzip -dc FILE gives what comes before that")

// An opener undoes one format.
type opener func(*bufio.Reader) (io.ReadCloser, error)

// openers has the formats by their first bytes, and not by a file's name, so that a pipe works too.
var openers = func() map[string]opener {
	formats := map[string]opener{
		"\x1f\x8b":               openGzip,
		zstdMagic:                openZstd,
		"\xff\x06\x00\x00sNaPpY": openSnappy,
		"\xff\x06\x00\x00S2sTwO": openSnappy,
		"\x04\x22\x4d\x18":       openLZ4,
		"\x02\x21\x4c\x18":       openLZ4, // lz4 -l
		"\xfd7zXZ\x00":           refuse("compressed with xz", "xz -dc FILE"),
		"\x5d\x00\x00":           refuse("compressed with lzma", "xz -dc FILE"),
		"\x1f\x9d":               refuse("compressed with compress", "gzip -dc FILE"),
		"PK\x03\x04":             refuse("a zip archive", "unzip -p FILE"),
		"PK\x05\x06":             refuse("a zip archive", "unzip -p FILE"), // an empty one
		"7z\xbc\xaf\x27\x1c":     refuse("a 7z archive", "7z x -so FILE"),
		"Rar!\x1a\x07":           refuse("a rar archive", "unrar p FILE"),
		"LZIP\x01":               refuse("compressed with lzip", "lzip -dc FILE"),
		"\x89LZO\x00":            refuse("compressed with lzop", "lzop -dc FILE"),
		"\x78\x9c":               refuse("compressed with zlib", "pigz -dc < FILE"),
		"Obj\x01":                refuse("an Avro container file", "avro-tools tojson FILE"),
	}
	for _, first := range "PQRSTUVWXYZ[\\]^_" { // a skippable frame, which pzstd starts with
		formats[string(first)+"\x2a\x4d\x18"] = openZstd
	}
	// A line of text may well start with BZh, so the magic of the first block, or of the end, counts too.
	for _, level := range "123456789" {
		formats["BZh"+string(level)+"1AY&SY"] = openBzip2
		formats["BZh"+string(level)+"\x17rE8P\x90"] = openBzip2
	}
	return formats
}()

// decompress undoes every layer of compression. Its caller closes the layers, even after an error.
func decompress(r io.Reader) (plain io.Reader, layers []io.Closer, err error) {
	magics := slices.Collect(maps.Keys(openers))
	for len(layers) <= maxLayers {
		in, magic, err := sniff(r, magics...)
		switch {
		case err != nil:
			return nil, layers, err
		case magic == "" && isTar(in):
			return nil, layers, refusal("a tar archive", "tar -xOf FILE")
		case magic == "":
			return in, layers, nil
		}
		layer, err := openers[magic](in)
		if err != nil {
			return nil, layers, err
		}
		r, layers = layer, append(layers, layer)
	}
	return nil, layers, fmt.Errorf("this is compressed more than %d times over; decompress it first", maxLayers)
}

// isTar looks only at what has arrived, since a short first line must not be held up.
func isTar(in *bufio.Reader) bool {
	head, _ := in.Peek(in.Buffered()) // which cannot fail
	magic := string(head[min(len(head), tarMagicAt):])
	return strings.HasPrefix(magic, "ustar\x00") || strings.HasPrefix(magic, "ustar  \x00")
}

func refusal(format, command string) error {
	return fmt.Errorf("this is %s, which is not read; unpack it into a pipe with: %s", format, command)
}

func refuse(format, command string) opener {
	return func(*bufio.Reader) (io.ReadCloser, error) { return nil, refusal(format, command) }
}

func openZstd(in *bufio.Reader) (io.ReadCloser, error) {
	decoder, err := zstd.NewReader(in, zstd.WithDecoderMaxWindow(maxZstdWindow))
	if err != nil {
		return nil, err
	}
	return decoder.IOReadCloser(), nil
}

func openLZ4(in *bufio.Reader) (io.ReadCloser, error) { return io.NopCloser(lz4.NewReader(in)), nil }

// openSnappy reads snappy's framing format, and that of S2, which extends it.
func openSnappy(in *bufio.Reader) (io.ReadCloser, error) { return io.NopCloser(s2.NewReader(in)), nil }

func openBzip2(in *bufio.Reader) (io.ReadCloser, error) {
	return io.NopCloser(bzip2.NewReader(in)), nil
}

func openGzip(in *bufio.Reader) (io.ReadCloser, error) {
	member, err := gzip.NewReader(in)
	if err != nil {
		return nil, err
	}
	member.Multistream(false)
	return io.NopCloser(&gzipMembers{in: in, member: member}), nil
}

// gzipMembers reads one member after another, and passes over the zeros that pad a file to a whole block.
type gzipMembers struct {
	in     *bufio.Reader
	member *gzip.Reader
	err    error
}

func (g *gzipMembers) Read(p []byte) (n int, err error) {
	for n == 0 && len(p) > 0 && g.err == nil {
		n, err = g.member.Read(p)
		switch {
		case !errors.Is(err, io.EOF):
			g.err = err
		case n == 0: // or the last bytes of a member would wait for the next one
			g.err = g.nextMember()
		}
	}
	return n, g.err
}

func (g *gzipMembers) nextMember() error {
	for {
		next, err := g.in.Peek(1)
		if err != nil {
			return err
		}
		if next[0] != 0 {
			break
		}
		_, _ = g.in.Discard(1) // it is in the buffer
	}
	err := g.member.Reset(g.in)
	g.member.Multistream(false)
	if errors.Is(err, gzip.ErrHeader) {
		return errAfterGzip
	}
	return err
}
