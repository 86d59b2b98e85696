package integration

import (
	"strings"
	"testing"
	"time"

	"github.com/kdedup/kdedup/integration/internal/cluster"
	"github.com/kdedup/kdedup/integration/internal/workload"
)

func TestMissingInput(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.start().WantFailure(j.input)
	for _, topic := range []string{j.input, j.output, j.log, j.inbox} {
		if j.kafka.HasTopic(topic) {
			t.Fatalf("the failed run created %s", topic)
		}
	}

	j.createInput(1, ids{0: "a b a"})
	j.runToEnd()
	j.wantOutput(ids{0: "a b"})
}

func TestCompactedInputHasPartitionScope(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.kafka.CreateTopic(j.input, 2, cluster.Config{"cleanup.policy": "compact"})
	j.send(ids{0: "a b a", 1: "a c"})
	j.start("--scope", "topic").WantFailure(j.input, "compact", "partition")
	j.wantNothingWritten()

	j.runToEnd()
	j.wantOutput(ids{0: "a b", 1: "a c"})
}

func TestInputWithBrokerTimestamps(t *testing.T) {
	if onKfake {
		t.Skip("kfake ignores message.timestamp.type")
	}
	t.Parallel()
	j := newJob(t)
	j.kafka.CreateTopic(j.input, 1, cluster.Config{"message.timestamp.type": "LogAppendTime"})
	events := ids{0: "a b a"}.events()
	for i, event := range events {
		event.Timestamp = time.Now().AddDate(0, 0, 2*i-10) // by these, the copies would be over a window apart
	}
	j.kafka.Produce(j.input, events...)
	j.runToEnd()
	if got, want := describe(j.read(j.output)), describe(j.kafka.Read(j.input)[:2]); got != want {
		t.Errorf("the output is\n%swant\n%s", got, want)
	}
}

func TestNewPartitionsAreReadFromTheirFirstRecord(t *testing.T) {
	inBothScopes(t, func(_ *testing.T, j *job) {
		want := ids{0: "a", 2: "c a", 4: "d"}
		if j.scope == workload.TopicScope {
			want[2] = "c"
		}
		j.createInput(2, ids{0: "old"})
		member := j.start("--start", "latest") // which holds only for the partitions that exist now
		j.awaitReady(member)
		j.send(ids{0: "a"})
		j.awaitCaughtUp()

		j.kafka.GrowTopic(j.input, 5)
		j.send(ids{2: "c a c", 4: "d"})
		j.awaitCaughtUp()
		member.Stop()
		j.wantOutput(want)

		// And while no member runs.
		j.kafka.GrowTopic(j.input, 6)
		j.send(ids{4: "d", 5: "e e"})
		j.runToEnd("--start", "latest")
		want[5] = "e"
		j.wantOutput(want)
	})
}

func TestInputDeletedUnreadStopsTheRun(t *testing.T) {
	inBothScopes(t, func(_ *testing.T, j *job) {
		j.createInput(2, ids{0: "p q r s t", 1: "a b"})
		j.runToEnd()
		j.send(ids{1: "c d e a f"})
		j.kafka.DeleteRecords(j.input, 1, 5)

		j.start().WantFailure(j.input, "--skip 1:2-4")
		j.start("--skip", "0:2-4").WantFailure("--skip 1:2-4")
		j.start("--skip", "1:2-3").WantFailure("--skip 1:")
		j.wantOutput(ids{0: "p q r s t", 1: "a b"})

		j.runToEnd("--skip", "1:2-4").WantLogged("level=WARN", "skip", "from=2", "to=4")
		j.wantOutput(ids{0: "p q r s t", 1: "a b f"})

		// The gap is behind the group now.
		j.send(ids{1: "c"})
		j.runToEnd()
		j.wantOutput(ids{0: "p q r s t", 1: "a b f c"})
	})
}

func TestInputDeletedAfterReadingIsNoFault(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(1, ids{0: "gone a b"})
	j.kafka.DeleteRecords(j.input, 0, 1) // before the group was made
	j.runToEnd()
	j.kafka.DeleteRecords(j.input, 0, 3)
	j.send(ids{0: "a c"})
	j.runToEnd()
	j.wantOutput(ids{0: "a b c"})
}

func TestSkipPassesOverExactlyItsRanges(t *testing.T) {
	inBothScopes(t, func(t *testing.T, j *job) {
		j.createInput(2, ids{0: "a b c d b", 1: "e f g"})
		member := j.runToEnd("--skip", "0:1-2", "--skip", "1:2")
		j.wantOutput(ids{0: "a d b", 1: "e f"}) // a skipped record does not use up its id
		member.WantLogged("level=WARN", "skip")
		if s := member.Summary(); s.Read != 8 || s.Skipped != 3 {
			t.Errorf("the summary is %+v, want 8 read and 3 skipped", s)
		}
	})
}

// With such an id "on, off, on" would end as "off".
func TestKeyOrValueIDOnACompactedInputIsRefused(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.kafka.CreateTopic(j.input, 1, cluster.Config{"cleanup.policy": "compact,delete"})
	j.send(ids{0: "a b a"})
	const override = "--allow-key-or-value-id"
	for _, id := range []string{"--id key", "--id value", "--id key --id value", "--id key,value"} {
		j.start(strings.Fields(id)...).WantFailure(j.input, "compact", override)
	}
	j.wantNothingWritten()
	j.runToEnd("--id", "key", override)
	j.wantOutput(ids{0: "a b"})

	// With another part, the id can tell a key's events apart.
	other := newJob(t)
	other.runToEnd("--input", j.input, "--group", other.group, "--id", "key", "--id", "json:id")
	other.wantOutput(ids{0: "a b"})
}
