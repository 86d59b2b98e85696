package dedup

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"os"
	"slices"
	"testing"
)

type identityCase struct {
	Name    string
	Flags   []string
	Records []identityCaseRecord
	Kept    []int
}

type identityCaseRecord struct {
	Key, Value *string
	Hex        string
	Headers    [][2]*string
	Aborted    bool
}

func (r identityCaseRecord) record(t *testing.T) *Record {
	nullable := func(text *string) []byte {
		if text == nil {
			return nil
		}
		return []byte(*text)
	}
	record := &Record{Key: nullable(r.Key), Value: nullable(r.Value)}
	for _, h := range r.Headers {
		record.Headers = append(record.Headers, Header{nullable(h[0]), nullable(h[1])})
	}
	if r.Hex != "" {
		var err error
		if record.Value, err = hex.DecodeString(r.Hex); err != nil {
			t.Fatal(err)
		}
	}
	return record
}

// TestContractIdentity runs the cases that a rule and a set decide alone: those with no window,
// scope, tombstone or aborted record.
func TestContractIdentity(t *testing.T) {
	file, err := os.ReadFile("testdata/contract.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	ran := 0
	for line := range bytes.Lines(file) {
		var c identityCase
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		parts := slices.DeleteFunc(slices.Clone(c.Flags), func(flag string) bool { return flag == "--id" })
		needsMore := func(r identityCaseRecord) bool { return r.Aborted || r.Value == nil && r.Hex == "" }
		if 2*len(parts) != len(c.Flags) || slices.ContainsFunc(c.Records, needsMore) {
			continue
		}
		ran++
		rule, seen := mustParseRule(t, parts...), map[string]bool{}
		var kept []int
		for i, r := range c.Records {
			id, why := rule.AppendID(nil, r.record(t))
			if why != HasID || !seen[string(id)] {
				kept, seen[string(id)] = append(kept, i), true
			}
		}
		if !slices.Equal(kept, c.Kept) {
			t.Errorf("%s: kept %v, want %v", c.Name, kept, c.Kept)
		}
	}
	if ran < 18 {
		t.Errorf("only %d cases ran", ran)
	}
}
