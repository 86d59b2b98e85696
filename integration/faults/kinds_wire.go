package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdedup/kdedup/integration/internal/proxy"
)

var (
	// steadySteps are those of a member at work.
	steadySteps = append([]step{
		request(kmsg.Fetch), request(kmsg.ListOffsets), request(kmsg.Metadata), request(kmsg.OffsetFetch),
		request(kmsg.Heartbeat), request(kmsg.DeleteRecords),
	}, transactionSteps...)
	// restartSteps are those of one that leaves, starts and joins.
	restartSteps = []step{
		request(kmsg.LeaveGroup), request(kmsg.ApiVersions), request(kmsg.DescribeConfigs), request(kmsg.FindCoordinator),
		request(kmsg.JoinGroup), request(kmsg.SyncGroup), request(kmsg.DescribeTransactions), request(kmsg.InitProducerID), plainProduce,
	}
)

func wireKinds() []kind {
	kinds := []kind{
		{name: "delay-Fetch", strike: delayFetch},
		{name: "delay-EndTxn", strike: func(r *rig) { r.delay(endTxn, false) }},
		{name: "delay-Produce", strike: func(r *rig) { r.delay(produce, false) }},
		{name: "delay-EndTxn-past-kill", strike: func(r *rig) { r.delay(endTxn, true) }},
		{name: "delay-Produce-past-kill", strike: func(r *rig) { r.delay(produce, true) }},
	}
	for _, point := range points {
		for i, at := range slices.Concat(steadySteps, restartSteps) {
			kinds = append(kinds, kind{name: fmt.Sprintf("drop-%s-%s", at.name, point), strike: func(r *rig) { r.drop(point, at, i >= len(steadySteps)) }})
		}
		kinds = append(kinds,
			kind{name: fmt.Sprintf("drop-claim-%s", point), topicOnly: true, strike: func(r *rig) { r.drop(point, plainProduce, false) }},
			kind{name: fmt.Sprintf("drop-DescribeProducers-%s", point), strike: func(r *rig) {
				end := r.beginForeign(output) // a member asks only about partitions with an open transaction
				r.drop(point, request(kmsg.DescribeProducers), true)
				end(kgo.TryAbort)
			}},
			kind{name: fmt.Sprintf("drop-CreateTopics-%s", point), strike: func(r *rig) {
				trap := r.spare.proxy.Trap(point, request(kmsg.CreateTopics).match)
				trap.Drop()
				r.spare.complete(r.spare.runCommand(other, otherOutput, "--start", "latest", "--until-end")) // only a new group sends it
				r.sprung(trap)
				r.spare.deleteOtherGroup()
			}},
			kind{name: fmt.Sprintf("swallow-%s", point), strike: func(r *rig) { r.swallow(point) }})
	}
	return kinds
}

// drop loses a request or its response, along with the connection.
func (r *rig) drop(point proxy.Point, at step, restart bool) {
	m := r.victim()
	trap := m.proxy.Trap(point, at.match)
	trap.Drop()
	if restart {
		m.restart()
	}
	r.sprung(trap)
}

// swallow loses one and leaves the connection open, so that only a timeout can tell.
func (r *rig) swallow(point proxy.Point) {
	at := steadySteps[r.dice.IntN(len(steadySteps))]
	r.Logf("  %s", at.name)
	defer r.victim().hold(point, at).Drop()
	r.settle(groupSize)
}

// delayFetch leaves some input partitions more than a window behind the others, which must not expire their ids.
func delayFetch(r *rig) {
	id := r.cluster.TopicID(input)
	fetch := step{match: func(x *proxy.Exchange) bool { return x.Key() == kmsg.Fetch && x.Names(id[:]) }}
	defer r.victim().hold(proxy.AtResponse, fetch).Pass()
	time.Sleep(r.Window + 2*time.Second)
}

// delay hangs up on a request, and gives it to the broker in the middle of a later transaction.
func (r *rig) delay(at step, kill bool) {
	m := r.victim()
	delayed := m.hold(proxy.AtRequest, at)
	later := m.proxy.Trap(proxy.AtResponse, inTurn(addPartitions, produce))
	if kill {
		r.killAndRestart(m)
	}
	delayed.HangUp()
	defer r.sprung(later).Pass()
	if !delayed.Deliver() {
		r.Fatalf("the fault did not strike: the broker did not answer the delayed %s", at.name)
	}
}
