package main

import (
	"math/rand/v2"
	"sync"
	"time"
)

// round is a fault, or two that strike together.
type round []kind

func (ro round) String() string {
	if len(ro) == 1 {
		return ro[0].name
	}
	return ro[0].name + " + " + ro[1].name
}

// outcome is what a round showed.
type outcome struct {
	overlapped bool // the second fault struck before the first had ended
	silence    time.Duration
	took       time.Duration
}

// play strikes with a round's faults, of which the first has the given number, and waits for the group to recover.
func (r *rig) play(ro round, number int) outcome {
	began, g := time.Now(), newGauge(r, len(ro))
	victims := rand.New(rand.NewPCG(^r.Seed, uint64(number))).Perm(groupSize)
	var faults []*fault
	for i, k := range ro {
		faults = append(faults, newFault(r, k.name, number+i, r.members[victims[i]], g))
	}
	first, last := faults[0], faults[len(faults)-1]
	if last != first {
		first.company = last.inForce
	}
	first.dwell(0, r.Linger)

	var result outcome
	var striking sync.WaitGroup
	var ended [2]bool
	striking.Go(func() {
		defer first.markInForce() // so that its failure does not strand the second
		first.run(ro[0])
		result.overlapped, ended[0] = last != first && isClosed(last.inForce), true
	})
	if last != first {
		<-first.inForce
		ended[1] = completes(func() { last.run(ro[1]) })
	}
	striking.Wait()
	if !ended[0] || !ended[len(ro)-1] {
		r.Fatalf("cannot go on after %v", ro)
	}
	r.settle()
	result.silence, result.took = g.longest(), time.Since(began)
	return result
}

func (f *fault) run(k kind) {
	f.logf("begins, with %s as its victim", f.victim.name)
	k.strike(f)
	if !isClosed(f.inForce) {
		f.missed("it ended with no sign of having done so")
	}
	f.logf("ended")
	f.gauge.release()
}

// gauge measures a round's silence, over the times when no fault excuses it.
type gauge struct {
	rig *rig

	mu      sync.Mutex
	excuses int
	silence time.Duration
}

func newGauge(r *rig, faults int) *gauge { return &gauge{rig: r, excuses: faults} }

func (g *gauge) excuse() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.read()
	g.excuses++
}

func (g *gauge) release() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.excuses--
	if g.excuses == 0 {
		g.rig.watcher.measure(time.Now(), g.rig.cluster.Ends(output))
	}
}

func (g *gauge) longest() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.read()
	return g.silence
}

// read needs the lock.
func (g *gauge) read() {
	if g.excuses == 0 {
		g.silence = max(g.silence, g.rig.watcher.longestSilence(time.Now()))
	}
}
