package simulation

import (
	"slices"

	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// leaderHistory is what a partition of the input knows of its leaders.
type leaderHistory struct {
	// later has those after the first, which begins at offset 0.
	later  []reign
	end    int64
	reused int64 // how many offsets truncations have taken away
}

type reign struct {
	leader spec.Leader
	from   int64
}

func (h *leaderHistory) leader() spec.Leader {
	if len(h.later) == 0 {
		return spec.LeaderOf(0)
	}
	return h.later[len(h.later)-1].leader
}

func (h *leaderHistory) append(r *record) {
	r.at, r.leader = r.Offset-h.reused, h.leader()
	h.end = r.at + 1
}

// elect has a new leader, whose log ends at an offset.
func (h *leaderHistory) elect(end int64) {
	next := reign{h.leader() + 1, end}
	h.later = append(slices.DeleteFunc(h.later, func(r reign) bool { return r.from >= end }), next)
	h.reused, h.end = h.reused+h.end-end, end
}

// endOf answers as OffsetForLeaderEpoch does.
func (h *leaderHistory) endOf(leader spec.Leader) int64 {
	if index := slices.IndexFunc(h.later, func(r reign) bool { return r.leader > leader }); index >= 0 && leader != 0 {
		return h.later[index].from
	}
	return h.end
}

// leaderAt returns the leader of the batch at an offset.
func (h *leaderHistory) leaderAt(offset int64) spec.Leader {
	for _, r := range slices.Backward(h.later) {
		if r.from <= offset {
			return r.leader
		}
	}
	return spec.LeaderOf(0)
}

// elect gives a partition a new leader, which lacks so many of the last records.
func (in *input) elect(partition int32, lacking int) {
	held := slices.DeleteFunc(slices.Clone(in.partitions[partition]), func(r *record) bool { return r.truncated })
	count, end := max(len(held)-lacking, 0), int64(0)
	if count > 0 {
		end = held[count-1].at + 1
	}
	for _, r := range held[count:] {
		r.truncated = true
	}
	in.chance.logf("partition %d of the input has a new leader, which lacks %v", partition, held[count:])
	in.histories[partition].elect(end)
}
