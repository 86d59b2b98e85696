package balance

import (
	"maps"
	"slices"
)

// Share is a member's part of a plan. No lane is in two of its lists.
type Share struct {
	// Run lists the lanes that it owns, and Follow those that it will be given once it has replayed them.
	Run, Follow []int32
	// StandBy lists those that it keeps replaying, in case their owners go.
	StandBy []int32
}

// Lanes lists all of which the member keeps a copy.
func (s Share) Lanes() []int32 { return slices.Concat(s.Run, s.Follow, s.StandBy) }

// Partitions writes a share as partitions of the log and of the inbox, since Kafka's tools expect an assignment
// to name only partitions that exist. The log's are the lanes to run. The inbox's are the lanes to follow,
// and those to stand by for, which are listed twice.
func (s Share) Partitions() (log, inbox []int32) {
	return s.Run, slices.Concat(s.Follow, s.StandBy, s.StandBy)
}

// ShareOf reads what [Share.Partitions] wrote, and sorts the lanes.
func ShareOf(log, inbox []int32) Share {
	share := Share{Run: slices.Sorted(slices.Values(log))}
	listed := map[int32]int{}
	for _, lane := range inbox {
		listed[lane]++
	}
	for _, lane := range slices.Sorted(maps.Keys(listed)) {
		if listed[lane] == 1 {
			share.Follow = append(share.Follow, lane)
		} else {
			share.StandBy = append(share.StandBy, lane)
		}
	}
	return share
}
