package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kdedup/kdedup/integration/internal/proxy"
)

func memberKinds() []kind {
	kinds := []kind{
		{name: "kill", strike: func(r *rig) { r.killAndRestart(r.victim()) }},
		{name: "kill-all", strike: func(r *rig) { r.killAndRestart(r.members...) }},
		{name: "kill-past-session", strike: killPastSession},
		{name: "pause-past-session", strike: func(r *rig) { r.pausePastSession(r.victim(), func() {}) }},
		{name: "pause-past-transaction", strike: pausePastTransaction},
		{name: "joins-and-leaves", strike: joinsAndLeaves},
		{name: "clock-ahead", build: skewedClock, strike: func(r *rig) { r.skewClock(10 * 24 * time.Hour) }},
		// Any further, and the records would be over an hour ahead, which the contract counts as late.
		{name: "clock-behind", build: skewedClock, strike: func(r *rig) { r.skewClock(-50 * time.Minute) }},
	}
	for _, at := range transactionSteps {
		for _, point := range points {
			kinds = append(kinds, kind{name: fmt.Sprintf("kill-at-%s-%s", at.name, point), strike: func(r *rig) {
				m := r.victim()
				defer m.hold(point, at).Drop()
				r.killAndRestart(m)
			}})
		}
	}
	for _, at := range []step{addPartitions, produce, commitOffsets, endTxn} {
		kinds = append(kinds, kind{name: "pause-at-" + at.name, strike: func(r *rig) {
			m := r.victim()
			r.pausePastSession(m, m.hold(proxy.AtRequest, at).Pass)
		}})
	}
	for _, file := range []string{"filter", "store"} {
		for _, at := range []string{"begun", "created", "synced", "renamed"} {
			kinds = append(kinds, kind{name: "kill-in-checkpoint-" + file + "-" + at, build: dyingCheckpoint, strike: func(r *rig) {
				m := r.victim()
				stop(m)
				m.awaitExcused(1, func() {
					m.startAs(role{[]string{"env", "FAULTS_STEP=" + file + "-" + at, r.programs[dyingCheckpoint]}, dyingWords})
				})
				r.killAndRestart(m)
			}})
		}
	}
	return kinds
}

func (r *rig) killAndRestart(members ...*member) {
	for _, m := range members {
		m.kill()
	}
	r.startGroup()
}

// killPastSession has the others take over from a member that left a transaction open.
func killPastSession(r *rig) {
	m := r.victim()
	held := m.hold(proxy.AtRequest, endTxn)
	m.kill()
	held.Drop()
	r.settle(groupSize - 1)
	m.start()
}

// pausePastSession makes a zombie: it wakes after the others have redone its work, and goes on where it was.
func (r *rig) pausePastSession(m *member, waking func()) {
	m.pause()
	r.settle(groupSize - 1)
	waking()
	m.resume()
}

// pausePastTransaction pauses everyone, so that nobody fences the open transaction and Kafka must time it out.
func pausePastTransaction(r *rig) {
	held := r.victim().hold(proxy.AtRequest, endTxn)
	for _, m := range r.members {
		m.pause()
	}
	if !r.remembersOurIDs("Ongoing") {
		r.Fatalf("the fault did not strike: no transaction is open")
	}
	r.until("Kafka to time out the transactions", func() bool { return !r.remembersOurIDs("Ongoing") })
	held.Pass()
	for _, m := range r.members {
		m.resume()
	}
}

func (r *rig) remembersOurIDs(states ...string) bool {
	return slices.ContainsFunc(r.cluster.TransactionalIDs(states...), func(id string) bool { return strings.HasPrefix(id, group+".") })
}

func joinsAndLeaves(r *rig) {
	everyone := append(slices.Clone(r.members), r.spare)
	for range 8 {
		leaver := r.dice.IntN(len(everyone))
		for i, m := range everyone {
			if i == leaver {
				stop(m)
			} else {
				m.start()
			}
		}
		r.dwell(time.Second, 3*time.Second)
	}
	stop(r.spare)
	r.startGroup()
}

// skewClock runs a member with a wrong clock for long enough that its generations are sealed, and others expire.
func (r *rig) skewClock(skew time.Duration) {
	m := r.victim()
	stop(m)
	mark := m.mark()
	m.startAs(role{program: []string{"env", "FAULTS_SKEW=" + skew.String(), r.programs[skewedClock]}})
	r.settle(groupSize)
	r.until(m.name+" to log the wrong time", func() bool {
		return strings.Contains(m.logSince(mark), time.Now().Add(skew).Format("time=2006-01-02T15:04"))
	})
	time.Sleep(r.Window * 5 / 4)
	m.restart()
}
