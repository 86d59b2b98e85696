package main

import (
	"slices"
	"syscall"

	"github.com/kdedup/kdedup/integration/internal/proxy"
)

func rebuildKinds() []kind {
	kinds := []kind{
		{name: "rebuild-after-kill", strike: rebuildAfterKill},
		{name: "brokers-forget-rebuild", strike: forgetRebuild, settings: []string{
			"log.flush.start.offset.checkpoint.interval.ms=86400000", // by default a trim is at risk for a minute
		}},
	}
	// Each lane's log takes a barrier, then the mark that run refuses, and then a new snapshot, lane 0's first.
	// The first trim only tries the right to trim.
	logWrites := func(count int) []step { return slices.Repeat([]step{produceLog}, count) }
	for _, at := range []struct {
		name  string
		steps []step // the rebuild is killed once Kafka has carried out the last
	}{
		{"fencing", logWrites(1)},
		{"marking", logWrites(lanes + 1)},
		{"decided", logWrites(2*lanes + 1)},
		{"half-trimmed", []step{trim, trim}},
		{"ids-written", []step{trim, trim, fetchOutput, produceLog}},
	} {
		kinds = append(kinds, kind{name: "kill-in-rebuild-" + at.name, strike: func(f *fault) { killRebuild(f, at.steps) }})
	}
	for i := range kinds {
		kinds[i].rebuilds = true
	}
	return alone(kinds...)
}

func (m *member) rebuildCommand() []string {
	return m.command("rebuild", group, "--session-timeout", m.r.SessionTimeout.String())
}

// rebuildAfterKill rebuilds a group that died with a plan half delivered.
func rebuildAfterKill(f *fault) {
	r := f.rig
	held := f.hold(proxy.AtResponse, produceOutput)
	r.killGroup()
	held.Drop()
	f.struck()
	r.until("the dead members' sessions to end", func() bool {
		joined, _ := r.cluster.Members(group, input)
		return joined == 0
	})
	f.victim.complete(f.victim.rebuildCommand())
	r.startGroup()
}

// forgetRebuild kills every broker after a rebuild, so that the log begins with the old incarnation again.
func forgetRebuild(f *fault) {
	r := f.rig
	r.stopGroup()
	f.victim.complete(f.victim.rebuildCommand())
	trimmed := r.cluster.Starts(logTopic)
	r.stopInput()
	r.kafka.killAll()
	r.restoreBrokers()
	if starts := r.cluster.Starts(logTopic); starts.Reached(trimmed) {
		f.missed("the logs still begin at %v", starts)
	}
	f.struck()
	r.startInput()
	r.startGroup()
}

func killRebuild(f *fault, steps []step) {
	r, m := f.rig, f.victim
	r.stopGroup()
	trap := m.proxy.Trap(proxy.AtResponse, r.inTurn(steps...))
	doomed, err := m.spawn(m.usualRole(), m.rebuildCommand())
	r.check(err)
	defer doomed.end(syscall.SIGKILL) // in case the fault fails
	f.awaitSprung(trap)
	doomed.end(syscall.SIGKILL)
	trap.Drop()
	f.struck()
	m.complete(m.rebuildCommand())
	r.startGroup()
}
