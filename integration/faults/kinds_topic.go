package main

import (
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/integration/internal/proxy"
	"github.com/kdedup/kdedup/integration/internal/workload"
)

const sizeLimit = "max.message.bytes"

// topicKinds are what others do to the input and the output.
func topicKinds() []kind {
	return alone(
		kind{name: "foreign-transaction", strike: foreignTransaction},
		kind{name: "foreign-writer", strike: foreignWriter},
		kind{name: "output-limit-lowered", strike: outputLimitLowered, suits: withSideTopics},
		kind{name: "compaction-takes-planned", strike: compactionTakesPlanned, suits: whenCompacted},
		kind{name: "compaction-empties-batch", strike: compactionEmptiesBatch, suits: whenCompacted},
	)
}

// foreignTransaction stays open in the input past the session timeout, and while a member restarts.
// It holds events that are yet to be sent. If any were remembered, it would be lost.
func foreignTransaction(f *fault) {
	r := f.rig
	records, first := make([]*kgo.Record, 500), r.load.Sent()+r.Rate
	for i := range records {
		records[i] = r.load.Record(first + i)
	}
	end := r.cluster.Begin(input, records...)
	opened := r.cluster.Ends(input)
	f.victim.killAndRestart()
	f.dwell(r.SessionTimeout, r.SessionTimeout+time.Second)
	if r.cluster.Stable(input).Reached(opened) {
		f.missed("readers of the input are not held up")
	}
	f.struck()
	end(kgo.TryAbort)
}

// foreignWriter writes to every output partition between two batches of its stream, which the members must notice.
// They then start afresh, since a process's counts only grow.
func foreignWriter(f *fault) {
	r := f.rig
	marks := r.marks()
	now := r.load.Record(r.load.Sent()).Timestamp // by the stream's clock
	var records []*kgo.Record
	for partition := range int32(partitions) {
		records = append(records, &kgo.Record{Partition: partition, Value: []byte("foreign"), Timestamp: now})
	}
	r.cluster.Produce(output, records...)
	r.foreign += len(records)
	for i, m := range r.members {
		m.awaitLog(marks[i], " unexpected=")
	}
	f.struck()
	f.awaitFlow()
	r.stopGroup()
	r.checkCounts(anyCountButUnexpected)
	r.startGroup()
}

// outputLimitLowered lowers the output's size limit behind the members' backs, so that they plan records that it refuses.
// The input rests while the limit is high, since an oversized record would then rightly be delivered.
func outputLimitLowered(f *fault) {
	r := f.rig
	refused := f.victim.proxy.Trap(proxy.AtResponse, func(x *proxy.Exchange) bool {
		return x.LargestBatch(r.topics[output]) > workload.OversizedBytes
	})
	r.untilProvoked("the broker to refuse a batch", 15*time.Second, func() {
		r.stopInput()
		r.awaitHandled()
		r.stopGroup()
		r.cluster.Configure(output, sizeLimit, strconv.Itoa(10*workload.OversizedBytes))
		r.startGroup()
		r.until("the group to be whole", func() bool { return r.whole() == nil })
		r.cluster.Configure(output, sizeLimit, r.outputConfig()[sizeLimit])
		time.Sleep(time.Second) // one broker shows the change, and the others follow
		r.startInput()
	}, func() bool { return isClosed(refused.Sprung()) })
	f.struck()
	refused.Pass()
	f.awaitFlow()
	r.stopGroup() // so that later faults do not meet amendments, under which a delayed request is outside the contract
	r.startGroup()
}

// compactionTakesPlanned has the cleaner remove records that are planned and not delivered, so that the plan must be amended.
func compactionTakesPlanned(f *fault) {
	r := f.rig
	from := r.watcher.slowest() + 1 // no later than any record that is delivered from now on
	held := f.hold(proxy.AtRequest, produceOutput)
	r.killGroup()
	held.Drop()
	to := r.load.Sent() + r.Rate/2 // the transaction in hand may have been read too
	r.until("the input to go on", func() bool { return r.load.Sent() >= to })
	isPlanned := func(record *kgo.Record) bool {
		seq, _ := workload.Sequence(record)
		return from <= seq && seq < to
	}
	r.untilProvoked("the cleaner to remove the planned records", 3*time.Second, func() { r.resend(from, to) },
		func() bool { return !slices.ContainsFunc(r.cluster.Read(input), isPlanned) })
	f.struck()
	r.startGroup()
}

// compactionEmptiesBatch leaves a batch with no records in the unread input: Kafka keeps the shell of a producer's last batch.
func compactionEmptiesBatch(f *fault) {
	r := f.rig
	r.stopGroup()
	seq := r.load.Sent() - 1
	doomed := r.load.Record(seq)
	doomed.Timestamp = time.Now() // so that its producer is not forgotten
	r.cluster.Produce(input, doomed)
	r.untilProvoked("the cleaner to empty a batch", time.Second, func() { r.resend(seq, seq+1) },
		func() bool { return r.cluster.HasEmptyBatch(input, doomed.Partition, doomed.Offset, doomed.Offset+1) })
	f.struck()
	r.startGroup()
}
