package dedup

import (
	"slices"
	"strings"
	"testing"
)

func TestAnIDIsSpeltAsItWasWritten(t *testing.T) {
	texts := []string{
		"", "unset", "beef", "BEEF", "Beef", "1234", "0b1e6a52-7c3f-4d0e-9a41-5f2d8c7b6e10", "0B1E6A52-7C3F-4D0E-9A41-5F2D8C7B6E10",
		strings.Repeat("x", 64), strings.Repeat("A1", 32), "\x00\xff",
	}
	for _, text := range texts {
		id := appendCanonicalID(AppendID(nil, []byte(text)), []byte("17"))
		if got := id.Parts(); !slices.Equal(got, []string{text, "17"}) {
			t.Errorf("%q and 17 are spelt %q", text, got)
		}
		for length := range id {
			id[:length].Parts() // a damaged id must not panic
		}
	}
	long := AppendID(nil, []byte(strings.Repeat("a", 1_000_000))).Parts()
	if want := "sha256:cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0"; !slices.Equal(long, []string{want}) {
		t.Errorf("a long id is spelt %q", long)
	}
}
