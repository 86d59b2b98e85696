package dedup

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func mustParseRule(tb testing.TB, parts ...string) *Rule {
	tb.Helper()
	rule, err := ParseRule(parts)
	if err != nil {
		tb.Fatal(err)
	}
	return rule
}

func recordOfValue(value string) Record { return Record{Value: []byte(value)} }

func TestRuleSpelling(t *testing.T) {
	for text, want := range map[string]string{
		`key`:                        `key`,
		`header:a:b c,value`:         `header:a:b c,value`,
		`json:["meta"]["\u0069d"]`:   `json:meta.id`,
		`json:items[007].sku`:        `json:items[7].sku`,
		`json:["a.b"].c`:             `json:["a.b"].c`,
		`json:["a,b]\""],json:[0]`:   `json:["a,b]\""],json:[0]`,
		`json:Event ID.é,key`:        `json:["Event ID"]["é"],key`,
		`json:_id.$oid,json:["$"].a`: `json:_id.$oid,json:["$"].a`,
		`json:["\n"]`:                `json:["\u000a"]`,
	} {
		if got := mustParseRule(t, text, "key").Parts(); !slices.Equal(got, []string{want, "key"}) {
			t.Errorf("%s is spelt %s, want %s", text, got, want)
		}
	}
}

func TestParseRuleNamesTheFix(t *testing.T) {
	for text, want := range map[string]string{
		``:                                  "key, value, header:NAME, json:PATH, avro:PATH or proto:PATH",
		`id`:                                "write json:id",
		`.id`:                               "write json:id",
		`JSON:id`:                           "is not one of",
		`key:id`:                            "is not one of",
		`json:a,b`:                          "repeat --id",
		`key,`:                              "is not one of",
		`header:`:                           "header:ce_id",
		`json`:                              "name is missing",
		`json:`:                             "name is missing",
		`json:,key`:                         "name is missing",
		`json:a..b`:                         "name is missing",
		`json:$.id`:                         `leave out the leading "$"`,
		`json:.id`:                          `leave out the leading`,
		`json:a[*]`:                         "neither an index",
		`json:a[-1]`:                        "neither an index",
		`json:a[1`:                          "neither an index",
		`json:[a.b].c`:                      "single quotes",
		`json:["a`:                          "not a JSON string",
		`json:["\x"]`:                       "not a JSON string",
		`json:a[0]b`:                        `want "." or "["`,
		`avro:id`:                           "in a registry",
		`key,proto:id`:                      "in a registry",
		`proto:`:                            "name is missing",
		"avro:a" + strings.Repeat(".a", 32): "at most 32",
	} {
		if _, err := ParseRule([]string{"key", text}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", text, err, want)
		}
	}
	if _, err := ParseRule(nil); err == nil {
		t.Error("a rule with no parts was accepted")
	}
}

func TestWhatARuleNeeds(t *testing.T) {
	for text, want := range map[string][2]bool{
		"key": {false, false}, "value": {false, true}, "header:a,json:a": {true, true}, "json:a header:a": {true, false},
	} {
		rule := mustParseRule(t, strings.Fields(text)...)
		if got := [2]bool{rule.NeedsHeaders(), rule.ValueSuffices()}; got != want {
			t.Errorf("%s: needs headers and value suffices are %v, want %v", text, got, want)
		}
	}
}

