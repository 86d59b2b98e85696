package group

import (
	"testing"

	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

func TestNoPartitionSpeaksForTheOthers(t *testing.T) {
	const hour, now = 3_600_000, 1_798_000_000_000
	at := func(clockAge, recordAge int64) spec.Position {
		return spec.Position{Next: 100, Clock: now - clockAge, Evidence: spec.Evidence{Behind: recordAge}}
	}
	live, behind, slow, few := at(1, 1), at(72*hour, 72*hour), at(500*hour, 1), at(now, 72*hour)
	type positions = map[int32]spec.Position
	for name, c := range map[string]struct {
		at         positions
		idle, want int64
	}{
		"one of four is days ahead":                {positions{0: live, 1: behind, 2: behind, 3: behind}, 0, now - 72*hour},
		"one of two":                               {positions{0: live, 1: behind}, 0, now - 72*hour},
		"idle ones go on with the wall clock":      {positions{0: live, 1: behind}, hour, now - 71*hour},
		"and after an hour have no say":            {positions{0: live, 1: behind}, hour + 1, now - 1},
		"one that has stopped holds nothing back":  {positions{0: live, 1: live, 2: behind}, 0, now - 1},
		"nor do slow ones":                         {positions{0: live, 1: slow, 2: slow}, 0, now - 1},
		"nor those with hardly a record":           {positions{0: live, 1: few, 2: {Next: 100}}, 0, now - 1},
		"last records alone move nothing":          {positions{0: at(72*hour, 1), 1: at(72*hour, 1)}, 0, now - 72*hour},
		"downtime alone moves nothing":             {positions{0: behind, 1: behind}, 48 * hour, now - 72*hour},
		"a position of version 1 has only a clock": {positions{0: live, 1: at(72*hour, 0)}, hour, now - 72*hour},
	} {
		var k Timekeeper
		if _, _, known := k.Read(c.at, now); known {
			t.Errorf("%s: the clocks are known before the ends are", name)
		}
		k.Ends = map[int32]int64{}
		for index := range c.at {
			k.Ends[index] = 100
		}
		first := c.at[0]
		first.Next++
		c.at[0] = first
		k.Read(c.at, now+c.idle)
		if got, _, known := k.Read(c.at, now+c.idle); got.Lowest != c.want || got.Highest != c.want || !known {
			t.Errorf("%s: got %+v, want %d", name, got, c.want)
		}
	}
}
