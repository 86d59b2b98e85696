package jsonl

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/kdedup/kdedup/dedup"
)

var errLineTooLong = errors.New("line is too long")

// reader cuts inputs into chunks. A fault travels as the last chunk, so that it is reported after
// the lines before it, with its line number.
type reader struct {
	pool *chunkPool
	rule *dedup.Rule
	emit func(*chunk)

	source source // of the chunks being read
}

func (r *reader) readAll(ctx context.Context, inputs []Input) {
	for i := range inputs {
		r.source = source{input: &inputs[i]}
		if err := r.readInput(ctx, &inputs[i]); err != nil {
			if c, cancelled := r.pool.get(ctx, 0); cancelled == nil {
				c.source, c.err = r.source, err
				r.emit(c)
			}
			return
		}
	}
}

func (r *reader) readInput(ctx context.Context, input *Input) error {
	file, err := input.Open()
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // only read
	plain, layers, err := decompress(file)
	for _, layer := range layers {
		defer layer.Close() //nolint:errcheck // Read has reported any fault
	}
	if err != nil {
		return err
	}
	text, fromUTF16, err := decodeText(plain)
	if err != nil {
		return err
	}
	layout := input.Layout
	if layout == Auto {
		start := lookahead{in: text}
		layout, err = findLayout(&start, r.rule)
		if err != nil {
			return err
		}
		if layout == Lines && takesAnyLine(r.rule) && startsBinary(&start) {
			return errBinary
		}
		r.source.separates = layout == Lines
		text = start.fromStart()
	}
	r.source.fromUTF16, r.source.fromValues = fromUTF16, layout != Lines
	if layout == Lines {
		return r.cutLines(ctx, text)
	}
	return readValues(text, layout, func(lines []byte) error { return r.emitCopy(ctx, lines) })
}

func (r *reader) emitCopy(ctx context.Context, lines []byte) error {
	c, err := r.pool.get(ctx, len(lines))
	if err != nil {
		return err
	}
	c.source, c.data = r.source, append(c.data, lines...)
	r.emit(c)
	return nil
}

func (r *reader) cutLines(ctx context.Context, text io.Reader) (err error) {
	var unfinished []byte // the start of a line, left over from the last chunk
	for err == nil {
		var c *chunk
		if c, err = r.pool.get(ctx, min(4*len(unfinished), MaxLineLen)); err != nil {
			return err
		}
		c.source = r.source
		c.data, err = readLines(text, append(c.data, unfinished...))
		whole := bytes.LastIndexByte(c.data, '\n') + 1
		if len(c.data)-whole >= MaxLineLen {
			r.pool.put(c)
			return errLineTooLong
		}
		c.data, unfinished = c.data[:whole], append(unfinished[:0], c.data[whole:]...)
		if whole > 0 {
			r.emit(c)
		} else {
			r.pool.put(c)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// readLines reads into buf until a line ends or buf is full. It asks for no more once it has a
// line, since a pipe may not have more for a long time. It ends a last line that has no newline.
func readLines(r io.Reader, buf []byte) ([]byte, error) {
	for len(buf) < cap(buf) {
		n, err := r.Read(buf[len(buf):min(len(buf)+chunkSize, cap(buf))]) // or a long line's chunk would fill up with short ones
		ended := bytes.IndexByte(buf[len(buf):len(buf)+n], '\n') >= 0
		buf = buf[:len(buf)+n]
		if errors.Is(err, io.EOF) && len(buf) > 0 && buf[len(buf)-1] != '\n' {
			buf = append(buf, '\n')
		}
		if ended || err != nil {
			return buf, err
		}
	}
	return buf, nil
}