func TestNoIDReasons(t *testing.T) {
	h, key := []byte("h"), []byte("k")
	for _, c := range []struct {
		rule   string
		record Record
		want   string
	}{
		{"key", Record{}, "null"},
		{"key", Record{Key: []byte{}}, "empty"},
		{"value", recordOfValue(""), "empty"},
		{"header:H", Record{Headers: []Header{{h, key}}}, "missing"},
		{"header:h", Record{Headers: []Header{{h, key}, {h, nil}}}, "null"},
		{"json:id", Record{}, "null"},
		{"json:id", recordOfValue(""), "invalid_json"},
		{"json:id", recordOfValue("\x00\x00\x00\x00\x01"), "invalid_json"},
		{"json:id", recordOfValue(`{"id":1}{"id":2}`), "invalid_json"},
		{"json:id", recordOfValue(`{"id":1,"x":"\q"}`), "invalid_json"},
		{"json:id", recordOfValue(`{"id":null,"id":1}`), "null"},
		{"json:id", recordOfValue(`{"id":""}`), "empty"},
		{"json:id", recordOfValue(`{"id":{ }}`), "empty"},
		{"json:id", recordOfValue(`{"id":[]}`), "empty"},
		{"json:id", recordOfValue(`{"id":" "}`), "has_id"},
		{"json:id", recordOfValue(`{"id":1,"x":` + strings.Repeat("[", MaxJSONDepth)), "too_deep"},
		{"json:a.b", recordOfValue(`{"a":null}`), "missing"},
		{"json:a json:b", recordOfValue(`{"a":1}`), "missing"},
		{"json:x,json:a,json:b", recordOfValue(`{"a":"","b":null}`), "empty"},
		{"json:a,json:b,json:c", recordOfValue(`{"a":"","b":null,"c":0}`), "has_id"},
		{"json:id,key", Record{Key: key, Value: []byte(`{"id":"k","cut`)}, "invalid_json"},
		{"key,json:id", Record{Key: key, Value: []byte(`not JSON`)}, "has_id"},
	} {
		id, why := mustParseRule(t, strings.Fields(c.rule)...).AppendID(ID("before"), &c.record)
		if why.String() != c.want || (why != HasID) != (string(id) == "before") {
			t.Errorf("%s of %.40q: %q (%v), want %s", c.rule, c.record.Value, id, why, c.want)
		}
	}
}

func TestJSONIdentity(t *testing.T) {
	long := strings.Repeat("é", 400)
	// Each row is one id, and no two rows are.
	rows := [][]string{
		{`"\ufffd"`, `"\uFFFD"`, "\"\ufffd\""},
		{`"\ud800"`, `"\uD800"`},
		{`"\ud801"`},
		{`"\\ud800"`},
		{`"\"\\ud800\""`},
		{"\"\xed\xa0\x80\""},
		{"\"\xff/\"", "\"\xff\\/\""},
		{"\"\xfe/\""},
		{`"😀"`, `"\ud83d\ude00"`},
		{`"\ude00\ud83d"`},
		{`"\u0000"`},
		{`"\n"`, `"\u000A"`},
		{`"ab"`, `"\u0061b"`},
		{`"AB"`},
		{`"` + long + `"`, `"` + strings.Repeat(`\u00e9`, 400) + `"`},
		{`{"a":[1,"x y"]}`, "{ \"\\u0061\" :\n[ 1, \"x\\u0020y\" ] }"},
		{`{"a":[1,"xy"]}`},
		{`"{\"a\":[1,\"xy\"]}"`},
		{`["a","b"]`},
		{`["a\",\"b"]`},
		{`{"a":1,"b":2}`},
		{`{"b":2,"a":1}`},
		{`0`}, {`-0`}, {`1e2`}, {`1E2`}, {`100`}, {`"100"`},
	}
	rule, rowOf := mustParseRule(t, "json:id"), map[string]int{}
	for row, spellings := range rows {
		for i, spelling := range spellings {
			id, why := rule.AppendID(nil, new(recordOfValue(`{"id":`+spelling+`}`)))
			other, known := rowOf[string(id)]
			if why != HasID || known != (i > 0) || known && other != row {
				t.Errorf("%q has id %x (%v); seen before: %v, as %q", spelling, id, why, known, rows[other][0])
			}
			rowOf[string(id)] = row
		}
	}
}

func TestEverySourceOfTheSameBytesIsOneID(t *testing.T) {
	for _, text := range []string{"7", "00ff", "3f2b8c1e-9a4d-4e7b-b1c2-5d6e7f8a9b0c", "\xff", strings.Repeat("long", 100)} {
		p := []byte(text)
		for part, record := range map[string]Record{
			"key": {Key: p}, "value": {Value: p}, "header:h": {Headers: []Header{{[]byte("h"), p}}},
			"json:id": recordOfValue(`{"id":"` + text + `"}`),
		} {
			if id, _ := mustParseRule(t, part).AppendID(nil, &record); !bytes.Equal(id, AppendID(nil, p)) {
				t.Errorf("%s %q has id %x, want %x", part, text, id, AppendID(nil, p))
			}
		}
	}
}

