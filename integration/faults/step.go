package main

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdedup/kdedup/integration/internal/proxy"
)

// step is a kind of request that a fault can wait for.
type step struct {
	name   string
	key    kmsg.Key
	topics []string // it names one of these, if there are any
	cause  cause
	suits  func(mode) bool
}

// cause is what makes a member send a step.
type cause uint8

const (
	byWorking    cause = iota // it goes on even while another member is held up
	byDelivering              // it needs the whole group
	byLooking                 // it follows a delivery whose outcome is unknown
	byStarting
)

func request(key kmsg.Key, c cause) step { return step{name: key.Name(), key: key, cause: c} }

var (
	produceLog    = step{name: "Produce-log", key: kmsg.Produce, topics: []string{logTopic}}
	produceInbox  = step{name: "Produce-inbox", key: kmsg.Produce, topics: []string{inboxTopic}, suits: inTopicScope}
	produceOutput = step{name: "Produce-output", key: kmsg.Produce, topics: []string{output}, cause: byDelivering}
	produceSide   = step{
		name: "Produce-side", key: kmsg.Produce, topics: []string{duplicates, deadLetters}, cause: byDelivering, suits: withSideTopics,
	}
	lookEnd     = step{name: "look-OffsetForLeaderEpoch", key: kmsg.OffsetForLeaderEpoch, topics: []string{output}, cause: byLooking}
	fetchOutput = step{name: "look-Fetch", key: kmsg.Fetch, topics: []string{output}, cause: byLooking}
	fetchInput  = step{name: "Fetch-input", key: kmsg.Fetch, topics: []string{input}}
	trim        = request(kmsg.DeleteRecords, byDelivering)

	points = []proxy.Point{proxy.AtRequest, proxy.AtResponse}
)

func (r *rig) match(s step) proxy.Match { return r.naming(s.key, s.topics...) }

// naming matches the requests of a kind; if topics are given, those that name one of them.
func (r *rig) naming(key kmsg.Key, topics ...string) proxy.Match {
	return func(x *proxy.Exchange) bool {
		names := func(topic string) bool { return x.Names(r.topics[topic]) }
		return x.Key() == key && (topics == nil || slices.ContainsFunc(topics, names))
	}
}

// inTurn matches the last of the steps, once the others have been taken in this order. It serves one trap.
func (r *rig) inTurn(steps ...step) proxy.Match {
	return func(x *proxy.Exchange) bool {
		if r.match(steps[0])(x) {
			steps = steps[1:]
		}
		return len(steps) == 0
	}
}

// awaitSprung waits until the trap holds something.
func (f *fault) awaitSprung(trap *proxy.Trap) {
	f.rig.until("the request for "+f.name, func() bool { return isClosed(trap.Sprung()) })
}

// hold makes the victim take a step, and stops that exchange.
func (f *fault) hold(point proxy.Point, at step) *proxy.Trap {
	if at.cause == byStarting {
		stop(f.victim)
	}
	trap := f.victim.proxy.Trap(point, f.rig.match(at))
	switch at.cause {
	case byStarting:
		f.victim.start()
	case byLooking:
		f.provokeLook(trap)
	case byWorking, byDelivering:
	}
	f.awaitSprung(trap)
	return trap
}

// provokeLook loses the responses to the victim's deliveries until the trap springs.
// One may not do, since the lane can move before the victim looks.
func (f *fault) provokeLook(trap *proxy.Trap) {
	var bait *proxy.Trap
	lose := func() {
		if bait == nil || isClosed(bait.Sprung()) {
			bait = f.victim.proxy.Trap(proxy.AtResponse, f.rig.match(produceOutput))
			bait.Drop()
		}
	}
	f.rig.untilProvoked("the look for "+f.name, 5*time.Second, lose, func() bool { return isClosed(trap.Sprung()) })
	if bait != nil {
		bait.Pass() // disarms it
	}
}
