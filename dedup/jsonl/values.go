package jsonl

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

var (
	errValueTooLong = fmt.Errorf("it is over the limit of %d MiB; if it wraps an array of events, "+
		"take them out with: jq -c '.FIELD[]' FILE", MaxLineLen>>20)
	errJSONCutShort = errors.New("the JSON is cut short; fetch the file again, or wait until it is complete")
	errNotArray     = errors.New("this is outside any array; if each top-level value is an event, pass --layout values")
)

// valueReadSize leaves room in a chunk for the lines of one read and the value that was begun before it.
const valueReadSize = chunkSize / 2

// valueReader turns JSON values into lines. It holds one value at a time, however long an array is.
type valueReader struct {
	in   io.Reader
	emit func(lines []byte) error

	decoder *json.Decoder
	read    int64 // from in
	readErr error
	value   json.RawMessage
	lines   bytes.Buffer
}

func readValues(in io.Reader, layout Layout, emit func(lines []byte) error) error {
	v := &valueReader{in: in, emit: emit}
	v.decoder = json.NewDecoder(bufio.NewReaderSize(readerFunc(v.fill), valueReadSize))
	var err error
	if layout == Values {
		err = v.copyValues()
	} else {
		err = v.copyArrays(layout)
	}
	if flushErr := v.flush(); flushErr != nil {
		return flushErr
	}
	return v.explain(err)
}

// fill passes on the finished lines before it reads, since a pipe may not have more for a long time.
func (v *valueReader) fill(p []byte) (n int, err error) {
	if v.readErr == nil {
		v.readErr = v.flush()
	}
	if v.readErr == nil && v.read-v.decoder.InputOffset() > MaxLineLen {
		v.readErr = errValueTooLong
	}
	if v.readErr == nil {
		n, v.readErr = v.in.Read(p[:min(len(p), valueReadSize)])
		v.read += int64(n)
	}
	return n, v.readErr
}

func (v *valueReader) flush() error {
	if v.lines.Len() == 0 {
		return nil
	}
	defer v.lines.Reset()
	return v.emit(v.lines.Bytes())
}

func (v *valueReader) copyValue() error {
	if err := v.decoder.Decode(&v.value); err != nil {
		return err
	}
	if len(v.value) >= MaxLineLen {
		return errValueTooLong
	}
	if err := json.Compact(&v.lines, v.value); err != nil {
		return err
	}
	return v.lines.WriteByte('\n')
}

// copyValues returns io.EOF at a proper end, as copyArrays does.
func (v *valueReader) copyValues() (err error) {
	for err == nil {
		err = v.copyValue()
	}
	return err
}

func (v *valueReader) copyArrays(layout Layout) error {
	for arrays := 0; ; arrays++ {
		token, err := v.decoder.Token()
		switch {
		case err != nil:
			return err
		case token != json.Delim('['):
			return errNotArray
		case layout == oneArray && arrays > 0:
			return fmt.Errorf("a second array begins here, so %w", errAmbiguous)
		}
		for err == nil && v.decoder.More() {
			err = v.copyValue()
		}
		if err == nil {
			_, err = v.decoder.Token() // the closing bracket
		}
		if errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		}
		if err != nil {
			return err
		}
	}
}

func (v *valueReader) explain(err error) error {
	var syntax *json.SyntaxError
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case errors.Is(err, io.ErrUnexpectedEOF) && errors.Is(v.readErr, io.EOF):
		return errJSONCutShort
	case errors.As(err, &syntax):
		return fmt.Errorf("this is not valid JSON: %w; mend it, or pass --layout lines if each line is an event", err)
	}
	return err
}
