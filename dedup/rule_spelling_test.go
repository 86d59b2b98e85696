package dedup_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kdedup/kdedup/dedup"
)

// What explain prints of an id must find that id again.
func TestASpeltIDMeansItself(t *testing.T) {
	long := strings.Repeat("x", 60)
	record := &dedup.Record{
		Key: []byte("17"), Headers: []dedup.Header{{Name: []byte("h"), Value: []byte(`"quoted"`)}},
		Value: []byte(`{"text":"caf\u00e9","number":17,"object":{ "a" : [1, 2] },"long":"` + long + `"}`),
	}
	for parts, want := range map[string]string{
		"key":                    "[17]",
		"json:absent,header:h":   `["quoted"]`,
		"json:text json:number":  "[café 17]",
		"json:object":            `[{"a":[1,2]}]`,
		"json:long json:long":    fmt.Sprint([]string{long, long}),
		"json:number json:text ": "[17 café]",
	} {
		rule, err := dedup.ParseRule(strings.Fields(parts))
		noError(t, err)
		id, _ := rule.AppendID(nil, record)
		spelt := rule.Spell(record, false)
		meant, err := rule.Meanings(spelt)
		if fmt.Sprint(spelt) != want || err != nil || !slices.ContainsFunc(meant, func(m dedup.ID) bool { return bytes.Equal(m, id) }) {
			t.Errorf("%s is spelt %v, want %v; that means %x, want %x among them; error %v", parts, spelt, want, meant, id, err)
		}
	}
}

func TestAValueIsSpeltOnlyIfAsked(t *testing.T) {
	rule, err := dedup.ParseRule([]string{"value"})
	noError(t, err)
	record := &dedup.Record{Value: []byte("secret")}
	if got := fmt.Sprint(rule.Spell(record, false), rule.Spell(record, true), rule.Spell(&dedup.Record{}, true)); got != "[(the value, 6 bytes)] [secret] []" {
		t.Error(got)
	}
	if _, err := rule.Meanings([]string{"a", "b"}); err == nil {
		t.Error("two parts were accepted for an id of one")
	}
}
