package integration

import (
	"testing"
	"time"

	"github.com/kdedup/kdedup/integration/internal/broker"
	"github.com/kdedup/kdedup/integration/internal/workload"
)

func TestUnreachableBroker(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(1, ids{0: "a b a"})
	addr := broker.Unreachable(t)
	j.start("--brokers", addr).WantFailure(addr)

	// One dead address in the list is no reason to fail.
	j.runToEnd("--brokers", addr+","+j.brokers[0])
	j.wantOutput(ids{0: "a b"})
}

func TestBrokerOutageIsWaitedFor(t *testing.T) {
	t.Parallel()
	// Longer than the session, and than a member waits for a broker at start.
	const outage = 15 * time.Second

	own, err := startBroker(t.Context())
	check(t, err)
	t.Cleanup(func() { check(t, own.Close()) })
	j := newJobOn(t, []string{own.Addr()})
	load := j.newLoad(workload.Spec{Partitions: 4, Duplicates: 0.2, Scatter: true})
	stop := load.flow(500)
	j.start()
	j.start()
	j.awaitOwners(2)
	j.awaitCaughtUp()

	check(t, own.Halt(t.Context()))
	time.Sleep(outage)
	for _, member := range j.members {
		member.WantLogged("level=WARN")
	}
	check(t, own.Resume(t.Context()))

	j.awaitProgress()
	stop()
	load.resend(load.sent())
	j.awaitCaughtUp()
	for _, member := range j.members {
		member.Stop()
	}
	load.wantExactlyOnce()
}
