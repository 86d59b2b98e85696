// Package balance decides which member of a group runs which lane, and which members stand by for it.
//
// A lane that is not ready holds up every partition, so it stays with a member that has its state
// until the member that should have it has replayed it too.
package balance

import (
	"cmp"
	"slices"
)

// slack is how many ids, over all lanes, a member may lack and still count as ready: a fraction of a second's replay.
const slack = 250_000

// Member is what a member tells the group's leader.
type Member struct {
	Name string `json:"-"`
	// Totals says, for each lane of which it has a copy, how many ids that has seen.
	Totals map[int32]int64 `json:"totals,omitempty"`
	// Ran lists the lanes that it ran in the last generation, and Followed those that it replayed to their end.
	Ran      []int32 `json:"ran,omitempty"`
	Followed []int32 `json:"followed,omitempty"`
	// Standbys is how many it wants each lane to have, and StoodBy lists the lanes of which it was one.
	Standbys int     `json:"standbys,omitempty"`
	StoodBy  []int32 `json:"stood_by,omitempty"`
}

type planner struct {
	members    []Member
	partitions int

	best      []int64      // per lane, the highest total that anyone has
	standings [][]standing // by lane and then by member
	holder    []int        // per lane, the member best placed to run it now, or -1
	target    []int        // per lane, the member that should run it in the end
	// Per member, its lanes in target, and their partitions.
	load, work []int
}

// Plan shares the lanes evenly, and then their partitions as evenly as that allows.
// It moves few lanes, and those to members that have their state.
func Plan(lanes, partitions int32, members []Member) map[string]Share {
	p := planner{
		members:    slices.SortedFunc(slices.Values(members), func(a, b Member) int { return cmp.Compare(a.Name, b.Name) }),
		partitions: int(max(partitions, 0)),
		best:       make([]int64, lanes), holder: make([]int, lanes), target: slices.Repeat([]int{-1}, int(lanes)),
		load: make([]int, len(members)), work: make([]int, len(members)), standings: make([][]standing, lanes),
	}
	for lane := range lanes {
		p.findHolder(lane)
		if p.holder[lane] >= 0 {
			p.give(lane, p.holder[lane])
		}
	}
	for lane := range lanes {
		if p.holder[lane] < 0 {
			p.give(lane, slices.Index(p.load, slices.Min(p.load)))
		}
	}
	for improved := true; improved; {
		improved = p.evenLanes() || p.evenPartitions()
	}
	return p.shares(placeStandbys(&p))
}

// shares leaves each lane with its holder for as long as its target is not ready.
func (p *planner) shares(standbys [][]int) map[string]Share {
	shares := make([]Share, len(p.members))
	for lane := range int32(len(p.target)) {
		runner := p.target[lane]
		if !p.ready(runner, lane) {
			shares[runner].Follow = append(shares[runner].Follow, lane)
			runner = p.holder[lane]
		}
		shares[runner].Run = append(shares[runner].Run, lane)
		for _, member := range standbys[lane] {
			if member != runner {
				shares[member].StandBy = append(shares[member].StandBy, lane)
			}
		}
	}
	named := map[string]Share{}
	for member, share := range shares {
		named[p.members[member].Name] = share
	}
	return named
}

func (p *planner) findHolder(lane int32) {
	for _, m := range p.members {
		p.best[lane] = max(p.best[lane], m.Totals[lane])
	}
	holder, standings := -1, make([]standing, len(p.members))
	for i, m := range p.members {
		standings[i] = p.standing(i, lane)
		if _, has := m.Totals[lane]; has && (holder < 0 || standings[i].beats(standings[holder])) {
			holder = i
		}
	}
	p.holder[lane], p.standings[lane] = holder, standings
}

func (p *planner) ready(member int, lane int32) bool {
	m := p.members[member]
	return slices.Contains(m.Followed, lane) || p.best[lane]-max(m.Totals[lane], 0) <= slack/int64(len(p.best))
}

// standing ranks a member's right to a lane. The higher wins, field by field.
type standing struct {
	class int64
	lead  int64 // its total less the best
}

func (s standing) beats(other standing) bool {
	return cmp.Or(cmp.Compare(s.class, other.class), cmp.Compare(s.lead, other.lead)) > 0
}

func (p *planner) standing(member int, lane int32) standing {
	m := p.members[member]
	total, has := m.Totals[lane]
	class := 8*flag(p.ready(member, lane)) + 4*flag(slices.Contains(m.Ran, lane)) + 2*flag(has) + flag(total > 0)
	return standing{class, total - p.best[lane]}
}

func flag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

// weight counts a lane's partitions. The first lanes may have one more than the last.
func (p *planner) weight(lane int32) int {
	lanes := len(p.target)
	return (p.partitions + lanes - 1 - int(lane)) / lanes
}

func (p *planner) give(lane int32, receiver int) {
	if donor := p.target[lane]; donor >= 0 {
		p.load[donor]--
		p.work[donor] -= p.weight(lane)
	}
	p.target[lane] = receiver
	p.load[receiver]++
	p.work[receiver] += p.weight(lane)
}

// move is a lane's change of member.
type move struct {
	lane            int32
	donor, receiver int
}

// bestMove returns, of the moves that are allowed, one whose receiver has the best standing for the lane.
func (p *planner) bestMove(allowed func(move) bool) (chosen move, found bool) {
	var best []int64
	for receiver := range p.members {
		for lane, donor := range p.target {
			m := move{int32(lane), donor, receiver}
			if !allowed(m) {
				continue
			}
			// A busier donor, and then a lane that leaves the partitions even, save later moves.
			gap := p.work[donor] - p.work[receiver] - 2*p.weight(m.lane)
			s := p.standings[lane][receiver]
			rank := []int64{s.class, int64(p.load[donor]), -int64(max(gap, -gap)), s.lead}
			if slices.Compare(rank, best) > 0 {
				best, chosen = slices.Clone(rank), m
			}
		}
	}
	return chosen, best != nil
}

// evenLanes gives one of the idlest members a lane of one that has at least two more, if there is such a pair.
func (p *planner) evenLanes() bool {
	least := slices.Min(p.load)
	m, found := p.bestMove(func(m move) bool { return p.load[m.receiver] == least && p.load[m.donor] >= least+2 })
	if found {
		p.give(m.lane, m.receiver)
	}
	return found
}

// evenPartitions brings two members' partitions closer, if it can, and keeps the lanes even. A member hands over
// its odd lane, or else exchanges a lane for a lighter one.
func (p *planner) evenPartitions() bool {
	gap := func(m move) int { return p.work[m.donor] - p.work[m.receiver] }
	odd, found := p.bestMove(func(m move) bool {
		return p.load[m.donor] > p.load[m.receiver] && p.weight(m.lane) > 0 && gap(m) > p.weight(m.lane)
	})
	if found {
		p.give(odd.lane, odd.receiver)
		return true
	}
	light := p.partitions / len(p.target)
	out, found := p.bestMove(func(m move) bool {
		hasLight := p.work[m.receiver] < p.load[m.receiver]*(light+1)
		return p.weight(m.lane) > light && hasLight && gap(m) > 1
	})
	if !found {
		return false
	}
	back, _ := p.bestMove(func(m move) bool {
		return m.donor == out.receiver && m.receiver == out.donor && p.weight(m.lane) == light
	})
	p.give(out.lane, out.receiver)
	p.give(back.lane, back.receiver)
	return true
}
