package main

import (
	"time"

	"github.com/kdedup/kdedup/integration/internal/proxy"
)

func brokerKinds() []kind {
	return []kind{
		{name: "broker-leader", strike: func(r *rig) {
			topic := []string{input, output, logTopic}[r.dice.IntN(3)]
			r.killBroker(r.cluster.Leader(topic, r.dice.Int32N(lanes)), func() {})
		}},
		{name: "broker-group-coordinator", strike: func(r *rig) { r.killBroker(r.cluster.GroupCoordinator(group), func() {}) }},
		// Lane 0 is its owner's lowest, so its id is in use.
		{name: "broker-transaction-coordinator", strike: func(r *rig) { r.killBroker(r.cluster.TransactionCoordinator(group+".0"), func() {}) }},
		{name: "broker-first-address", strike: func(r *rig) { r.killBroker(0, func() { r.killAndRestart(r.victim()) }) }},
		{name: "brokers-rolling-restart", strike: func(r *rig) {
			for broker := range int32(brokers) {
				r.kafka.shutDown(broker)
				r.restoreBrokers()
			}
		}},
		{name: "brokers-all-down", strike: allBrokersDown},
		{name: "expire-transactional-ids", settings: []string{"transactional.id.expiration.ms=30000"}, strike: func(r *rig) {
			r.idleUntil("the transactional ids to expire", func() bool { return !r.remembersOurIDs() })
		}},
		{name: "expire-producer-ids", strike: func(r *rig) {
			const setting = "producer.id.expiration.ms"
			r.cluster.ConfigureBrokers(setting, new("2000"))
			defer r.cluster.ConfigureBrokers(setting, nil)
			r.idleUntil("the producer ids to expire", func() bool { return r.cluster.Producers(output) == 0 })
		}},
		{name: "expire-offsets", settings: []string{"offsets.retention.minutes=1"}, strike: func(r *rig) {
			r.stopGroup()
			r.until("the group's offsets to expire", func() bool { return r.cluster.Committed(group, input).Sum() == 0 })
			r.startFirst(r.victim(), "offsets have expired")
		}},
	}
}

// killBroker requires the output to flow without the broker, once Kafka has replaced it, and again when it is back.
func (r *rig) killBroker(broker int32, meanwhile func()) {
	r.kafka.kill(broker)
	meanwhile()
	r.cluster.AwaitLeadersOtherThan(broker)
	r.Logf("  every partition has a leader")
	r.settle(groupSize)
	r.restoreBrokers()
}

func (r *rig) restoreBrokers() {
	r.kafka.start()
	r.cluster.AwaitReplicas()
}

// allBrokersDown strikes as a member commits. The input's producer is at rest: if Kafka lost one of its markers,
// the input would be stuck through no fault of kdedup's.
func allBrokersDown(r *rig) {
	held := r.victim().hold(proxy.AtRequest, endTxn)
	r.stopInput()
	// With one replica dead, the commit is logged and not acted on, so its markers are written as the brokers come back.
	r.kafka.kill(r.dice.Int32N(brokers))
	held.Pass()
	r.dwell(100*time.Millisecond, 300*time.Millisecond)
	r.kafka.killAll()
	time.Sleep(time.Minute)
	r.kafka.start()
	r.startInput()
	r.settle(groupSize)
	r.cluster.AwaitReplicas()
}

// idleUntil leaves the members with nothing to do.
func (r *rig) idleUntil(what string, holds func() bool) {
	if holds() {
		r.Fatalf("the fault did not strike: there is no need to wait for %s", what)
	}
	r.stopInput()
	r.until(what, holds)
	r.startInput()
}
