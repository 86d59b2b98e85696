package jsonl

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/kdedup/kdedup/dedup"
)

// Layout says what the events of an input are.
type Layout uint8

// The layouts. With Values and Elements, each event becomes one line, without its white space.
const (
	Auto     Layout = iota // told from the input's start; where that is ambiguous, the input is refused
	Lines                  // each line, JSON or not
	Values                 // each JSON value, however they are spaced
	Elements               // each element of each JSON array

	// oneArray is Elements where a whole array could be an event too, so that a second array raises a doubt.
	oneArray
)

// UnmarshalText reads auto, lines, values or elements.
func (l *Layout) UnmarshalText(text []byte) error {
	layout, known := map[string]Layout{"auto": Auto, "lines": Lines, "values": Values, "elements": Elements}[string(text)]
	if !known {
		return fmt.Errorf("%q is not auto, lines, values or elements", text)
	}
	*l = layout
	return nil
}

var errAmbiguous = errors.New("either an array or each of its elements could be an event; " +
	"say which with --layout values or --layout elements")

// A whole line may happen to continue a truncated one, and the line after that is then at fault. JSON that is sound
// for longer than that is not JSON Lines.
const soundLinesOfTruncated = 2

// findLayout reads no further than it must, so that the first line of a pipe is not held up.
// What is not plainly another layout is Lines, which keeps whatever it does not understand.
func findLayout(in *lookahead, rule *dedup.Rule) (Layout, error) {
	start, err := in.skip(0, space)
	if err != nil || in.head[start] != '{' && in.head[start] != '[' {
		return Lines, nil //nolint:nilerr // the reader of lines meets the fault again, and can say where it is
	}
	o := readOpening(in, start)
	switch {
	case o.isText():
		return Lines, nil
	case o.text[0] == '[':
		return arrayLayout(in, &o, rule)
	case o.spansLines() || o.values > 1:
		return Values, nil
	}
	return Lines, nil
}

// opening is the objects, or the arrays, that an input starts with, up to the first that ends a line.
type opening struct {
	text   []byte
	end    int   // of text in the input
	values int   // that are whole
	err    error // why text stops short
}

var errNotJSON = errors.New("not JSON")

func readOpening(in *lookahead, start int) (o opening) {
	decoder := json.NewDecoder(in)
	for o.err == nil {
		var syntax *json.SyntaxError
		o.err = decoder.Decode(new(json.RawMessage))
		if errors.As(o.err, &syntax) && o.values == 0 {
			o.end = int(syntax.Offset)
		}
		if syntax != nil {
			o.err = errNotJSON
			break
		}
		if o.err != nil {
			o.end = len(in.head)
			break
		}
		o.values++
		o.end = int(decoder.InputOffset())
		next, err := in.skip(o.end, " \t\r")
		if err != nil || in.head[next] == '\n' {
			break
		}
		if in.head[next] != in.head[start] {
			o.err = errNotJSON
		}
	}
	o.text = in.head[start:max(start+1, min(o.end, len(in.head)))]
	return o
}

// isText reports whether the first line is damaged JSON, or no JSON at all, as in "[12] started".
func (o *opening) isText() bool { return errors.Is(o.err, errNotJSON) && !o.spansLines() }

// spansLines tells a value that goes on past the first line from a first line that was truncated.
func (o *opening) spansLines() bool {
	lines := 0
	for line := range bytes.Lines(o.text) {
		if !isBlank(line) {
			lines++
		}
	}
	first, _, _ := bytes.Cut(o.text, []byte("\n"))
	switch {
	case o.err == nil:
		return lines > 1
	case errors.Is(o.err, errNotJSON) && o.values > 0: // text ends with the last whole value
		return lines > 1
	case errors.Is(o.err, errNotJSON):
		return lines > soundLinesOfTruncated+1
	}
	return lines > soundLinesOfTruncated || len(bytes.TrimRight(first, space)) == 1
}

// arrayLayout tells an array of events from JSON Lines whose lines are arrays.
func arrayLayout(in *lookahead, o *opening, rule *dedup.Rule) (Layout, error) {
	hasID := func(text []byte) bool {
		_, why := rule.AppendID(nil, &dedup.Record{Value: text})
		return why == dedup.HasID
	}
	var element json.RawMessage                                       // the first
	_ = json.NewDecoder(bytes.NewReader(o.text[1:])).Decode(&element) // there may be none
	ofObjects := bytes.HasPrefix(element, []byte("{"))
	array := o.text
	if o.err != nil || o.values > 1 {
		array = fmt.Appendf(nil, "[%s]", element)
	}
	elements := Elements
	if hasID(array) {
		elements = oneArray
	}
	if o.spansLines() {
		return elements, nil
	}

	_, after := in.skip(o.end, space)
	cutShort := o.err != nil && !errors.Is(o.err, errPastLookahead)
	switch {
	case cutShort && (!ofObjects || bytes.Contains(o.text, []byte("\n"))):
		return Lines, nil
	case o.values > 1 && !ofObjects: // as in "[12][3]"
		return Lines, nil
	case o.values == 1 && o.err == nil && !errors.Is(after, io.EOF): // the first of several lines
		return Lines, nil
	case elements == Elements || ofObjects && hasID(element) || element == nil && o.err == nil:
		return elements, nil
	case element != nil && !hasID(element):
		return Lines, nil
	}
	return Auto, errAmbiguous
}
