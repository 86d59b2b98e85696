package avropath

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/twmb/avro"

	"github.com/kdedup/kdedup/dedup/internal/field"
)

func mustParse(tb testing.TB, texts ...string) *Type {
	tb.Helper()
	parsed, err := Parse(texts)
	if err != nil {
		tb.Fatal(err)
	}
	return parsed
}

func longs(numbers ...int64) (data []byte) {
	for _, n := range numbers {
		data = binary.AppendVarint(data, n)
	}
	return data
}

func TestSchemasAsRegistriesHoldThem(t *testing.T) {
	const id = `{"type":"record","name":"a.Id","fields":[{"name":"id","type":"long"}]}`
	for name, c := range map[string]struct {
		texts []string
		data  []byte
	}{
		"a wrong default":        {[]string{`{"type":"record","name":"R","fields":[{"name":"id","type":"long","default":null}]}`}, longs(7)},
		"a dash in a name":       {[]string{`{"type":"record","name":"R","namespace":"my-db.t","fields":[{"name":"id","type":"long"}]}`}, longs(7)},
		"an odd logical type":    {[]string{`{"type":"record","name":"R","fields":[{"name":"id","type":{"type":"long","logicalType":"decimal"}}]}`}, longs(7)},
		"only a reference":       {[]string{id, `"a.Id"`}, longs(7)},
		"a union of references":  {[]string{id, `{"type":"record","name":"a.B","fields":[{"name":"x","type":"Id"},{"name":"id","type":"int"}]}`, `["a.Id","a.B"]`}, longs(1, 3, 7)},
		"one reference twice":    {[]string{id, id, `["null","a.Id"]`}, longs(1, 7)},
		"a name before an alias": {[]string{`{"type":"record","name":"R","fields":[{"name":"id","type":"int"},{"name":"b","aliases":["id"],"type":"int"}]}`}, longs(7, 8)},
		"one name in two namespaces": {[]string{`{"type":"record","name":"R","namespace":"a","fields":[
			{"name":"x","type":{"type":"fixed","name":"F","namespace":"","size":2}},{"name":"y","type":{"type":"fixed","name":"F","size":1}},
			{"name":"z","type":"F"},{"name":"id","type":"int"}]}`}, longs(1, 1, 2, 3, 7)},
	} {
		t.Run(name, func(t *testing.T) {
			parsed := mustParse(t, c.texts...)
			if err := parsed.Validate(c.data); err != nil {
				t.Fatal(err)
			}
			if got := parsed.Find(c.data, field.Path{field.Named("id")}, new(field.Scratch)); string(got.Bytes) != "7" {
				t.Errorf("the id is %v", got)
			}
		})
	}
}

func TestHostileValuesEndAtOnce(t *testing.T) {
	const list = `{"type":"record","name":"L","fields":[{"name":"next","type":["null","L"]}]}`
	doubling := `{"type":"record","name":"R0","fields":[]}`
	for i := range 64 {
		doubling = fmt.Sprintf(`{"type":"record","name":"R%d","fields":[{"name":"a","type":%s},{"name":"b","type":"R%d"}]}`, i+1, doubling, i)
	}
	nested := func(depth int) []byte { return append(bytes.Repeat(longs(1), depth-1), 0) }
	for _, c := range []struct {
		schema string
		data   []byte
		want   error
	}{
		{`{"type":"array","items":"null"}`, longs(math.MaxInt64, math.MaxInt64, 0), nil},
		{`{"type":"array","items":` + doubling + `}`, longs(math.MaxInt64, 0), nil},
		{`{"type":"array","items":"double"}`, longs(math.MaxInt64, 0), field.ErrInvalid},
		{`{"type":"array","items":"null"}`, longs(math.MinInt64, 0, 0), field.ErrInvalid},
		{`{"type":"map","values":"null"}`, longs(math.MaxInt64, 0), field.ErrInvalid},
		{`"string"`, longs(math.MaxInt64), field.ErrInvalid},
		{`"string"`, longs(-1), field.ErrInvalid},
		{`"long"`, []byte(strings.Repeat("\xff", 10) + "\x01"), field.ErrInvalid},
		{`["null","int"]`, longs(2), field.ErrInvalid},
		{`{"type":"enum","name":"E","symbols":["A"]}`, longs(-1), field.ErrInvalid},
		{list, nested(field.MaxDepth), nil},
		{list, nested(field.MaxDepth + 1), field.ErrTooDeep},
	} {
		if err := mustParse(t, c.schema).Validate(c.data); !errors.Is(err, c.want) {
			t.Errorf("%.60s of %.30x: %v, want %v", c.schema, c.data, err, c.want)
		}
	}
}

