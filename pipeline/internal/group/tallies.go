package group

import (
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/kdedup/kdedup/pipeline/internal/overuse"
)

const (
	talliesFormat = "overused=%d tallies=%s"
	// mostShown of each kind keep the metadata well below the 4,096 bytes that a broker takes by default.
	mostShown = 8
)

// Tallies is what a lane's offset shows of the ids that it drops most.
type Tallies struct {
	// Overused counts the lane's overused ids. Gravest has the first few of those, and of the others.
	Overused int
	Gravest  []overuse.Tally
}

// DescribeTallies returns what follows [DescribeHolding] for tallies that are in the order of [overuse.Gravest].
func DescribeTallies(tallies []overuse.Tally) string {
	if len(tallies) == 0 {
		return ""
	}
	var encoded []byte
	seen := map[bool]int{}
	for _, t := range tallies {
		seen[t.Overused]++
		if seen[t.Overused] <= mostShown {
			t.Recent, t.Since = nil, nil
			encoded = t.Append(encoded)
		}
	}
	return talliesMark + fmt.Sprintf(talliesFormat, seen[true], base64.RawStdEncoding.EncodeToString(encoded))
}

// parseTallies returns none for text that DescribeTallies did not write.
func parseTallies(metadata string) (t Tallies) {
	_, text, _ := strings.Cut(metadata, talliesMark)
	if _, err := fmt.Sscanf(text, talliesFormat, &t.Overused, &text); err != nil {
		return Tallies{}
	}
	encoded, err := base64.RawStdEncoding.DecodeString(text)
	if err == nil {
		t.Gravest, err = overuse.Parse(encoded)
	}
	if err != nil {
		return Tallies{}
	}
	return t
}
