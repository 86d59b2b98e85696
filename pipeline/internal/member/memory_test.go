package member

import (
	"runtime"
	"testing"
	"time"
)

func isGranted(a *admission) bool {
	select {
	case <-a.granted:
		return true
	default:
		return false
	}
}

// fill gives a source stretches of one size until it is refused, and returns how many it got.
func fill(m *memory, source int32, size int) (count int) {
	for {
		a := m.ask(source)
		if !isGranted(a) {
			m.withdraw(a)
			return count
		}
		m.measured(source, size)
		count++
	}
}

func TestSourcesThatDeliverNothingLeaveRoomForOthers(t *testing.T) {
	m := newMemory(func() int { return 120 })
	for source, want := range []int{4, 4, 1, 1, 1, 1, 0} {
		if got := fill(m, int32(source), 10); got != want {
			t.Errorf("source %d got %d stretches, want %d", source, got, want)
		}
	}
	waiting := m.ask(6)
	m.adjust(0, -10)
	if !isGranted(waiting) {
		t.Error("room was given back, and a source that holds nothing still waits")
	}
}

func TestOneStretchOfAnySizeGetsThrough(t *testing.T) {
	m := newMemory(func() int { return 100 })
	if got := fill(m, 0, 1<<30); got != 1 || isGranted(m.ask(1)) {
		t.Errorf("got %d huge stretches, want one and then nothing for anyone", got)
	}
}

func TestOnlyOneStretchPerCoreIsUnmeasured(t *testing.T) {
	m := newMemory(func() int { return 100 })
	first := m.ask(0)
	for source := range runtime.GOMAXPROCS(0) - 1 {
		m.ask(int32(source + 1))
	}
	extra := m.ask(-1)
	if !isGranted(first) || isGranted(extra) {
		t.Fatal("want as many admissions as cores")
	}
	m.withdraw(first)
	if !isGranted(extra) {
		t.Error("a withdrawn admission was not passed on")
	}
}

func TestOnlyASourceThatHoldsStretchesCanStall(t *testing.T) {
	m := newMemory(func() int { return 100 })
	m.adjust(0, 10)
	if !m.stalled(0, 0) || m.stalled(0, time.Hour) || m.stalled(1, 0) {
		t.Error("want source 0 stalled once its patience is over, and source 1 never")
	}
}