// FuzzAgainstADecoder holds every field to what a library decodes.
func FuzzAgainstADecoder(f *testing.F) {
	const text = `{"type":"record","name":"R","fields":[
		{"name":"tags","type":{"type":"map","values":["null","long","R"]}},
		{"name":"list","type":{"type":"array","items":{"type":"array","items":["string","boolean"]}}},
		{"name":"any","type":["null","float","double","bytes","R",{"type":"fixed","name":"F","size":2},{"type":"enum","name":"E","symbols":["A","B"]}]},
		{"name":"id","type":"long"}]}`
	ours, theirs := mustParse(f, text), avro.MustParse(text)
	f.Add(longs(0, 0, 0, 7))
	f.Add(longs(2, 1, 'a', 1, 5, 1, 'a', 1, 6, 0, 0, 6, 1, 1<<40))
	f.Add(longs(-1, 8, 1, 9, 2, 0, 0, 0, 300, 1, 0, 0, 0, 1, 1, 0, 1, 20, 1, 1, -1, 0, 0, 4, 0, 0, 5, 1, 2, 3, 4))
	f.Add(longs(0, 1, 1, 0, 1, 20, 1, 1, -1, 0, 0, 1, 1, 2, 3, 4, 9))
	f.Fuzz(func(t *testing.T, data []byte) {
		var decoded any
		rest, err := theirs.Decode(data, &decoded)
		valid := ours.Validate(data) == nil
		if valid {
			for _, path := range ours.Paths(40, 4) {
				ours.Find(data, path, new(field.Scratch))
			}
		}
		if err != nil || len(rest) > 0 {
			return
		}
		if valid {
			compare(t, ours, data, nil, decoded)
		} else if again, err := theirs.Encode(decoded); err == nil && bytes.Equal(again, data) {
			t.Error("what the library writes is refused") // it also reads what nobody writes, such as a boolean of 2
		}
	})
}

func compare(t *testing.T, schema *Type, data []byte, path field.Path, decoded any) {
	want, scratch := field.Value{Kind: field.Container}, new(field.Scratch)
	switch v := decoded.(type) {
	case map[string]any:
		for name, child := range v {
			compare(t, schema, data, append(path, field.Named(name)), child)
		}
	case []any:
		for i, child := range v {
			compare(t, schema, data, append(path, field.Element(i)), child)
		}
		if got := schema.Find(data, append(path, field.Element(len(v))), scratch); got.Kind != field.Missing {
			t.Errorf("past the end of %v is %v", path, got)
		}
	case nil:
		want.Kind = field.Null
	case float32:
		want = scratch.Float(float64(v))
	case float64:
		want = scratch.Float(v)
	case string, []byte:
		want = field.Value{Kind: field.Text, Bytes: fmt.Appendf(nil, "%s", v)}
	default:
		want = field.Value{Kind: field.Literal, Bytes: fmt.Append(nil, v)}
	}
	if got := schema.Find(data, path, new(field.Scratch)); got.Kind != want.Kind || !bytes.Equal(got.Bytes, want.Bytes) {
		t.Errorf("%v is %v, want %v", path, got, want)
	}
}
