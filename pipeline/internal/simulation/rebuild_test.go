package simulation

import "github.com/kdedup/kdedup/dedup"

// lettered holds the records that a repair has found among the dead letters.
type lettered map[dedup.Origin]bool

func (l lettered) has(at dedup.Origin) bool { return l[at] }
