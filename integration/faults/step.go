package main

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdedup/kdedup/integration/internal/await"
	"github.com/kdedup/kdedup/integration/internal/proxy"
)

// step is a kind of request that a fault can wait for.
type step struct {
	name  string
	match proxy.Match
}

func request(key kmsg.Key) step {
	return step{key.Name(), func(x *proxy.Exchange) bool { return x.Key() == key }}
}

var (
	addPartitions = request(kmsg.AddPartitionsToTxn)
	produce       = step{"Produce", (*proxy.Exchange).Transactional}
	commitOffsets = request(kmsg.TxnOffsetCommit)
	endTxn        = request(kmsg.EndTxn)
	// plainProduce carries barriers, claims and answers.
	plainProduce = step{"plain-Produce", func(x *proxy.Exchange) bool { return x.Key() == kmsg.Produce && !x.Transactional() }}

	transactionSteps = []step{addPartitions, produce, request(kmsg.AddOffsetsToTxn), commitOffsets, endTxn}
	points           = []proxy.Point{proxy.AtRequest, proxy.AtResponse}
)

// inTurn matches the last of the steps, once the others have been taken in this order. It serves one trap.
func inTurn(steps ...step) proxy.Match {
	return func(x *proxy.Exchange) bool {
		if steps[0].match(x) {
			steps = steps[1:]
		}
		return len(steps) == 0
	}
}

// sprung returns the trap once it holds something. A fault that cannot strike fails the run.
func (r *rig) sprung(trap *proxy.Trap) *proxy.Trap {
	select {
	case <-trap.Sprung():
	case <-time.After(await.Patience):
		r.Fatalf("the fault did not strike: its request did not come in %v", await.Patience)
	}
	return trap
}

// hold stops a member's next exchange of a kind.
func (m *member) hold(point proxy.Point, at step) *proxy.Trap {
	return m.r.sprung(m.proxy.Trap(point, at.match))
}
