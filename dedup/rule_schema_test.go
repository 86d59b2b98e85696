package dedup

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
)

const fixtureID = "3f2b8c1e-9a4d-4e7b-b1c2-5d6e7f8a9b0c"

// fixtures is what testdata/schemas/generate.py has written.
type fixtures struct {
	Records  map[string]map[string]string
	Registry map[string]struct {
		Schema, SchemaType string
		References         []struct {
			Name, Subject string
			Version       int
		}
	}
	parsed map[SchemaID]*Schema
}

func loadFixtures(tb testing.TB) *fixtures {
	tb.Helper()
	f := &fixtures{parsed: map[SchemaID]*Schema{{Number: 99}: {format: fromJSON}}}
	text, err := os.ReadFile("testdata/schemas/fixtures.json")
	if err = errors.Join(err, json.Unmarshal(text, f)); err != nil {
		tb.Fatal(err)
	}
	return f
}

func (f *fixtures) Schema(id SchemaID) (schema *Schema, err error) {
	if schema = f.parsed[id]; schema != nil {
		return schema, nil
	}
	entry, known := f.Registry["/schemas/ids/"+id.String()]
	if id.GUID != uuid.Nil {
		entry, known = f.Registry["/schemas/guids/"+id.String()]
	}
	if !known {
		return nil, fmt.Errorf("no schema %v", id)
	}
	var references []SchemaReference
	for _, r := range entry.References {
		references = append(references, SchemaReference{r.Name, f.Registry[fmt.Sprintf("/subjects/%s/versions/%d", r.Subject, r.Version)].Schema})
	}
	f.parsed[id], err = ParseSchema(entry.SchemaType, entry.Schema, references)
	return f.parsed[id], err
}

func (f *fixtures) record(name string) *Record {
	r := &Record{Key: []byte("k")}
	r.Value, _ = hex.DecodeString(f.Records[name]["value"])
	if header, _ := hex.DecodeString(f.Records[name][schemaHeader]); len(header) > 0 {
		r.Headers = []Header{{[]byte(schemaHeader), header}}
	}
	return r
}

func (f *fixtures) reader(tb testing.TB, parts ...string) *Reader {
	tb.Helper()
	rule, err := ParseSchemaRule(parts)
	if err != nil {
		tb.Fatal(err)
	}
	return rule.NewReader(f)
}

// outcome is the id in hex, the reason why there is none, or the error.
func (f *fixtures) outcome(tb testing.TB, part string, r *Record) string {
	tb.Helper()
	id, why, err := f.reader(tb, part).AppendID(nil, r)
	if errors.As(err, &SchemaError{}) {
		return "error: " + err.Error()
	} else if why != HasID {
		return why.String()
	}
	return hex.EncodeToString(id)
}

// Each field must have the id that this JSON has, or else no id for this reason.
func TestFieldsOfRealSerializers(t *testing.T) {
	f := loadFixtures(t)
	for names, fields := range map[string]map[string]string{
		"avro v1,avro v2,avro confluent,avro header,proto v1,proto v2,proto confluent,proto header": {
			"id": `"` + fixtureID + `"`, "seq": "-17", "meta.trace": `"t-1"`, "meta": "not_scalar", "Id": "missing", "id.x": "missing", "[0]": "missing",
		},
		"avro v1,avro v2,proto v1,proto v2": {
			"at": "1767323045678", "ref": `"r/1"`, "codes[1]": "0", "codes[2]": "300", "codes[3]": "missing", "codes": "not_scalar", "codes.x": "missing",
		},
		"avro v1,avro v2,proto v2": {"total": "-12.5"},
		"avro v2,proto v2":         {`tags["a.b"]`: `"c"`, "tags.x": "missing", "tags": "not_scalar", "history[1].trace": `"h-1"`, "history[2].trace": "missing"},
		"avro v1,avro v2":          {"state": `"PAID"`, "weight": "0.25", "meta.attempt": "0"},
		"avro v2": {
			"reference": `"r/1"`, "note": "null", "note.x": "missing", "blank": "empty", "tags.none": "null", "parent.parent.id": "2", "parent.parent.parent": "null",
		},
		"proto v1,proto v2": {"state": "2", "meta.attempt": "missing", "4.1": `"t-1"`, "at.nanos": "678000000"},
		"proto v2,proto header": {
			"retries": "0", "discount": "missing", "account": "-5", "card": "missing", "tags.blank": "empty", "hops[0].trace": `"h"`, "hops.0.trace": `"h"`,
			"day.year": "2026", "place": "not_scalar", "place.latitude": "not_scalar", "big": "18446744073709551615", "zero": "0", "ref.value": `"r/1"`,
		},
	} {
		for name := range strings.SplitSeq(names, ",") {
			format, _, _ := strings.Cut(name, " ")
			for path, want := range fields {
				if want != "null" && json.Valid([]byte(want)) {
					want = f.outcome(t, "json:[0]", new(recordOfValue("["+want+"]")))
				}
				if got := f.outcome(t, format+":"+path, f.record(name)); got != want {
					t.Errorf("%s of %s is %s, want %s", path, name, got, want)
				}
			}
		}
	}
}

