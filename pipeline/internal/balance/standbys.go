package balance

import "slices"

// Standbys returns the fewest and the most that any member wants a lane to have. The fewest is what it gets: a member
// may have no room for more, and one that knows nothing of standbys wants none.
func Standbys(members []Member) (fewest, most int) {
	var wanted []int
	for _, m := range members {
		wanted = append(wanted, max(m.Standbys, 0))
	}
	return slices.Min(wanted), slices.Max(wanted)
}

// placer chooses the standbys, once each lane has its target.
type placer struct {
	plan     *planner
	standbys [][]int // per lane
	copies   []int   // per member, the lanes that it runs or stands by for
	// covers counts, by standby and then by owner, the owner's lanes that the standby would take over.
	covers [][]int
	worth  [][]int64 // by member and then by lane
}

// placeStandbys lists each lane's standbys. It keeps the copies that exist, unless the members would hold uneven numbers.
func placeStandbys(p *planner) [][]int {
	s := placer{plan: p, standbys: make([][]int, len(p.target)), copies: slices.Clone(p.load)}
	for member := range p.members {
		s.covers = append(s.covers, make([]int, len(p.members)))
		s.worth = append(s.worth, p.appraise(member))
	}
	wanted, _ := Standbys(p.members)
	wanted = min(wanted, len(p.members)-1)
	for _, needsCopy := range []bool{true, false} {
		for lane := range int32(len(p.target)) {
			for range wanted - len(s.standbys[lane]) {
				s.addBest(lane, needsCopy)
			}
		}
	}
	for moved := true; moved; {
		moved = s.moveOne()
	}
	return s.standbys
}

func (s *placer) holds(member int, lane int32) bool {
	return s.plan.target[lane] == member || slices.Contains(s.standbys[lane], member)
}

// appraise ranks a member's copy of each lane, with 0 where it has none.
func (p *planner) appraise(member int) (worth []int64) {
	m := p.members[member]
	for lane := range int32(len(p.target)) {
		total, has := m.Totals[lane]
		inUse := slices.Contains(m.StoodBy, lane) || slices.Contains(m.Ran, lane)
		worth = append(worth, 4*flag(inUse)+2*flag(total > 0 && p.ready(member, lane))+flag(has))
	}
	return worth
}

// spread is higher for a member that would take over fewer lanes of this one's owner, so that all share a death's load.
func (s *placer) spread(member int, lane int32) int64 {
	return -int64(s.covers[member][s.plan.target[lane]])
}

func (s *placer) addBest(lane int32, needsCopy bool) {
	var best []int64
	var chosen int
	for member := range s.plan.members {
		worth := s.worth[member][lane]
		if s.holds(member, lane) || (needsCopy && worth == 0) {
			continue
		}
		rank := []int64{worth, s.spread(member, lane), -int64(s.copies[member])}
		if slices.Compare(rank, best) > 0 {
			best, chosen = slices.Clone(rank), member
		}
	}
	if best != nil {
		s.add(lane, chosen)
	}
}

func (s *placer) add(lane int32, member int) {
	s.standbys[lane] = append(s.standbys[lane], member)
	s.copies[member]++
	s.covers[member][s.plan.target[lane]]++
}

func (s *placer) remove(lane int32, member int) {
	s.standbys[lane] = slices.DeleteFunc(s.standbys[lane], func(other int) bool { return other == member })
	s.copies[member]--
	s.covers[member][s.plan.target[lane]]--
}

// moveOne moves a standby to a member that has at least two copies fewer, if there is such a pair, at the least cost.
func (s *placer) moveOne() bool {
	var best []int64
	var chosen move
	for lane := range int32(len(s.standbys)) {
		for _, donor := range s.standbys[lane] {
			for receiver, copies := range s.copies {
				gap := s.copies[donor] - copies
				if gap < 2 || s.holds(receiver, lane) {
					continue
				}
				rank := []int64{
					s.worth[receiver][lane] - s.worth[donor][lane], int64(gap), s.spread(receiver, lane) - s.spread(donor, lane),
				}
				if slices.Compare(rank, best) > 0 {
					best, chosen = slices.Clone(rank), move{lane, donor, receiver}
				}
			}
		}
	}
	if best == nil {
		return false
	}
	s.remove(chosen.lane, chosen.donor)
	s.add(chosen.lane, chosen.receiver)
	return true
}
