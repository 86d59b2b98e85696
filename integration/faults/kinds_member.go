package main

import (
	"slices"
	"strings"
	"time"

	"github.com/kdedup/kdedup/integration/internal/proxy"
)

func memberKinds() []kind {
	kinds := []kind{
		{name: "kill", strike: func(f *fault) {
			f.victim.kill()
			f.struck()
			f.victim.start()
		}},
		{name: "kill-all", reach: everything, strike: func(f *fault) {
			f.rig.killGroup()
			f.struck()
			f.rig.startGroup()
		}},
		{name: "kill-past-session", strike: killPastSession, needsFlow: true},
		{name: "pause-past-session", strike: func(f *fault) { pausePastSession(f, func() {}) }},
		{name: "pause-all-past-lease", reach: everything, strike: pauseAllPastLease},
		{name: "joins-and-leaves", reach: everything, strike: joinsAndLeaves},
		{name: "clock-ahead", build: skewedClock, slow: true, strike: func(f *fault) { skewClock(f, 10*24*time.Hour) }},
		{name: "clock-behind", build: skewedClock, slow: true, strike: func(f *fault) { skewClock(f, -3*time.Hour) }},
	}
	for _, file := range []string{"filter", "store"} {
		for _, at := range []string{"begun", "created", "synced", "renamed"} {
			kinds = append(kinds, kind{
				name: "kill-in-checkpoint-" + file + "-" + at, build: dyingCheckpoint, needsFlow: true,
				strike: func(f *fault) { killInCheckpoint(f, file+"-"+at) },
			})
		}
	}
	return kinds
}

func killInCheckpoint(f *fault, step string) {
	m := f.victim
	stop(m)
	m.awaitExcused(1, func() {
		m.startAs(role{[]string{"env", "FAULTS_STEP=" + step, f.rig.programs[dyingCheckpoint]}, dyingWords})
	})
	m.kill() // so that the supervisor does not start the same build again
	f.struck()
	m.start()
}

// killPastSession has the others finish the plan of a member that did not learn what it had delivered.
func killPastSession(f *fault) {
	held := f.hold(proxy.AtResponse, produceOutput)
	f.victim.kill()
	held.Drop()
	f.struck()
	f.awaitFlow()
	f.victim.start()
}

// pausePastSession makes a zombie: it wakes after the others have redone its work, and goes on where it was.
func pausePastSession(f *fault, waking func()) {
	f.victim.pause()
	f.struck()
	f.awaitFlow()
	waking()
	f.victim.resume()
}

// pauseAllPastLease pauses everyone, so that nobody takes over, and each wakes with a lease that has run out.
func pauseAllPastLease(f *fault) {
	const pastLease = 6 * time.Second
	held := f.hold(proxy.AtResponse, produceLog)
	for _, m := range f.rig.members {
		m.pause()
	}
	f.struck()
	time.Sleep(pastLease)
	held.Pass()
	for _, m := range f.rig.members {
		m.resume()
	}
}

func joinsAndLeaves(f *fault) {
	r := f.rig
	everyone := append(slices.Clone(r.members), r.spare)
	for range 6 {
		leaver := f.dice.IntN(len(everyone))
		for i, m := range everyone {
			if i == leaver {
				stop(m)
			} else {
				m.start()
			}
		}
		f.dwell(500*time.Millisecond, 2*time.Second)
	}
	f.struck()
	stop(r.spare)
	r.startGroup()
}

// skewClock runs a member with a wrong clock for long enough that some of its ids are sealed, and others expire.
func skewClock(f *fault, skew time.Duration) {
	r, m := f.rig, f.victim
	stop(m)
	mark := m.mark()
	m.startAs(role{program: []string{"env", "FAULTS_SKEW=" + skew.String(), r.programs[skewedClock]}})
	r.until(m.name+" to log the wrong time", func() bool {
		return strings.Contains(m.logSince(mark), time.Now().Add(skew).Format("time=2006-01-02T15:04"))
	})
	m.awaitCheckpoint()
	f.struck()
	f.endure(func() { time.Sleep(r.Window * 5 / 4) })
	m.restart()
}
