package dedup

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// IDs are stored. If one of these changes, every state must be rebuilt.
func TestIDEncodingIsPinned(t *testing.T) {
	digest := func(p string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(p))) }
	x64 := strings.Repeat("x", 64)
	for _, c := range []struct {
		members []string
		want    string
	}{
		{[]string{`"abc"`}, "03616263"},
		{[]string{`"3f2b8c1e-9a4d-4e7b-b1c2-5d6e7f8a9b0c"`}, "803f2b8c1e9a4d4e7bb1c25d6e7f8a9b0c"},
		{[]string{`"3F2B8C1E-9A4D-4E7B-B1C2-5D6E7F8A9B0C"`}, "c03f2b8c1e9a4d4e7bb1c25d6e7f8a9b0c"},
		{[]string{`"00ff"`}, "8200ff"},
		{[]string{`"00FF"`}, "c200ff"},
		{[]string{`"0012"`}, "820012"},
		{[]string{`"fF"`}, "026646"},
		{[]string{`"` + strings.Repeat("ab", 32) + `"`}, "a0" + strings.Repeat("ab", 32)},
		{[]string{`"` + x64 + `"`}, "40" + strings.Repeat("78", 64)},
		{[]string{`"` + x64 + `x"`}, "41" + digest(x64+"x")},
		{[]string{`12`}, "42023132"},
		{[]string{`[ true ]`}, "42065b747275655d"},
		{[]string{`"\uD800"`}, "4208225c756438303022"},
		{[]string{`[ "` + x64 + `" ]`}, "43" + digest(`["`+x64+`"]`)},
		{[]string{`"a"`, `1`}, "0161420131"},
		{[]string{`"` + x64 + `"`, `"` + x64[:14] + `"`}, "40" + strings.Repeat("78", 64) + "0e" + strings.Repeat("78", 14)},
		{[]string{`"` + x64 + `"`, `"` + x64[:15] + `"`}, "44" + digest("\x40"+x64+"\x0f"+x64[:15])},
	} {
		var parts []string
		for i := range c.members {
			parts = append(parts, fmt.Sprintf("json:[%d]", i))
		}
		value := "[" + strings.Join(c.members, ",") + "]"
		id, why := mustParseRule(t, parts...).AppendID(ID("before"), &Record{Value: []byte(value)})
		if got := hex.EncodeToString(id); why != HasID || got != hex.EncodeToString([]byte("before"))+c.want {
			t.Errorf("%s: %s (%v), want %s", value, got, why, c.want)
		}
	}
	if id := AppendID(nil, nil); string(id) != "\x00" {
		t.Errorf("empty text: %x", id)
	}
}

// unpackID reads back the text of a short part, by the documented layout alone.
func unpackID(id ID) string {
	if id[0] <= 64 {
		return string(id[1 : 1+id[0]])
	}
	text := hex.EncodeToString(id[1:])
	if length := id[0] & 0x3f; length == 0 {
		text = text[:8] + "-" + text[8:12] + "-" + text[12:16] + "-" + text[16:20] + "-" + text[20:]
	} else {
		text = text[:2*length]
	}
	if id[0]&0x40 != 0 {
		return strings.ToUpper(text)
	}
	return text
}

func TestPackingIsReversible(t *testing.T) {
	check := func(text []byte) {
		if id := AppendID(nil, text); unpackID(id) != string(text) {
			t.Fatalf("%q packs to %x, which reads back as %q", text, id, unpackID(id))
		}
	}
	for _, uuid := range []string{"3f2b8c1e-9a4d-4e7b-b1c2-5d6e7f8a9b0c", "3F2B8C1E-9A4D-4E7B-B1C2-5D6E7F8A9B0C", "00000000-0000-0000-0000-000000000000"} {
		for i := range uuid {
			for c := range 256 {
				text := []byte(uuid)
				text[i] = byte(c)
				check(text)
			}
		}
	}
	rng := rand.New(rand.NewPCG(3, 4))
	for range 20_000 {
		alphabet := []string{"0189", "09af", "09AF", "0aF", "0a-g"}[rng.IntN(5)]
		text := make([]byte, rng.IntN(maxPartLen+1))
		for i := range text {
			text[i] = alphabet[rng.IntN(len(alphabet))]
		}
		check(text)
	}
}
