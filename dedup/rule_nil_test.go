package dedup

import (
	"bytes"
	"encoding/hex"
	"slices"
	"strings"
	"testing"
)

const nilUUID = "00000000-0000-0000-0000-000000000000"

func TestTheNilUUIDIsNull(t *testing.T) {
	zeros := strings.Repeat("\x00", 16)
	for text, want := range map[string]NoID{
		nilUUID: NoIDNull, "{" + nilUUID + "}": NoIDNull, "urn:uuid:" + nilUUID: NoIDNull,
		strings.Repeat("0", 32): NoIDNull, zeros: NoIDNull,
		nilUUID[:35] + "1": HasID, nilUUID + "0": HasID, "0": HasID, strings.Repeat("0", 16): HasID, zeros[:8]: HasID,
	} {
		quoted := `"` + strings.ReplaceAll(text, "\x00", `\u0000`) + `"`
		for part, r := range map[string]*Record{
			"key":      {Key: []byte(text)},
			"value":    {Value: []byte(text)},
			"header:h": {Headers: []Header{{[]byte("h"), []byte(text)}}},
			"json:id":  {Value: []byte(`{"id":` + quoted + `}`)},
			"json:[0]": {Value: []byte(`[` + strings.ReplaceAll(quoted, "-", `\u002d`) + `]`)},
		} {
			if _, why := mustParseRule(t, part).AppendID(nil, r); why != want {
				t.Errorf("%q in %s gives %v, want %v", text, part, why, want)
			}
		}
	}
}

func TestTheNilUUIDIsNullInAvroAndProtobuf(t *testing.T) {
	f := loadFixtures(t)
	packed, _ := hex.DecodeString(strings.ReplaceAll(fixtureID, "-", ""))
	for _, name := range []string{"avro v1", "avro v2", "proto v1", "proto v2"} {
		r := f.record(name)
		r.Value = bytes.ReplaceAll(r.Value, []byte(fixtureID), []byte(nilUUID))
		r.Value = bytes.ReplaceAll(r.Value, packed, make([]byte, len(packed)))
		format, _, _ := strings.Cut(name, " ")
		if got := f.outcome(t, format+":id", r); got != "null" {
			t.Errorf("%s gives %s, want null", name, got)
		}
	}
}

func TestTheNilUUIDAmongOtherParts(t *testing.T) {
	r := &Record{Key: []byte(nilUUID), Value: []byte(`{"id":"a","tenant":"` + nilUUID + `"}`)}
	if got := mustParseRule(t, "key,json:tenant,json:id").Spell(r, true); !slices.Equal(got, []string{"a"}) {
		t.Errorf("the alternatives give %q, want the last", got)
	}
	composite := mustParseRule(t, "json:id", "json:tenant")
	if id, why := composite.AppendID(nil, r); why != NoIDNull || len(id) > 0 {
		t.Errorf("the composite gives %x and %v, want null", id, why)
	}
	if got := Fields(r); !slices.Equal(got, []string{"json:id", "value"}) {
		t.Errorf("the fields suggested are %q", got)
	}
	for _, typed := range []string{nilUUID, `"` + nilUUID + `"`} {
		if ids, err := composite.Meanings([]string{"a", typed}); err == nil || !strings.Contains(err.Error(), "nil UUID") {
			t.Errorf("%s means %x (%v), want a refusal", typed, ids, err)
		}
	}
}
