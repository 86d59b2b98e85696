package group

import (
	"testing"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
)

func TestTheStreamsClocks(t *testing.T) {
	type positions = map[int32]lane.Position
	ends := map[int32]int64{0: 100, 1: 100, 2: 0}
	for name, c := range map[string]struct {
		at      positions
		want    dedup.Clocks
		slowest int32
	}{
		"the slowest with unread input holds expiry back": {positions{0: {Next: 50, Clock: 700}, 1: {Next: 99, Clock: 300}}, dedup.Clocks{Lowest: 300, Highest: 700}, 1},
		"one that has no more does not":                   {positions{0: {Next: 50, Clock: 700}, 1: {Next: 100, Clock: 300}}, dedup.Clocks{Lowest: 700, Highest: 700}, 0},
		"if none has, the furthest counts":                {positions{0: {Next: 100, Clock: 700}, 1: {Next: 120, Clock: 300}}, dedup.Clocks{Lowest: 700, Highest: 700}, -1},
		"an unknown clock expires nothing":                {positions{0: {Next: 100, Clock: 700}, 1: {Next: 3}}, dedup.Clocks{Highest: 700}, 1},
		"nor does an offset that was moved from outside":  {positions{0: {Next: 100, Clock: 700}}, dedup.Clocks{Highest: 700}, 1},
	} {
		if got, slowest := Clocks(c.at, ends); got != c.want || slowest != c.slowest {
			t.Errorf("%s: got %+v and partition %d, want %+v and %d", name, got, slowest, c.want, c.slowest)
		}
	}
}
