package pipeline

import (
	"fmt"
	"strconv"
)

// Copies is how often an id may be dropped within the window, with payloads that keep differing. After that it is
// overused: it is taken to name no event, and its records are treated as having no id. Identical copies never count.
type Copies int

// The zero Copies stands for DefaultMaxCopies.
const (
	DefaultMaxCopies Copies = 1000
	Unlimited        Copies = -1
)

// fewestCopies is the lowest limit, since it takes two drops to see that they differ.
const fewestCopies = 2

// UnmarshalText reads a number, or "unlimited".
func (c *Copies) UnmarshalText(text []byte) error {
	if string(text) == "unlimited" {
		*c = Unlimited
		return nil
	}
	count, err := strconv.Atoi(string(text))
	if err != nil || count < fewestCopies {
		return fmt.Errorf(`%q is neither a number from %d up nor "unlimited"`, text, fewestCopies)
	}
	*c = Copies(count)
	return nil
}
