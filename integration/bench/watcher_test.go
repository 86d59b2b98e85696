package main

import (
	"testing"
	"time"
)

func TestOneSilentPartitionIsAPause(t *testing.T) {
	at := func(second int) time.Time { return time.Unix(int64(second), 0) }
	var seen arrivals
	for second := range 20 {
		seen = append(seen, arrival{at: at(second), partition: 0})
		if second <= 5 || second >= 12 {
			seen = append(seen, arrival{at: at(second), partition: 1})
		}
	}
	for _, test := range []struct{ from, to, want int }{{0, 19, 7}, {0, 5, 1}, {0, 9, 4}, {9, 19, 3}, {13, 30, 11}} {
		if got := seen.longestPause(2, at(test.from), at(test.to)); got != time.Duration(test.want)*time.Second {
			t.Errorf("longest pause from %d to %d is %v, want %d s", test.from, test.to, got, test.want)
		}
	}
	if got, ok := seen.since(at(6)).covering(2); !ok || !got.Equal(at(12)) {
		t.Errorf("both partitions flow at %v (%t), want %v", got, ok, at(12))
	}
	if _, ok := seen.covering(3); ok {
		t.Error("a partition with no output flows")
	}
}
