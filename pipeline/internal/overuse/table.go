package overuse

import (
	"encoding/json"
	"math"
	"slices"
)

// Table holds a lane's committed tallies, by id.
type Table map[string]Tally

// Apply makes the changes that [Counter.Take] has returned.
func (t Table) Apply(changes []byte) error {
	tallies, err := Parse(changes)
	for _, tally := range tallies {
		if tally.Count == 0 {
			delete(t, string(tally.ID))
		} else {
			t[string(tally.ID)] = tally
		}
	}
	return err
}

// Never is a count that no tally reaches.
const Never = math.MaxInt64

// Select returns the tallies that are overused or have reached a count, the gravest first.
func (t Table) Select(count int64) (tallies []Tally) {
	for _, tally := range t {
		if tally.Overused || tally.Count >= count {
			tallies = append(tallies, tally)
		}
	}
	slices.SortFunc(tallies, Gravest)
	return tallies
}

// Overused returns the tallies of the overused ids.
func (t Table) Overused() []Tally { return t.Select(Never) }

// MarshalJSON writes a list, since ids are not text.
func (t Table) MarshalJSON() ([]byte, error) { return json.Marshal(t.Select(0)) }

// UnmarshalJSON is the inverse of MarshalJSON.
func (t *Table) UnmarshalJSON(text []byte) error {
	var tallies []Tally
	err := json.Unmarshal(text, &tallies)
	*t = Table{}
	for _, tally := range tallies {
		(*t)[string(tally.ID)] = tally
	}
	return err
}
