package jsonl

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/kdedup/kdedup/dedup"
)

// seam is where two objects meet on one line, as they do when cat joins a file that has no final newline to the next.
var seam = []byte("}{")

// mayHoldJoined costs nothing for a rule that reads JSON, as long as every line is valid.
func (c *chunk) mayHoldJoined(rule *dedup.Rule) bool {
	invalid := slices.ContainsFunc(c.lines, func(l line) bool { return l.noID == dedup.NoIDInvalidJSON })
	return (invalid || takesAnyLine(rule)) && bytes.Contains(c.data, seam)
}

// separate gives a line to each object of the lines that hold several and nothing else, and finds the ids again.
func (c *chunk) separate(rule *dedup.Rule) {
	data := make([]byte, 0, len(c.data)+bytes.Count(c.data, seam))
	var joined []bool // by line
	for text := range bytes.Lines(c.data) {
		objects := objectsOf(text)
		if len(objects) < 2 {
			data, joined = append(data, text...), append(joined, false)
			continue
		}
		for i, object := range objects {
			data, joined = append(append(data, object...), '\n'), append(joined, i > 0)
		}
	}
	if len(joined) == len(c.lines) {
		return
	}
	c.data = data
	c.findIDs(rule)
	for i := range c.lines {
		c.lines[i].joined = joined[i]
	}
}

// objectsOf returns the objects of a line with a seam, or nil if it holds anything else.
func objectsOf(text []byte) (objects []json.RawMessage) {
	if !bytes.Contains(text, seam) {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	for {
		var value json.RawMessage
		err := decoder.Decode(&value)
		if errors.Is(err, io.EOF) {
			return objects
		}
		if err != nil || value[0] != '{' {
			return nil
		}
		objects = append(objects, value)
	}
}
