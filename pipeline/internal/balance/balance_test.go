package balance

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

const big = 10 * slack

func holding(name string, total int64, lanes ...int32) Member {
	m := Member{Name: name, Totals: map[int32]int64{}}
	for _, lane := range lanes {
		m.Totals[lane] = total
	}
	return m
}

func running(name string, total int64, lanes ...int32) Member {
	m := holding(name, total, lanes...)
	m.Ran = lanes
	return m
}

func also(m, more Member) Member {
	maps.Copy(m.Totals, more.Totals)
	m.Ran = slices.Concat(m.Ran, more.Ran)
	return m
}

func TestPlan(t *testing.T) {
	followed := holding("new", big-2*slack, 0, 1)
	followed.Followed = []int32{0, 1}
	for name, c := range map[string]struct {
		members []Member
		want    string
	}{
		"a new group is shared at once": {
			[]Member{{Name: "a"}, {Name: "b"}}, "map[a:{[0 2] [] []} b:{[1 3] [] []}]"},
		"little state moves at once": {
			[]Member{running("a", 1000, 0, 1, 2, 3), {Name: "new"}}, "map[a:{[2 3] [] []} new:{[0 1] [] []}]"},
		"a newcomer first follows": {
			[]Member{running("a", big, 0, 1, 2, 3), {Name: "new"}}, "map[a:{[0 1 2 3] [] []} new:{[] [0 1] []}]"},
		"and then runs what it followed, however fast the lanes have gone on": {
			[]Member{running("a", big, 0, 1, 2, 3), followed}, "map[a:{[2 3] [] []} new:{[0 1] [] []}]"},
		"a member that comes back during a cold replay gets its own lanes": {
			[]Member{also(running("a", big, 0, 2), running("", big/3, 1, 3)), holding("back", big, 1, 3)}, "map[a:{[0 2] [] []} back:{[1 3] [] []}]"},
		"and after it too": {
			[]Member{running("a", big+5, 0, 1, 2, 3), holding("back", big, 1, 3)}, "map[a:{[0 2] [] []} back:{[1 3] [] []}]"},
		"a stale checkpoint is followed before it is run": {
			[]Member{running("a", big, 0, 1, 2, 3), holding("back", big/2, 2, 3)}, "map[a:{[0 1 2 3] [] []} back:{[] [2 3] []}]"},
		"a dead member's lanes go to whoever has a checkpoint": {
			[]Member{also(running("a", big, 0), holding("", big/2, 3)), also(running("b", big, 1), holding("", big/2, 2))}, "map[a:{[0 3] [] []} b:{[1 2] [] []}]"},
		"spare members get nothing": {
			[]Member{running("b", big, 0), running("c", big, 1), running("d", big, 2), running("e", big, 3), {Name: "a"}},
			"map[a:{[] [] []} b:{[0] [] []} c:{[1] [] []} d:{[2] [] []} e:{[3] [] []}]"},
	} {
		if got := fmt.Sprint(Plan(4, 4, c.members)); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

// play gives each member what it would report after a generation in which it caught up with all its lanes.
func play(members []Member, shares map[string]Share) {
	for i := range members {
		m, share := &members[i], shares[members[i].Name]
		for lane, total := range m.Totals {
			m.Totals[lane] = min(total, big/2)
		}
		for _, lane := range share.Lanes() {
			m.Totals[lane] = big
		}
		m.Ran, m.Followed, m.StoodBy = share.Run, slices.Concat(share.Follow, share.StandBy), share.StandBy
	}
}

// settle plays generations until the plan stays.
func settle(t *testing.T, lanes, partitions int32, members []Member) map[string]Share {
	t.Helper()
	var last string
	for range 5 {
		shares := Plan(lanes, partitions, members)
		wantSound(t, lanes, shares)
		if fmt.Sprint(shares) == last {
			return shares
		}
		last = fmt.Sprint(shares)
		play(members, shares)
	}
	t.Fatalf("not settled: %v", last)
	return nil
}

// wantSound requires one runner for each lane, at most one follower, and no member with a lane in two roles.
func wantSound(t *testing.T, lanes int32, shares map[string]Share) {
	t.Helper()
	runners, followers := make([]int, lanes), make([]int, lanes)
	for _, share := range shares {
		for _, lane := range share.Run {
			runners[lane]++
		}
		for _, lane := range share.Follow {
			followers[lane]++
		}
		if all := share.Lanes(); len(slices.Compact(slices.Sorted(slices.Values(all)))) < len(all) {
			t.Fatalf("a member has a lane twice: %v", shares)
		}
		if read := ShareOf(share.Partitions()); fmt.Sprint(read) != fmt.Sprint(share) {
			t.Fatalf("the share %v is read back as %v", share, read)
		}
	}
	if slices.Min(runners) != 1 || slices.Max(runners) != 1 || slices.Max(followers) > 1 {
		t.Fatalf("%d lanes are shared as %v", lanes, shares)
	}
}

func spread(shares map[string]Share, measure func(Share) int) int {
	var all []int
	for _, share := range shares {
		all = append(all, measure(share))
	}
	return slices.Max(all) - slices.Min(all)
}

func partitionsOf(share Share, lanes, partitions int32) (count int) {
	for partition := range partitions {
		if slices.Contains(share.Run, partition%lanes) {
			count++
		}
	}
	return count
}

// randomGroup has members with any copies of the lanes.
func randomGroup(seed uint64) (lanes, partitions int32, members []Member) {
	random := rand.New(rand.NewPCG(seed, 3))
	lanes, members = int32(1+random.IntN(33)), make([]Member, 1+random.IntN(7))
	standbys := random.IntN(4)
	for i := range members {
		members[i] = holding(fmt.Sprint(i), 0)
		members[i].Standbys = standbys
		for lane := range lanes {
			if random.IntN(3) == 0 {
				members[i].Totals[lane] = random.Int64N(big)
			}
		}
	}
	return lanes, 1 + random.Int32N(4*lanes), members
}

// From any state, a few rounds of following end in an even plan that stays.
func TestPlansSettleEvenly(t *testing.T) {
	for seed := range uint64(500) {
		lanes, partitions, members := randomGroup(seed)
		shares := settle(t, lanes, partitions, members)
		allowed := int((partitions + lanes - 1) / lanes) // an odd lane may be that much
		if int(lanes)%len(members) == 0 {
			allowed = 1
		}
		standbys := 0
		for _, share := range shares {
			standbys += len(share.StandBy)
		}
		switch {
		case spread(shares, func(s Share) int { return len(s.Run) }) > 1:
			t.Errorf("seed %d: uneven lanes: %v", seed, shares)
		case spread(shares, func(s Share) int { return partitionsOf(s, lanes, partitions) }) > allowed:
			t.Errorf("seed %d: %d partitions are uneven: %v", seed, partitions, shares)
		case spread(shares, func(s Share) int { return len(s.Lanes()) }) > 1:
			t.Errorf("seed %d: uneven copies: %v", seed, shares)
		case standbys != int(lanes)*min(members[0].Standbys, len(members)-1):
			t.Errorf("seed %d: want %d standbys a lane: %v", seed, members[0].Standbys, shares)
		case slices.ContainsFunc(members, func(m Member) bool { return shares[m.Name].Follow != nil }):
			t.Errorf("seed %d: a member still follows: %v", seed, shares)
		}
	}
}

func TestWhenMembersGoTheirLanesGoToStandbys(t *testing.T) {
	for seed := range uint64(500) {
		lanes, partitions, members := randomGroup(seed)
		before := settle(t, lanes, partitions, members)
		left := members[min(members[0].Standbys, len(members)-1):]
		after := Plan(lanes, partitions, left)
		wantSound(t, lanes, after)
		for name, share := range after {
			for _, lane := range share.Run {
				if !slices.Contains(before[name].Lanes(), lane) {
					t.Fatalf("seed %d: member %s must replay lane %d: %v became %v", seed, name, lane, before, after)
				}
			}
		}
	}
}

func TestMembersWithFewerLanesGetTheHeavyOnes(t *testing.T) {
	// Lanes 0 and 1 have two partitions, and the others one.
	shares := settle(t, 5, 7, []Member{running("a", big, 0, 1, 2), running("b", big, 3, 4)})
	if gap := spread(shares, func(s Share) int { return partitionsOf(s, 5, 7) }); gap != 1 {
		t.Errorf("the partitions differ by %d, want 1: %v", gap, shares)
	}
}

func TestStandbys(t *testing.T) {
	for name, c := range map[string]struct {
		wanted []int
		want   string
	}{
		"an owner's lanes are spread over the others": {
			[]int{1, 1, 1}, "map[0:{[0 3] [] [1 2]} 1:{[1 4] [] [0 5]} 2:{[2 5] [] [3 4]}]"},
		"with too few members, each has every lane": {
			[]int{3, 3}, "map[0:{[0 2 4] [] [1 3 5]} 1:{[1 3 5] [] [0 2 4]}]"},
		"a lone member has none": {
			[]int{1}, "map[0:{[0 1 2 3 4 5] [] []}]"},
		"a member that wants none, or knows of none, is obeyed": {
			[]int{1, 0}, "map[0:{[0 2 4] [] []} 1:{[1 3 5] [] []}]"},
	} {
		var members []Member
		for i, wanted := range c.wanted {
			members = append(members, Member{Name: fmt.Sprint(i), Standbys: wanted})
		}
		if got := fmt.Sprint(Plan(6, 6, members)); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func BenchmarkLargestPlan(b *testing.B) {
	members := make([]Member, 64)
	for i := range members {
		members[i] = holding(fmt.Sprint(i), 0)
		members[i].Standbys = 2
	}
	play(members[:3], Plan(256, 300, members[:3]))
	for b.Loop() {
		Plan(256, 300, members)
	}
}

// The leader plans with whatever it can read of each member's JSON, here one a line.
func FuzzPlan(f *testing.F) {
	f.Add(uint8(3), `{"totals":{"0":9000000,"1":9000000,"2":5},"ran":[0,1,2]}`+"\n"+`{"totals":{"1":8000000},"followed":[1]}`+"\nnot JSON")
	f.Add(uint8(1), `{"totals":{"0":-9223372036854775808,"-1":1,"99":1},"ran":[-1,99,0,0]}`+"\n"+`{"totals":{"0":9223372036854775807}}`)
	f.Add(uint8(4), `{"standbys":9223372036854775807,"stood_by":[-1,1,1]}`+"\n"+`{"standbys":2,"totals":{"1":7},"stood_by":[99]}`)
	f.Fuzz(func(t *testing.T, lastLane uint8, userData string) {
		lanes, partitions := int32(lastLane)+1, int32(len(userData))
		var members []Member
		for i, line := range strings.SplitN(userData, "\n", 12) {
			member := Member{Name: fmt.Sprint(i)}
			_ = json.Unmarshal([]byte(line), &member)
			members = append(members, member)
		}
		shares := Plan(lanes, partitions, members)
		wantSound(t, lanes, shares)
		if slices.Reverse(members); fmt.Sprint(Plan(lanes, partitions, members)) != fmt.Sprint(shares) {
			t.Error("the plan depends on the members' order")
		}
	})
}
