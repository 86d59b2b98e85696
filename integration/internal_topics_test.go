package integration

import (
	"maps"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kdedup/kdedup/integration/internal/cluster"
	"github.com/kdedup/kdedup/integration/internal/statedir"
)

var keepForever = cluster.Config{"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}

func TestInternalTopicsAreCreated(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(5, ids{0: "a a", 4: "b"})
	j.runToEnd("--lanes", "3")
	j.wantOutput(ids{0: "a", 4: "b"})
	for _, topic := range []string{j.log, j.inbox} {
		if got := len(j.kafka.Ends(topic)); got != 3 {
			t.Errorf("%s has %d partitions, want one for each of 3 lanes", topic, got)
		}
		if got := j.kafka.Config(topic)["message.timestamp.type"]; got != "LogAppendTime" {
			t.Errorf("%s has %s, so the broker may refuse a member for its clock", topic, got)
		}
	}
	got := j.kafka.Config(j.log)
	for name, want := range keepForever {
		if got[name] != want {
			t.Errorf("the log's %s is %q, want %q", name, got[name], want)
		}
	}
}

func TestInternalTopicsMadeBeforehandAreAccepted(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(2, ids{0: "a", 1: "b"})
	j.kafka.CreateTopic(j.log, 2, keepForever)
	j.kafka.CreateTopic(j.inbox, 2, nil) // it holds no state, so it may expire
	j.runToEnd()
	statedir.Lose(t, j.stateDir)
	j.send(ids{0: "b c"})
	j.runToEnd()
	j.wantOutput(ids{0: "a c", 1: "b"})
}

func TestLogThatWouldLoseStateIsRefused(t *testing.T) {
	t.Parallel()
	for name, value := range map[string]string{"cleanup.policy": "compact", "retention.ms": "604800000", "retention.bytes": "1000000000"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t)
			j.createInput(1, ids{0: "a"})
			config := maps.Clone(keepForever)
			config[name] = value
			j.kafka.CreateTopic(j.log, 1, config)
			j.start().WantFailure(j.log, name)
			j.wantNothingWritten()
		})
	}
}

func TestLogWithForeignRecordsIsRefused(t *testing.T) {
	t.Parallel()
	for name, foreign := range map[string]ids{"first lane": {0: "foreign"}, "another lane": {1: "foreign"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t)
			j.createInput(2, ids{0: "a", 1: "b"})
			j.kafka.CreateTopic(j.log, 2, keepForever)
			j.kafka.Produce(j.log, foreign.events()...)
			j.start().WantFailure(j.log)
			j.wantNothingWritten()
		})
	}
}

func TestLogTrimmedFromOutsideStopsTheRun(t *testing.T) {
	inBothScopes(t, func(t *testing.T, j *job) {
		j.createInput(1, ids{0: "a b"})
		j.runToEnd()
		j.kafka.DeleteRecords(j.log, 0, j.kafka.Ends(j.log)[0])
		statedir.Lose(t, j.stateDir)
		j.send(ids{0: "a"})
		j.start().WantFailure(j.log)
		j.wantOutput(ids{0: "a b"})
	})
}

func TestALogThatRefusesTheMembersClockIsExplained(t *testing.T) {
	t.Parallel()
	j, lossy := newLossyJob(t)
	j.createInput(1, ids{0: "a"})
	lossy.Fault(refusedWrites(j.log, kerr.InvalidTimestamp))
	j.start().WantFailure(j.log, "this machine's time", "message.timestamp.type=LogAppendTime")
}
