package jsonpath

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func mustPath(t *testing.T, text string) Path {
	t.Helper()
	p, rest, err := Cut(text)
	if err != nil || rest != "" {
		t.Fatalf("path %q: rest %q: %v", text, rest, err)
	}
	return p
}

func TestFind(t *testing.T) {
	for _, c := range []struct{ doc, path, want string }{
		{`{"a":1,"a":2}`, "a", "1"},
		{`{"\u0061":1,"a":2}`, "a", "1"},
		{`{"a":{"x":1},"a":{"b":2}}`, "a.b", ""},
		{`{"A":1,"a ":2,"aa":3}`, "a", ""},
		{`{"x":"\\","y":"\\\"}","z":["]",{"a":0}],"a":-1.0E+2}`, "a", "-1.0E+2"},
		{` [ 1 , [ true , null ] ] `, "[1][0]", "true"},
		{`[1]`, "[1]", ""},
		{`[1]`, "0", ""},
		{`[1]`, `[""]`, ""},
		{`{"0":1}`, "[0]", ""},
		{`{"":1}`, `[""]`, "1"},
		{`"a"`, "a", ""},
		{`{"a\\b":1,"a\b":2}`, `["a\u0008"]`, "2"},
		{`{"\ufffd":1,"\ud801":2,"\uD800":3}`, `["\ud800"]`, "3"},
		{"{\"\xed\xa0\x80\":1}", `["\ud800"]`, ""},
		{`{"\ud83d\ude00":1}`, "😀", "1"},
		{`{"a": { "b" : [ "x y", "\u0041\/\n\"" ] } }`, "a", `{"b":["x y","A/\u000a\""]}`},
		{`{"a":"\ud83d\ud83d\ude00\uDE00"}`, "a", `"\ud83d😀\ude00"`},
	} {
		doc, err := Validate([]byte(c.doc))
		if err != nil {
			t.Fatal(c.doc, err)
		}
		var got []byte
		if v := mustPath(t, c.path).Find(doc); v != nil {
			got = v.AppendCanonical(nil)
		}
		if string(got) != c.want {
			t.Errorf("%s in %s is %q, want %q", c.path, c.doc, got, c.want)
		}
	}
}

func TestDepthLimit(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for i, c := range []struct {
		doc  string
		want error
	}{
		{nested(MaxDepth), nil},
		{"[[]," + nested(MaxDepth-1) + "]", nil},
		{"[" + strings.Repeat("{},", 2*MaxDepth) + "0]", nil},
		{`"` + strings.Repeat("[", 2*MaxDepth) + `"`, nil},
		{nested(MaxDepth + 1), ErrTooDeep},
		{`["]\"]",` + nested(MaxDepth) + "]", ErrTooDeep},
		{strings.Repeat(`{"a":`, 200_000), ErrTooDeep},
		{"[]" + nested(2*MaxDepth), ErrInvalid},
	} {
		if _, err := Validate([]byte(c.doc)); !errors.Is(err, c.want) {
			t.Errorf("case %d: %v, want %v", i, err, c.want)
		}
	}
}