// IDs are stored. If one of these changes, every state must be rebuilt.
func TestSchemaIDEncodingIsPinned(t *testing.T) {
	f := loadFixtures(t)
	number := func(digits string) string { return fmt.Sprintf("42%02x%x", len(digits), digits) }
	for _, c := range [][3]string{
		{"avro v2", "avro:id", "803f2b8c1e9a4d4e7bb1c25d6e7f8a9b0c"},
		{"avro v2", "avro:ref", "03722f31"},
		{"avro v2", "avro:state", "0450414944"},
		{"avro v2", "avro:seq", "42032d3137"},
		{"avro v2", "avro:at", number("1767323045678")},
		{"avro v2", "avro:total", number("-12.5")},
		{"avro first", "avro:paid", number("true")},
		{"avro first", "avro:total", number("289.48")},
		{"proto v2", "proto:state", "420132"},
		{"proto v2", "proto:at", number("1767323045678")},
		{"proto first", "proto:paid", number("true")},
		{"proto first", "proto:context.agent", fmt.Sprintf("41%x", sha256.Sum256([]byte(
			"Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0 Safari/537.36")))},
	} {
		if got := f.outcome(t, c[1], f.record(c[0])); got != c[2] {
			t.Errorf("%s of %s is %s, want %s", c[1], c[0], got, c[2])
		}
	}
}

func TestATruncatedValueHasNoID(t *testing.T) {
	f := loadFixtures(t)
	// A Protobuf message that is cut before one of its own fields is still a message.
	for name, undetectable := range map[string]int{"avro v1": 0, "avro v2": 0, "avro header": 0, "proto first": 9} {
		r, passed := f.record(name), 0
		for len(r.Value) > 0 {
			r.Value = r.Value[:len(r.Value)-1]
			if f.outcome(t, "avro:id,proto:first,key", r) != "invalid_encoding" {
				passed++
			}
		}
		if passed != undetectable {
			t.Errorf("%d beginnings of %s pass for whole, want %d", passed, name, undetectable)
		}
	}
}

func TestFramingAndAlternatives(t *testing.T) {
	f := loadFixtures(t)
	id, key, guid := hex.EncodeToString(AppendID(nil, []byte(fixtureID))), "016b", f.record("avro header")
	value := func(text string) *Record { return &Record{Key: []byte("k"), Value: []byte(text)} }
	plain, avro, proto := `{"id":"`+fixtureID+`"}`, string(f.record("avro v1").Value), string(f.record("proto v1").Value)
	for _, text := range []string{plain, "\x00\x00\x00\x00\x63" + plain, avro, proto, string(guid.Headers[0].Value) + string(guid.Value)} {
		for _, part := range []string{"json:id,avro:id,proto:id", "proto:id,avro:id,json:id", "header:h,avro:x,proto:id,json:id,avro:id,key"} {
			if got := f.outcome(t, part, value(text)); got != id {
				t.Errorf("%s of %q is %s, want %s", part, text, got, id)
			}
		}
	}
	for _, c := range []struct {
		part   string
		record *Record
		want   string
	}{
		{"avro:id", &Record{}, "null"},
		{"avro:id", value(plain), "missing"},
		{"avro:id", value(proto), "missing"},
		{"avro:x,key", value(avro), key},
		{"avro:meta,key", value(avro), "not_scalar"},
		{"avro:id,key", value("text"), "invalid_encoding"},
		{"avro:id,key", value(avro + "\x00"), "invalid_encoding"},
		{"json:id,proto:id,key", value(avro[:20]), "invalid_encoding"},
		{"json:id,avro:id,key", value(plain[:20]), "invalid_json"},
		{"key,avro:id", value("\x00\x00\x00\x01\x00"), key},
		{"json:id", value("\x00\x00\x00\x01\x00" + plain), id},
		{"avro:id,key", value("\x00\x00\x00\x01\x00"), "error: no schema 256"},
		{"proto:id", value(proto[:5] + "\x02\x08" + proto[6:]), "has no message at the indexes"},
		{"proto:id", value(proto[:5] + "\x02\x00" + proto[6:]), id},
		{"avro:id,key", value("\x03\x00" + strings.Repeat("g", 16) + avro[5:]), "AWS Glue"},
		{"proto:id", value("\x03\x05" + strings.Repeat("g", 30)), "AWS Glue"},
		{"avro:id", value("\xc3\x01fingerpr" + avro[5:]), "single-object"},
		{"avro:id", &Record{Value: []byte(avro[5:]), Headers: []Header{{[]byte(schemaHeader), []byte(avro[:5])}}}, id},
		{"avro:id", &Record{Value: []byte(avro), Headers: []Header{{[]byte(schemaHeader), []byte("17")}}}, "neither a schema's id nor its GUID"},
	} {
		if got := f.outcome(t, c.part, c.record); got != c.want && (!strings.HasPrefix(got, "error: ") || !strings.Contains(got, c.want)) {
			t.Errorf("%s of %q is %s, want %s", c.part, c.record.Value, got, c.want)
		}
	}
}

