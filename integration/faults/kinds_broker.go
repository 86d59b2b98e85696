package main

import (
	"time"

	"github.com/kdedup/kdedup/integration/internal/proxy"
)

func brokerKinds() []kind {
	return append(alone(
		kind{name: "broker-first-address", strike: func(f *fault) { killBroker(f, 0, f.victim.killAndRestart) }},
		kind{name: "brokers-rolling-restart", strike: rollingRestart},
		kind{name: "brokers-all-down", strike: allBrokersDown},
		// In a backfill they expire all the time.
		kind{name: "expire-producer-ids", strike: expireProducerIDs, suits: func(m mode) bool { return !m.Backfill }},
		kind{name: "expire-offsets", strike: expireOffsets, settings: []string{"offsets.retention.minutes=1"}},
	),
		kind{name: "broker-leader", reach: oneBroker, slow: true, strike: func(f *fault) {
			topic := []string{input, output, logTopic}[f.dice.IntN(3)]
			killBroker(f, f.rig.cluster.Leader(topic, f.dice.Int32N(lanes)), func() {})
		}},
		kind{name: "broker-group-coordinator", reach: oneBroker, slow: true, strike: func(f *fault) {
			killBroker(f, f.rig.cluster.GroupCoordinator(group), func() {})
		}},
	)
}

// killBroker requires the output to flow without the broker, once Kafka has replaced it, and again when it is back.
func killBroker(f *fault, broker int32, meanwhile func()) {
	r := f.rig
	r.kafka.kill(broker)
	f.struck()
	meanwhile()
	r.cluster.AwaitLeadersOtherThan(broker)
	f.logf("every partition has a leader")
	f.awaitFlow()
	f.endure(r.restoreBrokers)
}

func (r *rig) restoreBrokers() {
	r.kafka.start()
	r.cluster.AwaitReplicas()
}

func rollingRestart(f *fault) {
	for broker := range int32(brokers) {
		f.rig.kafka.shutDown(broker)
		f.struck()
		f.rig.restoreBrokers()
	}
}

// allBrokersDown strikes as a member delivers, and lasts until every request has timed out. The input's producer is
// at rest: if Kafka lost one of its markers, the input would be stuck through no fault of kdedup's.
func allBrokersDown(f *fault) {
	const outage = 15 * time.Second
	r := f.rig
	held := f.hold(proxy.AtRequest, produceOutput)
	r.stopInput()
	// With one replica dead, the batch is written and not acknowledged.
	r.kafka.kill(f.dice.Int32N(brokers))
	held.Pass()
	f.dwell(100*time.Millisecond, 300*time.Millisecond)
	r.kafka.killAll()
	f.struck()
	time.Sleep(outage)
	r.kafka.start()
	r.startInput()
	f.endure(r.cluster.AwaitReplicas)
}

// expireProducerIDs leaves the members with nothing to do until the output has forgotten them.
func expireProducerIDs(f *fault) {
	const setting = "producer.id.expiration.ms"
	r := f.rig
	if r.cluster.Producers(output) == 0 {
		f.missed("the output knows no producer")
	}
	r.stopInput()
	r.awaitHandled()
	r.cluster.ConfigureBrokers(setting, new("1000"))
	r.until("the producer ids to expire", func() bool { return r.cluster.Producers(output) == 0 })
	f.struck()
	r.cluster.ConfigureBrokers(setting, nil)
	r.startInput()
}

func expireOffsets(f *fault) {
	r := f.rig
	r.stopGroup()
	r.until("the group's offsets to expire", func() bool { return r.cluster.Committed(group, input).Sum() == 0 })
	startFirst(f, "offsets have expired")
}
