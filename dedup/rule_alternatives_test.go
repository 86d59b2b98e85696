package dedup

import (
	"strings"
	"testing"
)

func TestAlternativesCheck(t *testing.T) {
	for _, c := range []struct{ name, rule, values, composite string }{
		{"two fields", "json:a,json:b", `{"a":1,"b":2} {"a":1,"b":3}`, "--id json:a --id json:b"},
		{"three fields", "json:a,json:b,json:c", `{"a":1,"b":2,"c":3}`, "--id json:a --id json:b --id json:c"},
		{"a true alternative first", "json:a,json:b,json:c", `{"a":1,"c":3} {"b":2,"c":3}`, "--id json:a,json:b --id json:c"},
		{"a true alternative last", "json:a,json:b,json:c", `{"a":1,"b":2}`, "--id json:a --id json:b,json:c"},
		{"among other parts", "key json:a,json:b[0]", `{"a":1,"b":[2]}`, "--id key --id json:a --id 'json:b[0]'"},
		{"the key and the value", "key,value", `x`, "--id key --id value"},
		{"records with no id do not count", "json:a,json:b", `{"a":1,"b":2} {} cut`, "--id json:a --id json:b"},
		{"used once", "json:a,json:b", `{"a":1,"b":2} {"a":null,"b":3}`, ""},
		{"missing once", "json:a,json:b", `{"a":1,"b":2} {"a":1}`, ""},
		{"the same id in two places", "json:a,json:b", `{"a":1,"b":1} {"a":"x","b":"x"}`, ""},
		{"the value as a last resort", "json:a,value", `{"a":1}`, ""},
		{"a part of its own already", "json:a,json:b json:b", `{"a":1,"b":2}`, ""},
		{"no record", "json:a,json:b", ``, ""},
	} {
		check := mustParseRule(t, strings.Fields(c.rule)...).CheckAlternatives()
		for value := range strings.FieldsSeq(c.values) {
			check.Add(&Record{Key: []byte("k"), Value: []byte(value)})
		}
		if _, got, _ := strings.Cut(check.Warning(), "for a composite id, write "); got != c.composite {
			t.Errorf("%s: the warning is %q, want the spelling %q", c.name, check.Warning(), c.composite)
		}
	}
}
