package integration

import (
	"fmt"
	"math/bits"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/integration/internal/broker"
	"github.com/kdedup/kdedup/integration/internal/cluster"
	"github.com/kdedup/kdedup/integration/internal/process"
	"github.com/kdedup/kdedup/integration/internal/workload"
)

// startTwoMembers shares two partitions between them, so that some of a partition's ids are decided by the other.
func (j *job) startTwoMembers(flags ...string) []*process.Process {
	j.t.Helper()
	j.createInput(2, ids{})
	members := []*process.Process{j.start(flags...), j.start(flags...)}
	j.awaitOwners(2)
	j.send(ids{0: "first", 1: "second"})
	j.awaitCaughtUp()
	return members
}

func TestTheCopyOfASkippedRecordIsRemembered(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	members := j.startTwoMembers()
	j.kafka.Configure(j.output, "max.message.bytes", smallLimit)
	letters := ids{0: "a b c d e f"}
	j.kafka.Produce(j.input, append(letters.oversizedEvents(), letters.events()...)...)
	for _, member := range members {
		member.WantFailure("--skip 0:1")
	}
	j.send(letters)
	j.runToEnd("--skip", "0:1-6")
	j.wantOutput(ids{0: "first a b c d e f", 1: "second"})
}

func TestARecordDeliveredAfterTheLimitIsRaisedIsRemembered(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	for _, topic := range []string{j.output, j.deadLetters} {
		j.kafka.CreateTopic(topic, 2, cluster.Config{"max.message.bytes": smallLimit})
	}
	members := j.startTwoMembers("--dead-letter", j.deadLetters)
	letters := ids{0: "a b c d e f"}
	j.kafka.Produce(j.input, letters.oversizedEvents()...)
	for _, member := range members {
		member.WantFailure("max.message.bytes")
	}
	j.kafka.Configure(j.output, "max.message.bytes", "1000000")
	j.send(letters)
	j.runToEnd("--dead-letter", j.deadLetters)
	j.wantOutput(ids{0: "first a b c d e f", 1: "second"})
}

// Under -race the member has the race detector, and its partitions meet refusals all at once.
func TestALimitLoweredUnderABacklogIsObeyed(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	load := j.newLoad(workload.Spec{Partitions: 4, Duplicates: 0.1})
	load.send(100)
	member := j.start("--session-timeout", "60s") // it must not start afresh, and read the limit again
	j.awaitCaughtUp()
	member.Pause()
	j.kafka.Configure(j.output, "max.message.bytes", smallLimit)
	load.send(40_000)
	member.Resume()
	j.awaitCaughtUp()
	wantCounted(t, load.wantExactlyOnce(), member.Stop())
}

func countWrites(lossy *broker.Lossy, topic string) *kfake.FaultHandle {
	observer := refusedWrites(topic, nil)
	observer.Observe = true
	return lossy.Fault(observer)
}

func TestARefusedRecordIsFoundByHalving(t *testing.T) {
	t.Parallel()
	const records, refusedAt = 4096, 2900
	j, lossy := newLossyJob(t)
	var before, after strings.Builder
	for i := range refusedAt {
		fmt.Fprintf(&before, "before-%d ", i)
	}
	for i := range records - refusedAt - 1 {
		fmt.Fprintf(&after, " after-%d", i)
	}
	j.createInput(1, ids{0: before.String() + "unwelcome" + after.String()})
	writes := countWrites(lossy, j.output)
	refusal := refusedWrites(j.output, kerr.InvalidRecord)
	refusal.When = broker.Carrying("unwelcome")
	lossy.Fault(refusal)

	j.runToEnd("--dead-letter", j.deadLetters)
	j.wantOutput(ids{0: before.String() + after.String()[1:]})
	if got := j.readSideTopic(j.deadLetters); len(got) != 1 || got[fmt.Sprint("0:", refusedAt)].reason == "" {
		t.Errorf("the dead letters are %v, want only 0:%d", got, refusedAt)
	}
	// Each halving may take a write that lands and one that is refused, and batches may then grow back as slowly.
	if got, most := writes.Hits(), 4*bits.Len(records); got == 0 || got > most {
		t.Errorf("%d records took %d writes, want at most %d", records, got, most)
	}
}

// The broker measures a batch after it has encoded it as the topic asks.
func TestBatchesThatUnpackBeyondTheOutputsLimit(t *testing.T) {
	t.Parallel()
	const (
		records     = 8000 // of 1 kB, in batches of 2 MB unpacked
		limit       = 1 << 20
		mostBatches = 100
	)
	run := func(j *job) {
		j.kafka.CreateTopic(j.input, 1, nil)
		j.kafka.CreateTopic(j.output, 1, cluster.Config{"compression.type": "uncompressed"})
		var want strings.Builder
		for i := range records {
			fmt.Fprintf(&want, " %d", i)
		}
		events := ids{0: want.String()}.events()
		for _, event := range events {
			event.Headers = []kgo.RecordHeader{{Key: "padding", Value: make([]byte, 1000)}}
		}
		j.kafka.ProduceZstd(j.input, 2*limit, events...)
		if got := len(j.kafka.Batches(j.input)); got > records*1000/limit {
			j.t.Fatalf("the input has %d batches, so they are not over the limit", got)
		}
		j.runToEnd()
		j.wantOutput(ids{0: want.String()[1:]})
	}
	t.Run("batches on Kafka", func(t *testing.T) {
		if onKfake {
			t.Skip("kfake does not encode batches again")
		}
		t.Parallel()
		j := newJob(t)
		run(j)
		if got := len(j.kafka.Batches(j.output)); got > mostBatches {
			t.Errorf("the output has %d batches, want at most %d", got, mostBatches)
		}
	})
	t.Run("requests on kfake", func(t *testing.T) {
		t.Parallel()
		j, lossy := newLossyJob(t)
		writes := countWrites(lossy, j.output)
		refusal := refusedWrites(j.output, kerr.MessageTooLarge)
		refusal.When = broker.UnpackingOver(limit)
		lossy.Fault(refusal)
		run(j)
		if got := writes.Hits(); got == 0 || got > mostBatches {
			t.Errorf("the output took %d writes, want at most %d", got, mostBatches)
		}
	})
}
