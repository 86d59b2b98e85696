package protopath

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/kdedup/kdedup/dedup/internal/field"
)

const everything = `syntax = "proto3";
message M {
  bytes id = 1;
  M inner = 2;
  oneof choice { int32 number = 3; M chosen = 4; }
  repeated sint32 codes = 5;
  repeated M list = 6;
  map<int32, M> by_number = 7;
  map<string, uint32> by_name = 8;
  optional bool flag = 9;
  repeated float weights = 10;
  sfixed64 stamp = 11;
  double ratio = 12;
  uint64 far = 1000;
}`

func mustParse(tb testing.TB, text string) *Message {
	tb.Helper()
	file, err := Parse(text, nil)
	if err != nil {
		tb.Fatal(err)
	}
	return file.Nested(0)
}

func unhex(text string) []byte {
	data, _ := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	return data
}

// find takes a path of names and indexes with spaces between. It gives "-" for a missing field.
func find(m *Message, data []byte, steps string) string {
	if err := m.Validate(data); err != nil {
		return err.Error()
	}
	var path field.Path
	for step := range strings.FieldsSeq(steps) {
		if path = append(path, field.Named(step)); step[0] <= '9' {
			path[len(path)-1] = field.Element(int(step[0] - '0'))
		}
	}
	if found := m.Find(data, path, new(field.Scratch)); found.Kind != field.Missing {
		return string(found.Bytes)
	}
	return "-"
}

// parserRules has data of type M, a path, and what is there.
var parserRules = map[string][3]string{
	"the last scalar counts":             {"0a0161 0a0162", "id", "b"},
	"a written default is still absent":  {"0a0161 0a00", "id", "-"},
	"an optional default is present":     {"4800", "flag", "false"},
	"a message's parts are merged":       {"12030a0161 12021801", "inner id", "a"},
	"a later member of a oneof wins":     {"1805 2200", "number", "-"},
	"and clears the earlier one's parts": {"22030a0161 1805 22021801", "chosen id", "-"},
	"packed and unpacked runs add up":    {"2a020204 2806 2a0108", "codes 3", "4"},
	"also across a message's parts":      {"12022802 12022804", "inner codes 1", "2"},
	"elements are not merged":            {"32030a0161 3200", "list 1 id", "-"},
	"a map's last entry replaces":        {"3a07080112030a0161 3a020801", "by_number 1 id", "-"},
	"a key may follow its value":         {"3a0712030a01610801", "by_number 1 id", "a"},
	"a map's default value is present":   {"42030a016b", "by_name k", "0"},
	"another wire type is unknown":       {"0a0161 0801", "id", "a"},
	"an unknown group is stepped over":   {"0a0161 7b0a01627c", "id", "a"},
	"a group is not a message":           {"230a016124", "chosen id", "-"},
	"a high number":                      {"c03e05", "far", "5"},
	"floats":                             {"52080000803f00000040 590100000000000000 61000000000000f03f", "weights 1", "2"},
}

func TestWhatAParserWouldFind(t *testing.T) {
	m := mustParse(t, everything)
	for name, c := range parserRules {
		if got := find(m, unhex(c[0]), c[1]); got != c[2] {
			t.Errorf("%s: got %q, want %q", name, got, c[2])
		}
	}
}

func TestSchemasAsRegistriesHoldThem(t *testing.T) {
	const required = `message M { required int32 id = 1; optional group G = 2 { optional int32 id = 1 [default = 4]; } required int32 z = 3; }`
	const editions = `edition = "2023"; message M { int32 a = 1; int32 b = 2 [features.field_presence = IMPLICIT]; M c = 3 [features.message_encoding = DELIMITED]; }`
	for _, c := range [][4]string{
		{required, "0800 1801", "id", "0"},
		{required, "0801", "id", field.ErrInvalid.Error()},
		{required, "0801 13080714 1801", "g id", "7"},
		{required, "0801 1314 1801", "g id", "-"},
		{editions, "0800", "a", "0"},
		{editions, "1000", "b", "-"},
		{editions, "1b08071c", "c a", "7"},
		{`syntax = "proto3"; message M { repeated .M.TagsEntry tags = 1;
			message TagsEntry { option map_entry = true; string key = 1; string value = 2; } }`, "0a060a016b120176", "tags k", "v"},
		{`syntax = "proto3"; import "google/protobuf/any.proto"; import "google/protobuf/empty.proto"; import "google/type/dayofweek.proto";
			import "google/protobuf/descriptor.proto"; extend google.protobuf.FieldOptions { bool secret = 50000; }
			message M { google.protobuf.Any any = 1; repeated google.type.DayOfWeek days = 2 [packed = true]; map<string, google.protobuf.Any> more = 4;
			int32 id = 3 [(secret) = true]; } service S { rpc Do(M) returns (google.protobuf.Empty); }`, "0a00 120101 1807", "id", "7"},
		{`syntax = "proto3"; import "google/protobuf/duration.proto"; message M { google.protobuf.Duration d = 1; }`, "0a020802 0a021001", "d", "2000.000001"},
	} {
		if got := find(mustParse(t, c[0]), unhex(c[1]), c[2]); got != c[3] {
			t.Errorf("%s of %s is %q, want %q, in: %s", c[2], c[1], got, c[3], c[0])
		}
	}
}

