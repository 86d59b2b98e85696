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
			[]Member{{Name: "a"}, {Name: "b"}}, "map[a:{[0 2] []} b:{[1 3] []}]"},
		"little state moves at once": {
			[]Member{running("a", 1000, 0, 1, 2, 3), {Name: "new"}}, "map[a:{[2 3] []} new:{[0 1] []}]"},
		"a newcomer first follows": {
			[]Member{running("a", big, 0, 1, 2, 3), {Name: "new"}}, "map[a:{[0 1 2 3] []} new:{[] [0 1]}]"},
		"and then runs what it followed, however fast the lanes have gone on": {
			[]Member{running("a", big, 0, 1, 2, 3), followed}, "map[a:{[2 3] []} new:{[0 1] []}]"},
		"a member that comes back during a cold replay gets its own lanes": {
			[]Member{also(running("a", big, 0, 2), running("", big/3, 1, 3)), holding("back", big, 1, 3)}, "map[a:{[0 2] []} back:{[1 3] []}]"},
		"and after it too": {
			[]Member{running("a", big+5, 0, 1, 2, 3), holding("back", big, 1, 3)}, "map[a:{[0 2] []} back:{[1 3] []}]"},
		"a stale checkpoint is followed before it is run": {
			[]Member{running("a", big, 0, 1, 2, 3), holding("back", big/2, 2, 3)}, "map[a:{[0 1 2 3] []} back:{[] [2 3]}]"},
		"a dead member's lanes go to whoever has a checkpoint": {
			[]Member{also(running("a", big, 0), holding("", big/2, 3)), also(running("b", big, 1), holding("", big/2, 2))}, "map[a:{[0 3] []} b:{[1 2] []}]"},
		"spare members get nothing": {
			[]Member{running("b", big, 0), running("c", big, 1), running("d", big, 2), running("e", big, 3), {Name: "a"}},
			"map[b:{[0] []} c:{[1] []} d:{[2] []} e:{[3] []}]"},
	} {
		if got := fmt.Sprint(Plan(4, c.members)); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

// From any state, each lane has one runner, and a few rounds of following end in an even plan that stays.
func TestPlansSettleEvenly(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 3))
		lanes, members := int32(1+random.IntN(33)), make([]Member, 1+random.IntN(7))
		for i := range members {
			members[i] = holding(fmt.Sprint(i), 0)
			for lane := range lanes {
				if random.IntN(3) == 0 {
					members[i].Totals[lane] = random.Int64N(big)
				}
			}
		}
		var plans []string
		for range 4 {
			shares := Plan(lanes, members)
			var run []int32
			for i := range members {
				m, share := &members[i], shares[members[i].Name]
				for _, lane := range slices.Concat(share.Run, share.Follow) {
					m.Totals[lane] = big
				}
				m.Ran, m.Followed, run = share.Run, share.Follow, append(run, share.Run...)
			}
			if slices.Sort(run); len(run) != int(lanes) || len(slices.Compact(run)) != int(lanes) {
				t.Fatalf("seed %d: %d lanes are run as %v", seed, lanes, shares)
			}
			plans = append(plans, fmt.Sprint(shares))
		}
		for _, m := range members {
			if extra := len(m.Ran) - int(lanes)/len(members); extra < 0 || extra > 1 || m.Followed != nil || plans[2] != plans[3] {
				t.Fatalf("seed %d: not settled: %v", seed, plans)
			}
		}
	}
}

// The leader plans with whatever it can read of each member's JSON, here one a line.
func FuzzPlan(f *testing.F) {
	f.Add(uint8(3), `{"totals":{"0":9000000,"1":9000000,"2":5},"ran":[0,1,2]}`+"\n"+`{"totals":{"1":8000000},"followed":[1]}`+"\nnot JSON")
	f.Add(uint8(1), `{"totals":{"0":-9223372036854775808,"-1":1,"99":1},"ran":[-1,99,0,0]}`+"\n"+`{"totals":{"0":9223372036854775807}}`)
	f.Fuzz(func(t *testing.T, lastLane uint8, userData string) {
		lanes := int32(lastLane) + 1
		var members []Member
		for i, line := range strings.SplitN(userData, "\n", 12) {
			member := Member{Name: fmt.Sprint(i)}
			_ = json.Unmarshal([]byte(line), &member)
			members = append(members, member)
		}
		shares := Plan(lanes, members)
		runners, followers := make([]int, lanes), make([]int, lanes)
		for _, m := range members {
			for _, lane := range shares[m.Name].Run {
				runners[lane]++
			}
			for _, lane := range shares[m.Name].Follow {
				if followers[lane]++; slices.Contains(shares[m.Name].Run, lane) {
					t.Errorf("a member follows a lane that it runs: %v", shares)
				}
			}
		}
		if slices.Min(runners) != 1 || slices.Max(runners) != 1 || slices.Max(followers) > 1 {
			t.Errorf("%d lanes are shared as %v", lanes, shares)
		}
		if slices.Reverse(members); fmt.Sprint(Plan(lanes, members)) != fmt.Sprint(shares) {
			t.Error("the plan depends on the members' order")
		}
	})
}