func TestFieldsAreUsableAndBounded(t *testing.T) {
	x := []byte("x")
	record := Record{
		Key:     x,
		Headers: []Header{{x, x}, {x, x}, {[]byte("a,b"), x}, {[]byte("null"), nil}},
		Value:   []byte(`{"user":{"id":1},"a.b":true,"items":[{"sku":"s"},{"more":1}],"none":null,"none":1,"e":"","id":"i"}`),
	}
	want := []string{"key", "header:x", `json:["a.b"]`, "json:id", "json:user.id", "value"}
	if got := Fields(&record); !slices.Equal(got, want) {
		t.Errorf("fields are %q, want %q", got, want)
	}
	wide := `{"deep":` + strings.Repeat("[", 50) + "1" + strings.Repeat("]", 50) + `,"` + strings.Repeat("n", 500) + `":1`
	for i := range 2000 {
		wide += fmt.Sprintf(`,"%d":1`, i)
	}
	if got := Fields(new(recordOfValue(wide + "}"))); len(got) != maxFieldsOfAKind || got[0] != "json:0" {
		t.Errorf("fields of a wide record are %q", got)
	}
}

const ruleBenchRest = `"type":"order.created","time":"2026-01-02T03:04:05.678Z",` +
	`"user":{"id":48213,"name":"Alexandra Smith","email":"alexandra@example.com","tier":"gold"},` +
	`"items":[{"sku":"A-10293","qty":2,"price":19.99},{"sku":"B-55812","qty":1,"price":249.5}],` +
	`"context":{"ip":"203.0.113.57","locale":"en-GB","page":"https://shop.example.com/checkout/confirm?step=3",` +
	`"agent":"Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0 Safari/537.36"},` +
	`"paid":true,"coupon":null,"total":289.48`

var ruleBenchCases = []struct{ name, rule, value string }{
	{"first", "json:id", `{"id":"3f2b8c1e-9a4d-4e7b-b1c2-5d6e7f8a9b0c",` + ruleBenchRest + `}`},
	{"last", "json:id", `{` + ruleBenchRest + `,"id":"3f2b8c1e-9a4d-4e7b-b1c2-5d6e7f8a9b0c"}`},
	{"escaped", "json:id", `{"\u0069d":"orders\/caf\u00e9\/17",` + ruleBenchRest + `}`},
	{"composite", "json:user.id json:items[1] header:h,json:time", `{` + ruleBenchRest + `}`},
	{"value", "value", `{` + ruleBenchRest + `}`},
}

func TestRuleDoesNotAllocate(t *testing.T) {
	for _, c := range ruleBenchCases {
		rule, value, buf := mustParseRule(t, strings.Fields(c.rule)...), []byte(c.value), make(ID, 0, 2*MaxIDLen)
		allocs := testing.AllocsPerRun(10, func() {
			if _, why := rule.AppendID(buf, &Record{Value: value}); why != HasID {
				t.Fatal(c.name, why)
			}
		})
		if allocs != 0 {
			t.Errorf("%s: %v allocations, want none", c.name, allocs)
		}
	}
}

func FuzzRule(f *testing.F) {
	for _, c := range ruleBenchCases {
		f.Add(c.rule, []byte(c.value))
	}
	f.Add(`json:["a\n"][0],key`, []byte(`{"a\n":["\ud800"]}`))
	f.Fuzz(func(t *testing.T, text string, value []byte) {
		record := &Record{Value: value}
		for _, field := range Fields(record) {
			if _, why := mustParseRule(t, field).AppendID(nil, record); why != HasID {
				t.Errorf("field %q gives no id: %v", field, why)
			}
		}
		rule, err := ParseRule(strings.Split(text, " "))
		if err != nil {
			return
		}
		respelt := mustParseRule(t, rule.Parts()...)
		id, why := rule.AppendID(nil, record)
		if again, _ := respelt.AppendID(nil, record); !bytes.Equal(id, again) || !slices.Equal(rule.Parts(), respelt.Parts()) {
			t.Errorf("%q is spelt %q, which means something else", text, rule.Parts())
		}
		if len(id) > MaxIDLen || (len(id) > 0) != (why == HasID) {
			t.Errorf("id %x (%v)", id, why)
		}
	})
}

func BenchmarkRuleAppendID(b *testing.B) {
	for _, c := range ruleBenchCases {
		b.Run(c.name, func(b *testing.B) {
			rule, record := mustParseRule(b, strings.Fields(c.rule)...), recordOfValue(c.value)
			b.SetBytes(int64(len(c.value)))
			var id ID
			for b.Loop() {
				id, _ = rule.AppendID(id[:0], &record)
			}
		})
	}
}