func TestSchemaFieldsAreSuggested(t *testing.T) {
	f := loadFixtures(t)
	for name, want := range map[string]string{
		"avro confluent": "key avro:id avro:seq avro:meta.trace avro:meta.attempt value",
		"proto v1":       "key proto:id proto:seq proto:state proto:at proto:ref proto:meta.trace value",
	} {
		if got := strings.Join(f.reader(t, "json:id").Fields(f.record(name)), " "); got != want {
			t.Errorf("the fields of %s are %s, want %s", name, got, want)
		}
	}
}

func TestSchemaIDsCanBeAskedForAsTheyAreSpelt(t *testing.T) {
	f := loadFixtures(t)
	for _, name := range []string{"avro v2", "proto header"} {
		reader := f.reader(t, "avro:id,proto:id", "avro:total,proto:total", "avro:at,proto:at")
		id, _, idErr := reader.AppendID(nil, f.record(name))
		parts, spellErr := reader.Spell(f.record(name), false)
		meanings, err := reader.rule.Meanings(parts)
		if err = errors.Join(idErr, spellErr, err); err != nil || !slices.Equal(parts, []string{fixtureID, "-12.5", "1767323045678"}) ||
			!slices.ContainsFunc(meanings, func(meant ID) bool { return bytes.Equal(meant, id) }) {
			t.Errorf("%s: id %x is spelt %q, which means %x; error %v", name, id, parts, meanings, err)
		}
	}
}

func TestAReaderDoesNotAllocate(t *testing.T) {
	f := loadFixtures(t)
	for name := range f.Records {
		record, buf := f.record(name), make(ID, 0, 4*MaxIDLen)
		for _, path := range []string{"id", "last", "total", "at", "weight", `tags["a.b"]`, "hops[0].trace", "codes[2]"} {
			reader := f.reader(t, "avro:"+path+",proto:"+path+",key")
			if allocs := testing.AllocsPerRun(10, func() {
				if _, why, err := reader.AppendID(buf, record); why != HasID || err != nil {
					t.Fatal(name, path, why, err)
				}
			}); allocs != 0 {
				t.Errorf("%s of %s: %v allocations, want none", path, name, allocs)
			}
		}
	}
}

// BenchmarkFormats reads one event in each format, with its id as the first field and as the last.
func BenchmarkFormats(b *testing.B) {
	f := loadFixtures(b)
	for _, c := range ruleBenchCases[:2] {
		for _, format := range []string{"json", "avro", "proto"} {
			b.Run(c.name+"/"+format, func(b *testing.B) {
				reader, record := f.reader(b, format+":"+c.name), f.record(format+" "+c.name)
				if format == "json" {
					reader, record = f.reader(b, c.rule), new(recordOfValue(c.value))
				}
				b.ReportAllocs()
				var id ID
				for b.Loop() {
					id, _, _ = reader.AppendID(id[:0], record)
				}
				if !bytes.Equal(id, AppendID(nil, []byte(fixtureID))) {
					b.Fatalf("the id is %x", id)
				}
			})
		}
	}
}

func FuzzFrames(f *testing.F) {
	known := loadFixtures(f)
	for name := range known.Records {
		header, _ := known.record(name).header(schemaHeader)
		f.Add(header, known.record(name).Value)
	}
	f.Fuzz(func(t *testing.T, header, value []byte) {
		record := &Record{Value: value, Headers: []Header{{[]byte(schemaHeader), header}}}
		for _, part := range known.reader(t, "key").Fields(record) {
			if id, _, err := known.reader(t, part).AppendID(nil, record); !strings.HasPrefix(part, "json:") && (len(id) == 0 || err != nil) {
				t.Errorf("field %q gives no id: %v", part, err)
			}
		}
	})
}