// trickyDocuments are those that fast validators are known to get wrong.
var trickyDocuments = []string{
	``, ` `, `"\x"`, `"\u12"`, `"\u12g4"`, `"\u+123"`, `"\ud800\u12"`, "\"\x01\"", "\"\n\"", "\"\x7f\"", "\"\xff\"", `"\ud800"`,
	`{} x`, `{}{}`, "{}\x00", "\v1", `01`, `-01`, `-`, `1.`, `.5`, `1e`, `1e+`, `1.e1`, `+1`, `NaN`, `tru`, `nulll`,
	`[1,]`, `[,1]`, `[1 2]`, `[}`, `{"a":1,}`, `{"a"}`, `{a:1}`, `{"a\q":1}`, `{"a":"b`, `"\`,
	`"` + strings.Repeat("a", 32), `"` + strings.Repeat("a", 64),
}

func FuzzAgainstEncodingJSON(f *testing.F) {
	for _, doc := range trickyDocuments {
		f.Add([]byte(doc))
	}
	f.Add([]byte(`{"a":[1,{"b":"\u00e9\ud83d\ude00"}],"c":null}`))
	f.Fuzz(compareWithEncodingJSON)
}

func TestRandomDocumentsAgainstEncodingJSON(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		doc := []byte(randomJSON(rng, 3))
		compareWithEncodingJSON(t, doc)
		compareWithEncodingJSON(t, doc[:rng.IntN(len(doc))]) // the rest is still there, past the slice's end
		const stray = "\"\\{}[],:0-.eu \x00\x1f\xff"
		doc[rng.IntN(len(doc))] = stray[rng.IntN(len(stray))]
		compareWithEncodingJSON(t, doc)
	}
}

func randomJSON(rng *rand.Rand, depth int) string {
	pick := func(choices ...string) string { return choices[rng.IntN(len(choices))] }
	several := func(separator string, one func() string) string {
		items := make([]string, rng.IntN(4))
		for i := range items {
			items[i] = one()
		}
		return strings.Join(items, separator)
	}
	spaced := func(text string) string { return pick("", "", " ", "\r\n\t") + text + pick("", "", " ") }
	text := func() string {
		return `"` + several("", func() string {
			return pick("a", `\u0061`, "é", `\u00E9`, `\"`, `\\`, `\/`, `\n`, `\ud83d\ude00`, "}", "[", ",", ".", " ", "0123456789abcdef")
		}) + `"`
	}
	switch kind := rng.IntN(6); {
	case kind == 0:
		return spaced(pick("null", "true", "false", "0", "-1.50", "1e400", "9007199254740993"))
	case kind == 1 || depth == 0:
		return spaced(text())
	case kind == 2:
		return spaced("[" + spaced(several(",", func() string { return randomJSON(rng, depth-1) })) + "]")
	}
	return spaced("{" + spaced(several(",", func() string { return spaced(text()) + ":" + randomJSON(rng, depth-1) })) + "}")
}

func compareWithEncodingJSON(t *testing.T, doc []byte) {
	root, err := Validate(doc)
	if valid := json.Valid(doc); valid != (err == nil) {
		t.Fatalf("%q: %v, but encoding/json says valid is %v", doc, err, valid)
	}
	if err != nil || len(doc) > 2000 { // the comparison is quadratic in depth
		return
	}
	for _, leaf := range Leaves(root, 8, 4) {
		if mustPath(t, leaf.String()).Find(root) == nil {
			t.Fatalf("%q: leaf %v is not there", doc, leaf)
		}
	}
	// encoding/json makes invalid UTF-8 and lone surrogates into U+FFFD, so it is no judge of those.
	if canonical := root.AppendCanonical(nil); utf8.Valid(doc) && !bytes.Contains(canonical, []byte(`\ud`)) {
		compareValue(t, root, "", doc)
	}
}

// compareValue checks that path leads to want, and so on for everything inside it.
func compareValue(t *testing.T, root Value, path string, want json.RawMessage) {
	got := root
	if path != "" {
		p := mustPath(t, path)
		if respelt := mustPath(t, p.String()); !slices.Equal(p, respelt) {
			t.Fatalf("path %s is spelt %v, which means something else", path, p)
		}
		got = p.Find(root)
	}
	if got == nil || !reflect.DeepEqual(tokens(got.AppendCanonical(nil)), tokens(want)) {
		t.Fatalf("%s in %q starts %q, want %q", path, root, got, want)
	}
	decoder := json.NewDecoder(bytes.NewReader(want))
	first, _ := decoder.Token()
	if wantText, isText := first.(string); isText {
		if text, ok := got.AppendText(nil); !ok || string(text) != wantText {
			t.Fatalf("%s in %q reads %q, want %q", path, root, text, wantText)
		}
	}
	if first != json.Delim('{') && first != json.Delim('[') {
		return
	}
	seen := map[string]bool{}
	for i := 0; decoder.More(); i++ {
		step := fmt.Sprint(i)
		if first == json.Delim('{') {
			name, _ := decoder.Token()
			quoted, _ := json.Marshal(name)
			step = string(quoted)
		}
		var child json.RawMessage
		if err := decoder.Decode(&child); err != nil {
			t.Fatal(err)
		}
		if !seen[step] {
			seen[step] = true
			compareValue(t, root, path+"["+step+"]", child)
		}
	}
}

func tokens(doc []byte) (all []json.Token) {
	decoder := json.NewDecoder(bytes.NewReader(doc))
	decoder.UseNumber()
	for {
		token, err := decoder.Token()
		if err != nil {
			return all
		}
		all = append(all, token)
	}
}
