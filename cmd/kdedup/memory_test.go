package main

import "testing"

func TestGarbageIsASmallerShareOfALargerHeap(t *testing.T) {
	for live, want := range map[uint64]int{0: 30, 100 << 20: 30, 700 << 20: 9, 50 << 30: 5} {
		if got := garbagePercent(live); got != want {
			t.Errorf("a heap of %d MiB may grow by %d %%, want %d", live>>20, got, want)
		}
	}
}