func TestIndexesCountDeclaredMessages(t *testing.T) {
	m := mustParse(t, `syntax = "proto3"; message M { map<string, string> tags = 1; enum E { A = 0; } message N { int32 id = 1; } }`)
	if got := find(m.Nested(0), unhex("0807"), "id"); got != "7" {
		t.Errorf("the first nested message has id %q", got)
	}
}

func TestFaultsOfASchemaAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		`import "a.proto"; message M {}`: "imports b.proto",
		`message M {`:                    "syntax error",
		strings.Repeat("message M {", 1000) + strings.Repeat("}", 1000): "nesting depth",
	} {
		if _, err := Parse(text, map[string]string{"a.proto": `import "a.proto"; import "b.proto";`}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: %v, want %q", text, err, want)
		}
	}
}

func TestHostileValuesEndAtOnce(t *testing.T) {
	m := mustParse(t, everything)
	groups := func(depth int) string { return strings.Repeat("7b", depth) + strings.Repeat("7c", depth) }
	var deep []byte
	for range field.MaxDepth {
		deep = protowire.AppendBytes([]byte{0x12}, deep)
	}
	for data, want := range map[string]error{
		"0affffffffffffffffff01": field.ErrInvalid, "0a05 61": field.ErrInvalid, "1202 0a05 6161616161": field.ErrInvalid, "0001": field.ErrInvalid,
		"2a0180": field.ErrInvalid, "5203000000": field.ErrInvalid, "7b": field.ErrInvalid, "7c": field.ErrInvalid, "7b74": field.ErrInvalid, "0e": field.ErrInvalid,
		"5900": field.ErrInvalid, groups(field.MaxDepth - 1): nil, groups(field.MaxDepth): field.ErrTooDeep, hex.EncodeToString(deep): field.ErrTooDeep,
	} {
		if err := m.Validate(unhex(data)); !errors.Is(err, want) {
			t.Errorf("%.30s: %v, want %v", data, err, want)
		} else if err == nil && find(m, unhex(data), "id") != "-" {
			t.Errorf("%.30s has an id", data)
		}
	}
}

// FuzzAgainstAParser holds every field to what Google's library parses.
func FuzzAgainstAParser(f *testing.F) {
	ours := mustParse(f, everything)
	file, err := new(linker).link("m.proto", everything)
	if err != nil {
		f.Fatal(err)
	}
	for _, c := range parserRules {
		f.Add(unhex(c[0]))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		valid, parsed := ours.Validate(data) == nil, dynamicpb.NewMessage(file.Messages().Get(0))
		if valid {
			for _, path := range ours.Paths(40, 4) {
				ours.Find(data, path, new(field.Scratch))
			}
		}
		switch err := unmarshal(data, parsed); {
		case err == nil && valid:
			twin{t, ours, data}.message(nil, parsed)
		case err == nil:
			t.Error("a valid message is refused")
		case valid && !errors.Is(err, errPanic) && !strings.Contains(err.Error(), "UTF-8"):
			t.Errorf("accepted, but the library says: %v", err)
		}
	})
}

var errPanic = errors.New("the library panics, as it does on a map key that is followed by one of another wire type")

func unmarshal(data []byte, m proto.Message) (err error) {
	defer func() {
		if recover() != nil {
			err = errPanic
		}
	}()
	return proto.Unmarshal(data, m)
}

type twin struct {
	t    *testing.T
	ours *Message
	data []byte
}

func (w twin) want(path field.Path, want field.Value) {
	if got := w.ours.Find(w.data, path, new(field.Scratch)); got.Kind != want.Kind || !bytes.Equal(got.Bytes, want.Bytes) {
		w.t.Errorf("%v is %v, want %v", path, got, want)
	}
}

func (w twin) message(parent field.Path, m protoreflect.Message) {
	fields := m.Descriptor().Fields()
	for i := 0; i < fields.Len() && len(parent)+2 <= field.MaxSteps; i++ {
		f := fields.Get(i)
		switch path := append(parent, field.Named(string(f.Name()))); { //nolint:gocritic // a stack, of which no copy is kept
		case f.IsList():
			list := m.Get(f).List()
			for at := range list.Len() {
				w.value(append(path, field.Element(at)), list.Get(at))
			}
			w.want(append(path, field.Element(list.Len())), field.Value{})
		case f.IsMap():
			m.Get(f).Map().Range(func(key protoreflect.MapKey, value protoreflect.Value) bool {
				w.value(append(path, field.Named(key.String())), value)
				return true
			})
		case m.Has(f):
			w.value(path, m.Get(f))
		default:
			w.want(path, field.Value{})
		}
	}
}

func (w twin) value(path field.Path, value protoreflect.Value) {
	switch v := value.Interface().(type) {
	case protoreflect.Message:
		w.want(path, field.Value{Kind: field.Container})
		w.message(path, v)
	case []byte:
		w.want(path, field.Value{Kind: field.Text, Bytes: v})
	case float32, float64:
		w.want(path, new(field.Scratch).Float(value.Float()))
	default:
		w.want(path, field.Value{Kind: field.Literal, Bytes: fmt.Append(nil, v)})
	}
}
