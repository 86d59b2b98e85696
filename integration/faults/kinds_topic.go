package main

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// topicKinds are what others do to the input and the output.
func topicKinds() []kind {
	return []kind{
		{name: "foreign-transaction-input", strike: func(r *rig) { r.foreignTransaction(input) }},
		{name: "foreign-transaction-output", strike: func(r *rig) { r.foreignTransaction(output) }},
		{name: "compaction-empties-batches", strike: compactionEmptiesBatches},
	}
}

// beginForeign opens a transaction with events that are yet to be sent. If any were remembered, it would be lost.
func (r *rig) beginForeign(topic string) (end func(kgo.TransactionEndTry)) {
	records, first := make([]*kgo.Record, 500), r.load.Sent()+r.Rate
	for i := range records {
		records[i] = r.load.Record(first + i)
	}
	return r.cluster.Begin(topic, records...)
}

// foreignTransaction stays open past the session timeout, and while a member restarts.
func (r *rig) foreignTransaction(topic string) {
	end := r.beginForeign(topic)
	opened := r.cluster.Ends(topic)
	r.killAndRestart(r.victim())
	r.dwell(r.SessionTimeout, r.SessionTimeout+2*time.Second)
	if r.cluster.Stable(topic).Reached(opened) {
		r.Fatalf("the fault did not strike: readers of %s are not held up", topic)
	}
	end(kgo.TryAbort)
}

// compactionEmptiesBatches compacts input that is not read yet. Every key is unique, so only aborted records go,
// and Kafka keeps the shell of a producer's last batch.
func compactionEmptiesBatches(r *rig) {
	r.stopGroup()
	r.cluster.AwaitStable(output)
	committed := r.cluster.Committed(group, input)
	for partition, offset := range committed {
		r.cluster.DeleteRecords(input, partition, offset) // so that the cleaner has little to do
	}
	r.beginForeign(input)(kgo.TryAbort)
	r.cluster.AwaitStable(input)
	ends, usual := r.cluster.Ends(input), r.cluster.Config(input)
	eager := map[string]string{"cleanup.policy": "compact", "segment.ms": "1000", "min.cleanable.dirty.ratio": "0.01", "delete.retention.ms": "1"}
	for name, value := range eager {
		r.cluster.Configure(input, name, value)
	}
	for partition, offset := range committed {
		r.until("compaction to empty a batch", func() bool { return r.cluster.HasEmptyBatch(input, partition, offset, ends[partition]) })
	}
	for name := range eager {
		r.cluster.Configure(input, name, usual[name])
	}
	r.startGroup()
}
