package audit

import (
	"cmp"
	"fmt"
)

// Position is a record's place in a topic.
type Position struct {
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset"`
}

func (p Position) String() string { return fmt.Sprintf("%d:%d", p.Partition, p.Offset) }

func (p Position) compare(other Position) int {
	return cmp.Or(cmp.Compare(p.Partition, other.Partition), cmp.Compare(p.Offset, other.Offset))
}

// Range is the offsets [From, To) of a partition.
type Range struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}
