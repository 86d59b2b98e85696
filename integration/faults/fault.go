package main

import (
	"math/rand/v2"
	"sync"
	"time"
)

// companyWait bounds how long the first fault of a pair stays in force for the sake of the second, which it may be holding up.
const companyWait = 2 * time.Second

// fault is one kind, dealt once. It runs in a goroutine of its own.
type fault struct {
	rig    *rig
	name   string
	dice   *rand.Rand
	victim *member // no other fault touches it meanwhile
	gauge  *gauge

	inForce     chan struct{} // closed when it is seen to strike
	markInForce func()
	company     <-chan struct{} // the inForce of a second fault, which begins when this one strikes
}

func newFault(r *rig, name string, number int, victim *member, g *gauge) *fault {
	inForce := make(chan struct{})
	return &fault{
		rig: r, name: name, dice: rand.New(rand.NewPCG(r.Seed, uint64(number))), victim: victim, gauge: g,
		inForce: inForce, markInForce: sync.OnceFunc(func() { close(inForce) }),
	}
}

func (f *fault) logf(format string, args ...any) { f.rig.Logf("  "+f.name+": "+format, args...) }

// struck says that the fault is seen to be in force. The first of a pair then waits for the second.
func (f *fault) struck() {
	if isClosed(f.inForce) {
		return
	}
	f.logf("struck")
	f.markInForce()
	if f.company != nil {
		select {
		case <-f.company:
		case <-time.After(companyWait):
		}
	}
}

func (f *fault) missed(format string, args ...any) {
	f.rig.Fatalf(f.name+" did not strike: "+format, args...)
}

// dwell sleeps for a seeded time, so that a fault falls at any point of the members' work.
func (f *fault) dwell(least, most time.Duration) {
	time.Sleep(least + time.Duration(f.dice.Int64N(int64(most-least))))
}

// endure runs a wait during which the fault is no excuse for silence, since the group should get by in spite of it.
func (f *fault) endure(wait func()) {
	f.gauge.release()
	defer f.gauge.excuse()
	wait()
}

// awaitFlow requires every output partition to catch up while the fault lasts.
func (f *fault) awaitFlow() { f.endure(f.rig.awaitFlow) }

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
