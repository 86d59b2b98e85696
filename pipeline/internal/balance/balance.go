// Package balance decides which member of a group runs which lane.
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
}

// Share is a member's part of a plan.
type Share struct {
	// Run lists the lanes that it owns, and Follow those that it will be given once it has replayed them.
	Run, Follow []int32
}

type planner struct {
	members []Member
	best    []int64 // per lane, the highest total that anyone has
	holder  []int   // per lane, the member best placed to run it now, or -1
	target  []int   // per lane, the member that should run it in the end
	load    []int   // per member, its lanes in target
}

// Plan shares the lanes evenly, moving as few as it can, and those to members that have their state.
func Plan(lanes int32, members []Member) map[string]Share {
	p := planner{
		members: slices.SortedFunc(slices.Values(members), func(a, b Member) int { return cmp.Compare(a.Name, b.Name) }),
		best:    make([]int64, lanes), holder: make([]int, lanes), load: make([]int, len(members)),
	}
	for lane := range lanes {
		p.findHolder(lane)
	}
	p.target = slices.Clone(p.holder)
	for lane, holder := range p.holder {
		if holder < 0 {
			p.target[lane] = slices.Index(p.load, slices.Min(p.load))
			p.load[p.target[lane]]++
		}
	}
	for slices.Max(p.load)-slices.Min(p.load) > 1 {
		p.moveOne()
	}
	shares := map[string]Share{}
	for lane := range lanes {
		runner := p.target[lane]
		if !p.ready(runner, lane) {
			name := p.members[runner].Name
			shares[name] = Share{Run: shares[name].Run, Follow: append(shares[name].Follow, lane)}
			runner = p.holder[lane]
		}
		name := p.members[runner].Name
		shares[name] = Share{Run: append(shares[name].Run, lane), Follow: shares[name].Follow}
	}
	return shares
}

func (p *planner) findHolder(lane int32) {
	for _, m := range p.members {
		p.best[lane] = max(p.best[lane], m.Totals[lane])
	}
	holder := -1
	for i, m := range p.members {
		if _, has := m.Totals[lane]; has && (holder < 0 || slices.Compare(p.standing(i, lane), p.standing(holder, lane)) > 0) {
			holder = i
		}
	}
	if p.holder[lane] = holder; holder >= 0 {
		p.load[holder]++
	}
}

func (p *planner) ready(member int, lane int32) bool {
	m := p.members[member]
	return slices.Contains(m.Followed, lane) || p.best[lane]-max(m.Totals[lane], 0) <= slack/int64(len(p.best))
}

// standing ranks a member's right to a lane. The higher wins, field by field.
func (p *planner) standing(member int, lane int32) []int64 {
	m := p.members[member]
	total, has := m.Totals[lane]
	return []int64{flag(p.ready(member, lane)), flag(slices.Contains(m.Ran, lane)), flag(has), flag(total > 0), total - p.best[lane]}
}

func flag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

// moveOne gives one of the idlest members the lane of a busier one for which it has the best standing.
func (p *planner) moveOne() {
	var best []int64
	var moved int32
	var receiver int
	least := slices.Min(p.load)
	for member, load := range p.load {
		for lane, donor := range p.target {
			if load > least || p.load[donor] < least+2 {
				continue
			}
			standing := p.standing(member, int32(lane))
			standing = slices.Insert(standing, len(standing)-1, int64(p.load[donor]))
			if slices.Compare(standing, best) > 0 {
				best, moved, receiver = standing, int32(lane), member
			}
		}
	}
	p.load[p.target[moved]]--
	p.load[receiver]++
	p.target[moved] = receiver
}
