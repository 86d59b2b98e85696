package main

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdedup/kdedup/integration/internal/proxy"
)

var (
	// protocolSteps are those that the guarantee rests on. Every action strikes each of them.
	protocolSteps = []step{
		produceLog, produceInbox, produceOutput, produceSide, request(kmsg.OffsetCommit, byDelivering),
		lookEnd, fetchOutput, request(kmsg.InitProducerID, byStarting),
	}
	// otherSteps are only dropped.
	otherSteps = []step{
		fetchInput, trim, request(kmsg.Heartbeat, byWorking),
		{name: "Fetch-inbox", key: kmsg.Fetch, topics: []string{inboxTopic}, suits: inTopicScope},
		{name: "Fetch-log", key: kmsg.Fetch, topics: []string{logTopic}, cause: byStarting},
		request(kmsg.ApiVersions, byStarting), request(kmsg.Metadata, byStarting), request(kmsg.DescribeConfigs, byStarting),
		request(kmsg.FindCoordinator, byStarting), request(kmsg.JoinGroup, byStarting), request(kmsg.SyncGroup, byStarting),
		request(kmsg.OffsetFetch, byStarting), request(kmsg.ListOffsets, byStarting),
	}
)

// action is what a fault does once it holds an exchange.
type action struct {
	name        string
	do          func(*fault, *proxy.Trap)
	slow        bool
	needsBroker bool
}

var (
	killAt       = action{name: "kill-at", do: killHolding}
	pauseAt      = action{name: "pause-at", do: pauseHolding}
	drop         = action{name: "drop", do: dropHeld}
	swallow      = action{name: "swallow", do: swallowHeld, slow: true}
	delayRequest = action{name: "delay", do: deliverLate, needsBroker: true}
	delayReply   = action{name: "delay", do: answerLate}
	killAndDelay = action{name: "delay-past-kill", do: deliverPastKill, needsBroker: true}
)

func (a action) at(s step, point proxy.Point) kind {
	return kind{
		name:   fmt.Sprintf("%s-%s-%s", a.name, s.name, point),
		strike: func(f *fault) { a.do(f, f.hold(point, s)) },
		suits:  s.suits, needsFlow: s.cause == byDelivering || s.cause == byLooking, needsBroker: a.needsBroker, slow: a.slow,
	}
}

func wireKinds() []kind {
	kinds := []kind{{name: "stall-input", strike: stallInput, slow: true}}
	for _, s := range protocolSteps {
		for _, a := range []action{killAt, pauseAt, drop, swallow} {
			kinds = append(kinds, a.at(s, proxy.AtRequest), a.at(s, proxy.AtResponse))
		}
		kinds = append(kinds, delayRequest.at(s, proxy.AtRequest), delayReply.at(s, proxy.AtResponse))
		if s.key == kmsg.Produce {
			kinds = append(kinds, killAndDelay.at(s, proxy.AtRequest))
		}
	}
	for _, point := range points {
		for _, s := range otherSteps {
			kinds = append(kinds, drop.at(s, point))
		}
		kinds = append(kinds,
			kind{name: "drop-LeaveGroup-" + string(point), strike: func(f *fault) { dropLeaveGroup(f, point) }},
			kind{name: "drop-CreateTopics-" + string(point), strike: func(f *fault) { dropCreateTopics(f, point) }, reach: everything})
	}
	return kinds
}

func killHolding(f *fault, held *proxy.Trap) {
	f.victim.kill()
	held.Drop()
	f.struck()
	f.victim.start()
}

func pauseHolding(f *fault, held *proxy.Trap) { pausePastSession(f, held.Pass) }

// dropHeld loses a request or its response, along with the connection.
func dropHeld(f *fault, held *proxy.Trap) {
	f.struck()
	held.Drop()
}

// swallowHeld loses one and leaves the connection open, so that only a timeout can tell.
func swallowHeld(f *fault, held *proxy.Trap) {
	defer held.Drop()
	f.struck()
	abandoned := held.Abandoned()
	f.endure(func() {
		f.rig.until(f.victim.name+" to give up its request", func() bool { return isClosed(abandoned) })
		f.rig.awaitFlow()
	})
}

// deliverLate hangs up on a request, and gives it to the broker after the work has been done again.
// Where the contract bounds a request's life, it is given near that bound at the latest.
func deliverLate(f *fault, held *proxy.Trap) {
	const margin = 3 * time.Second // for a busy machine
	held.HangUp()
	f.struck()
	r, goal := f.rig, f.rig.load.Sent()
	f.endure(func() {
		r.until("the output to flow", func() bool {
			return r.watcher.behind(goal) == nil || (r.restsOnTiming() && time.Since(held.Caught()) > requestBound-margin)
		})
	})
	if !held.Deliver() {
		f.missed("the broker did not answer the request, which was %v old", time.Since(held.Caught()))
	}
}

func deliverPastKill(f *fault, held *proxy.Trap) {
	f.victim.killAndRestart()
	deliverLate(f, held)
}

// answerLate holds a response, sometimes for longer than the 5 s of a lease.
func answerLate(f *fault, held *proxy.Trap) {
	f.struck()
	f.dwell(time.Second, 7*time.Second)
	held.Pass()
}

// stallInput leaves some input partitions more than a window behind the others, which must not expire their ids.
func stallInput(f *fault) {
	defer f.hold(proxy.AtResponse, fetchInput).Pass()
	f.struck()
	time.Sleep(f.rig.Window + 2*time.Second)
}

func dropLeaveGroup(f *fault, point proxy.Point) {
	trap := f.victim.proxy.Trap(point, f.rig.naming(kmsg.LeaveGroup))
	trap.Drop()
	stop(f.victim)
	f.awaitSprung(trap)
	f.struck()
	f.victim.start()
}

// dropCreateTopics strikes a second group, since only a new one sends that request.
func dropCreateTopics(f *fault, point proxy.Point) {
	spare := f.rig.spare
	trap := spare.proxy.Trap(point, f.rig.naming(kmsg.CreateTopics))
	trap.Drop()
	spare.complete(spare.runCommand(other, otherOutput, "--start", "latest", "--until-end"))
	f.awaitSprung(trap)
	f.struck()
	spare.deleteOtherGroup()
}
