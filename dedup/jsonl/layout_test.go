package jsonl

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
)

func TestLayouts(t *testing.T) {
	const (
		prettyA, prettyB = "{\r\n  \"id\": \"é\"\r\n}\r\n", "{\n\t\"id\" : \"😀\"\n}"
		array            = "[" + a + "," + b + "," + a + "]"
		prettyArray      = "[\n" + prettyA + "," + prettyB + ",\n" + a + "\n]\n"
		exact            = "{\"id\":1.0,\"x\":\"<\\u00e9 \xe9>\",\"x\":12345678901234567890}"
	)
	long := `{"id":"é","x":"` + strings.Repeat("x", maxLookahead) + `"}`
	for _, c := range []struct {
		name, parts, file string
		layout            Layout
		want, fault       string
	}{
		{name: "array on one line", parts: "json:id value", file: array + "\n\n", want: ab},
		{name: "pretty array", parts: "json:id value", file: prettyArray, want: ab},
		{name: "array in UTF-16", parts: "json:id", file: utf16ed(unicode.LittleEndian, prettyArray), want: ab},
		{name: "empty array", parts: "json:id value", file: utf8Mark + " [ ]\n"},
		{name: "pages", parts: "json:id", file: array + array + "\n" + prettyArray, want: ab},
		{name: "pretty objects", parts: "json:id value", file: "\n" + prettyA + prettyB + prettyA, want: ab},
		{name: "no newlines", parts: "json:id value", file: a + b + " " + a, want: ab},
		{name: "carriage returns", parts: "json:id value", file: a + "\r" + b + "\r" + a + "\r", want: ab},
		{name: "an id inside", parts: "json:event.id", file: "{\"event\":\n" + a + "\n}\n", want: `{"event":` + a + "}\n"},
		{name: "spelling stays", parts: "json:id", file: "[" + exact + "]", want: exact + "\n"},
		{name: "rows", parts: "json:[0]", file: "[\n[1, 2],\n[1, 3]\n]", want: "[1,2]\n"},
		{name: "long first element", parts: "json:id", file: "[" + long + "," + a + "]", want: long + "\n"},

		{name: "long first line", parts: "json:id", file: long + "\nx\n" + aba, want: long + "\nx\n" + b + "\n"},
		{name: "lines of arrays", parts: "json:[0] value", file: "[1, 2]\n[2]\n[1, 2]\n", want: "[1, 2]\n[2]\n"},
		{name: "one line that is a row", parts: "json:[1]", file: "[1, 2]\n", want: "[1, 2]\n"},
		{name: "a log", parts: "value", file: "[1][2] up\n[1][2] up\n", want: "[1][2] up\n"},
		{name: "a log of numbers", parts: "value", file: "[1][2]\n[1][2]\n", want: "[1][2]\n"},
		{name: "JSON and more", parts: "value", file: a + " 200\n" + a + " 200\n", want: a + " 200\n"},
		{name: "cut to a brace", parts: "json:id", file: "{\n" + aba, want: "{\n" + ab},
		{name: "cut to a bracket", parts: "json:id", file: "[\n" + aba, want: "[\n" + ab},
		{name: "cut, and one line", parts: "json:id", file: "{\"x\":\n" + a + "\n", want: "{\"x\":\n" + a + "\n"},
		{name: "joined to a cut line", parts: "json:id", file: a + "{\"i\n" + aba, want: a + "{\"i\n" + ab},
		{name: "joined later", parts: "json:id value", file: a + "\n" + a + b + a + "\r\n" + b, want: ab},
		{name: "joined in a string", parts: "json:id value", file: aba + `{"id":"}{"}`, want: ab + `{"id":"}{"}` + "\n"},
		{name: "joined to text", parts: "json:id value", file: aba + a + b + "x\n", want: ab + a + b + "x\n"},
		{name: "told lines, and joined", parts: "value", layout: Lines, file: aba + a + b + "\n", want: ab + a + b + "\n"},
		{name: "told lines, and binary", parts: "value", layout: Lines, file: "\x00\n\x00\n", want: "\x00\n"},

		{name: "row or rows", parts: "json:[0] value", file: "[[1],[1]]", fault: "--layout values or --layout elements"},
		{name: "two arrays", parts: "value", file: prettyArray + prettyArray, want: ab, fault: "a second array"},
		{name: "a page a line", parts: "json:id", file: array + "\n" + array, fault: "pass --layout elements"},
		{name: "array cut", parts: "json:id value", file: array[:len(array)-1], want: ab, fault: "value 4: the JSON is cut short"},
		{name: "object cut", parts: "json:id", file: prettyA + prettyB[:9], want: a + "\n", fault: "value 2: the JSON is cut short"},
		{name: "gzip cut", parts: "json:id", file: gzipped(prettyArray)[:len(gzipped(prettyArray))-4], want: ab, fault: "compressed data is cut"},
		{name: "a last comma", parts: "json:id value", file: "[\n" + a + ",\n" + b + ",\n]", want: ab, fault: "file1, value 3: this is not valid JSON"},
		{name: "after the array", parts: "json:id", file: prettyArray + a, want: ab, fault: "outside any array"},

		{name: "told lines", parts: "value", layout: Lines, file: array, want: array + "\n"},
		{name: "told values", parts: "value", layout: Values, file: prettyArray + array, want: array + "\n"},
		{name: "told elements", parts: "value", layout: Elements, file: "[1,2]\n[2,3]\n", want: "1\n2\n3\n"},
	} {
		for part := range strings.FieldsSeq(c.parts) {
			readers := []io.Reader{iotest.DataErrReader(strings.NewReader(c.file))}
			if len(c.file) < maxLookahead {
				readers = append(readers, iotest.OneByteReader(strings.NewReader(c.file)))
			}
			for _, input := range inputsOf(readers...) {
				var out strings.Builder
				input.Name, input.Layout = "file1", c.layout
				_, err := Filter(t.Context(), &out, []Input{input}, ruleOf(part), newExact(t))
				if out.String() != c.want || (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
					t.Errorf("%s, by %s: %.200q (%v), want %.200q (%s)", c.name, part, &out, err, c.want, c.fault)
				}
			}
		}
	}
}

func TestElementsComeOutWhileAHugeArrayIsOpen(t *testing.T) {
	in, out, _ := start(t.Context(), t)
	element := `{"id":1,"x":"` + strings.Repeat("x", 1000) + `"}`
	must(io.WriteString(in, "["+element+","))
	written := make(chan error, 1)
	go func() {
		_, err := io.WriteString(in, strings.Repeat(element+",", maxLookahead/1000)+a+",")
		written <- err
	}()
	lines := bufio.NewReader(out)
	for _, want := range []string{element, a} {
		if got := must(lines.ReadString('\n')); got != want+"\n" {
			t.Errorf("%.50q, want %.50q", got, want)
		}
	}
	must(0, <-written)
}

func TestAValueWithNoEndIsRefusedEarly(t *testing.T) {
	endless := readerFunc(func(p []byte) (int, error) { return copy(p, strings.Repeat("x", len(p))), nil })
	err := readValues(io.MultiReader(strings.NewReader(`["`), endless), Elements, nil)
	if !errors.Is(err, errValueTooLong) {
		t.Errorf("%v, want the limit", err)
	}
}
