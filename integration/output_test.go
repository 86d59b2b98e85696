package integration

import (
	"testing"

	"github.com/kdedup/kdedup/integration/internal/cluster"
	"github.com/kdedup/kdedup/integration/internal/workload"
)

func TestMissingOutputIsMadeLikeTheInput(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	config := cluster.Config{
		"cleanup.policy":    "compact,delete",
		"retention.ms":      "123456789",
		"retention.bytes":   "987654321",
		"max.message.bytes": "3000000",
	}
	j.kafka.CreateTopic(j.input, 3, config)
	j.send(ids{0: "a a", 2: "b"})
	j.runToEnd()

	j.wantOutput(ids{0: "a", 2: "b"})
	if got := len(j.kafka.Ends(j.output)); got != 3 {
		t.Errorf("the output has %d partitions, want 3", got)
	}
	got := j.kafka.Config(j.output)
	for name, want := range config {
		if got[name] != want {
			t.Errorf("the output's %s is %q, want %q", name, got[name], want)
		}
	}
}

func TestOutputWithTooFewPartitionsIsRefused(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(3, ids{0: "a a", 2: "b"})
	j.kafka.CreateTopic(j.output, 2, nil)
	j.start().WantFailure("kafka-topics", "--topic "+j.output, "--partitions 3")
	j.wantNothingWritten()

	j.kafka.GrowTopic(j.output, 4) // more than enough is fine
	j.runToEnd()
	j.wantOutput(ids{0: "a", 2: "b"})
}

func TestOutputThatWouldReplaceTimestampsIsRefused(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(1, ids{0: "a"})
	j.kafka.CreateTopic(j.output, 1, cluster.Config{"message.timestamp.type": "LogAppendTime"})
	j.start().WantFailure(j.output, "LogAppendTime")
	j.wantNothingWritten()
}

func TestUsedOutputNeedsAppend(t *testing.T) {
	inBothScopes(t, func(_ *testing.T, j *job) {
		j.createInput(2, ids{0: "a a", 1: "b"})
		j.kafka.CreateTopic(j.output, 2, nil)
		j.kafka.Produce(j.output, ids{1: "b"}.events()...)
		j.start().WantFailure(j.output, "--append")
		j.wantOutput(ids{1: "b"})

		j.runToEnd("--append")
		j.wantOutput(ids{0: "a", 1: "b b"})

		// The group is no longer new.
		j.send(ids{0: "c a"})
		j.runToEnd()
		j.wantOutput(ids{0: "a c", 1: "b b"})
	})
}

func TestBatchesAreCutToTheOutputsLimit(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	load := j.newLoad(workload.Spec{Partitions: 2, Duplicates: 0.1, Codec: workload.None})
	j.kafka.CreateTopic(j.output, 2, cluster.Config{"max.message.bytes": "5000"})
	load.send(3000)
	j.runToEnd()
	load.wantExactlyOnce()
}
