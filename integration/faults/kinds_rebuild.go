package main

import (
	"syscall"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdedup/kdedup/integration/internal/proxy"
)

// rebuildKinds kill a rebuild once Kafka has carried out the last of some steps.
func rebuildKinds() (kinds []kind) {
	trim := request(kmsg.DeleteRecords)
	for _, at := range []struct {
		name  string
		steps []step
	}{
		{"fenced", []step{request(kmsg.InitProducerID)}},
		{"snapshots-written", []step{produce}},
		{"epoch-begun", []step{produce, endTxn}},
		{"half-trimmed", []step{produce, trim, trim}},
		{"ids-written", []step{produce, trim, produce}},
		{"ids-committed", []step{produce, trim, produce, endTxn}},
	} {
		kinds = append(kinds, kind{name: "kill-in-rebuild-" + at.name, rebuilds: true, strike: func(r *rig) { r.killRebuild(inTurn(at.steps...)) }})
	}
	return append(kinds, kind{
		name: "brokers-forget-rebuild", rebuilds: true, strike: forgetRebuild,
		settings: []string{"log.flush.start.offset.checkpoint.interval.ms=86400000"}, // by default a trim is at risk for a minute
	})
}

func (m *member) rebuildCommand() []string {
	return m.command("rebuild", group, "--session-timeout", m.r.SessionTimeout.String())
}

// forgetRebuild kills every broker after a rebuild, so that the log begins with the old epoch again.
func forgetRebuild(r *rig) {
	r.stopGroup()
	m := r.victim()
	m.complete(m.rebuildCommand())
	trimmed := r.cluster.Starts(logTopic)
	r.stopInput()
	r.kafka.killAll()
	r.restoreBrokers()
	if starts := r.cluster.Starts(logTopic); starts.Reached(trimmed) {
		r.Fatalf("the fault did not strike: the logs still begin at %v", starts)
	}
	r.startInput()
	r.startGroup()
}

func (r *rig) killRebuild(at proxy.Match) {
	r.stopGroup()
	m := r.victim()
	rebuild := m.rebuildCommand()
	trap := m.proxy.Trap(proxy.AtResponse, at)
	doomed, err := m.spawn(m.usualRole(), rebuild)
	r.check(err)
	r.sprung(trap)
	doomed.end(syscall.SIGKILL)
	trap.Drop()
	m.complete(rebuild)
	r.startGroup()
}
