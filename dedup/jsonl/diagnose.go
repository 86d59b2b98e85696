package jsonl

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/kdedup/kdedup/dedup"
)

var (
	errArray  = errors.New("this is a JSON array, not JSON Lines; put each element on a line of its own with: jq -c '.[]' FILE")
	errPretty = errors.New("this is pretty-printed JSON, not JSON Lines; put each value on one line with: jq -c . FILE")
	errUTF16  = errors.New("this line holds U+FFFD or broken UTF-16, which would make different ids look alike; " +
		"convert the file with: iconv -f UTF-16 -t UTF-8 FILE")
)

// readFault returns what was wrong with the reading of a chunk, and how many of its lines come before that.
func readFault(c *chunk) (linesBefore int, err error) {
	switch {
	case errors.Is(c.err, errLineTooLong):
		return 0, fmt.Errorf("%w: the limit is %d MiB; if the input is one JSON array, split it with: jq -c '.[]' FILE",
			c.err, MaxLineLen>>20)
	case errors.Is(c.err, io.ErrUnexpectedEOF):
		return 0, errors.New("the compressed data is cut short; fetch the file again, or wait until it is complete")
	case errors.Is(c.err, zstd.ErrWindowSizeExceeded), errors.Is(c.err, zstd.ErrDecoderSizeExceeded):
		return 0, fmt.Errorf("its zstd window is over %d MiB; pipe it through: zstd -dc --long=31 FILE", maxZstdWindow>>20)
	case c.fromUTF16:
		if before, _, found := bytes.Cut(c.data, []byte("\ufffd")); found {
			return bytes.Count(before, []byte("\n")), errUTF16
		}
	}
	return 0, c.err
}

// layoutCheck refuses an input that is JSON but not JSON Lines. Some lines of such an input can
// pass for events, so finding an id does not prove it sound.
type layoutCheck struct {
	started bool
	// The input so far is one line that holds an array and has no id.
	onlyArray bool
}

func (k *layoutCheck) check(c *chunk) error {
	for _, l := range c.lines {
		if l.blank {
			continue
		}
		if k.started {
			k.onlyArray = false
			return nil
		}
		head := bytes.TrimLeft(c.data, space)
		first, _, _ := bytes.Cut(head, []byte("\n"))
		whole := json.Valid(first)
		k.started, k.onlyArray = true, whole && first[0] == '[' && l.noID != dedup.HasID
		switch {
		case whole || !spansLines(head):
		case first[0] == '[':
			return errArray
		default:
			return errPretty
		}
	}
	return nil
}

func (k *layoutCheck) atEnd() error {
	if k.onlyArray {
		return errArray
	}
	return nil
}

// spansLines tells a value that goes on past the first line from a first line that was truncated.
// A whole line may happen to continue a truncated one, but two in a row cannot.
func spansLines(head []byte) bool {
	if head[0] != '{' && head[0] != '[' {
		return false
	}
	decoder := json.NewDecoder(bytes.NewReader(head))
	err := decoder.Decode(new(json.RawMessage))
	if err == nil {
		return bytes.IndexByte(head[:decoder.InputOffset()], '\n') >= 0
	}
	first, rest, _ := bytes.Cut(bytes.TrimRight(head, space), []byte("\n"))
	loneBracket := len(bytes.TrimRight(first, space)) == 1
	return errors.Is(err, io.ErrUnexpectedEOF) && (loneBracket || bytes.IndexByte(bytes.TrimLeft(rest, space), '\n') >= 0)
}

// noIDSample looks at the first lines that have no id, in case none turns out to have one.
type noIDSample struct {
	lines  int
	start  string // of the first
	hasCR  bool   // inside the first
	fields []string
}

const (
	maxSampleLines  = 100
	maxSampleFields = 40
	maxSampleStart  = 60
)

func (s *noIDSample) add(text []byte) {
	if s.lines++; s.lines > maxSampleLines {
		return
	}
	if s.lines == 1 {
		s.start = string(text[:min(len(text), maxSampleStart)])
		s.hasCR = bytes.IndexByte(text, '\r') >= 0
	}
	for _, field := range dedup.Fields(&dedup.Record{Value: text}) {
		if field != "value" && len(s.fields) < maxSampleFields && !slices.Contains(s.fields, field) {
			s.fields = append(s.fields, field)
		}
	}
}

func (s *noIDSample) explain(rule *dedup.Rule, counts *Counts) error {
	problem := fmt.Sprintf("no line has an id under --id %s (%s)", strings.Join(rule.Parts(), " --id "), counts.NoIDSummary())
	switch {
	case len(s.fields) > 0:
		return fmt.Errorf("%s; choose from the fields seen: %s", problem, strings.Join(s.fields, ", "))
	case strings.Contains(s.start, "\x00"):
		return fmt.Errorf("%s; %s starts %q, so it is binary, or UTF-16 with no byte order mark: convert it to UTF-8 text",
			problem, counts.FirstNoID, s.start)
	case s.hasCR:
		return fmt.Errorf(`%s; lines end in a carriage return alone: convert them with: tr '\r' '\n' < FILE`, problem)
	}
	return fmt.Errorf("%s; %s starts %q: give one JSON object a line, or compare whole lines with --id value",
		problem, counts.FirstNoID, s.start)
}
