package jsonl

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/kdedup/kdedup/dedup"
)

var errUTF16 = errors.New("this line holds U+FFFD or broken UTF-16, which would make different ids look alike; " +
	"convert the file with: iconv -f UTF-16 -t UTF-8 FILE")

// readFault returns what was wrong with the reading of a chunk, and how many of its lines come before that.
func readFault(c *chunk) (linesBefore int, err error) {
	switch {
	case errors.Is(c.err, errLineTooLong):
		return 0, fmt.Errorf("%w: the limit is %d MiB; if it holds many events, pass --layout values or --layout elements",
			c.err, MaxLineLen>>20)
	case errors.Is(c.err, io.ErrUnexpectedEOF):
		return 0, errors.New("the compressed data is cut short; fetch the file again, or wait until it is complete")
	case errors.Is(c.err, zstd.ErrWindowSizeExceeded), errors.Is(c.err, zstd.ErrDecoderSizeExceeded):
		return 0, fmt.Errorf("its zstd window is over %d MiB; pipe it through: zstd -dc --long=31 FILE", maxZstdWindow>>20)
	case c.source.fromUTF16:
		if before, _, found := bytes.Cut(c.data, []byte("\ufffd")); found {
			return bytes.Count(before, []byte("\n")), errUTF16
		}
	}
	return 0, c.err
}

// noIDSample looks at the first lines that have no id, in case none turns out to have one.
type noIDSample struct {
	lines  int
	start  string // of the first
	hasCR  bool   // inside the first
	fields []string
	list   string // the path of the first list of objects inside a line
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
	record := &dedup.Record{Value: text}
	if s.list == "" {
		s.list, _ = dedup.List(record)
	}
	for _, field := range dedup.Fields(record) {
		if field != "value" && len(s.fields) < maxSampleFields && !slices.Contains(s.fields, field) {
			s.fields = append(s.fields, field)
		}
	}
}

func (s *noIDSample) explain(rule *dedup.Rule, counts *Counts) error {
	problem := fmt.Sprintf("no line has an id under --id %s (%s)", strings.Join(rule.Parts(), " --id "), counts.NoIDSummary())
	switch {
	case strings.HasPrefix(s.start, "[{"):
		return fmt.Errorf("%s; %s starts an array: if its elements are the events, pass --layout elements",
			problem, counts.FirstNoID)
	case s.list != "":
		if len(s.fields) > 0 {
			problem += "; the fields seen are " + strings.Join(s.fields, ", ")
		}
		return fmt.Errorf("%s; %s is a list, and a line is kept or dropped whole: if its elements are the events, "+
			"take them out with: jq -c '.FIELD[]' FILE", problem, s.list)
	case len(s.fields) > 0:
		return fmt.Errorf("%s; choose from the fields seen: %s", problem, strings.Join(s.fields, ", "))
	case isBinary([]byte(s.start)):
		return fmt.Errorf("%s; %s starts %q, so it is binary, or UTF-16 with no byte order mark: convert it to UTF-8 text",
			problem, counts.FirstNoID, s.start)
	case s.hasCR:
		return fmt.Errorf(`%s; lines end in a carriage return alone: convert them with: tr '\r' '\n' < FILE`, problem)
	}
	return fmt.Errorf("%s; %s starts %q: give JSON objects, name their --layout, or compare whole lines with --id value",
		problem, counts.FirstNoID, s.start)
}
