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
	return kinds
}

func (r *rig) killRebuild(at proxy.Match) {
	r.stopGroup()
	m := r.victim()
	rebuild := m.command("rebuild", group, "--session-timeout", r.SessionTimeout.String())
	trap := m.proxy.Trap(proxy.AtResponse, at)
	doomed, err := m.spawn(m.usualRole(), rebuild)
	r.check(err)
	r.sprung(trap)
	doomed.end(syscall.SIGKILL)
	trap.Drop()
	m.complete(rebuild)
	r.startGroup()
}
