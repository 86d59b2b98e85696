package jsonl

import (
	"fmt"
	"strings"

	"github.com/kdedup/kdedup/dedup"
)

// Counts is what became of the lines. Read = Kept + Dropped; blank lines are in none of the three.
type Counts struct {
	Read, Kept, Dropped, Blank int64
	// NoID counts, by reason, the kept lines that had no id.
	NoID [dedup.NoIDReasons]int64
	// FirstNoID is where the first of them is, as NAME:LINE, or as "NAME, value N" if the input is not in [Lines].
	FirstNoID string
	// Warning, unless it is empty, says why the rule may not be the one that was meant: see [dedup.AlternativesCheck].
	Warning string
}

// NoIDTotal returns how many lines had no id.
func (c *Counts) NoIDTotal() (total int64) {
	for _, n := range c.NoID {
		total += n
	}
	return total
}

// NoIDSummary lists the reasons that occurred, as in "missing 2, invalid_json 1".
func (c *Counts) NoIDSummary() string {
	var reasons []string
	for why, n := range c.NoID {
		if n > 0 {
			reasons = append(reasons, fmt.Sprint(dedup.NoID(why), " ", n))
		}
	}
	return strings.Join(reasons, ", ")
}
