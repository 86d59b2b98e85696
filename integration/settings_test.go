package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kdedup/kdedup/integration/internal/cluster"
	"github.com/kdedup/kdedup/integration/internal/process"
)

// lastError is the message with which a process has ended.
func lastError(p *process.Process) string {
	log := p.Log()
	return log[max(strings.LastIndex(log, "error: "), 0):]
}

// The members are idle, and wait for their next check side by side.
func TestWhatAStartRefusesStopsARunningMember(t *testing.T) {
	t.Parallel()
	cases := []struct {
		change func(*job)
		want   string
		// remade says that a start makes the topic again, and so refuses nothing.
		remade bool
		job    *job
	}{
		{change: func(j *job) { j.kafka.Configure(j.output, "message.timestamp.type", "LogAppendTime") }, want: "has LogAppendTime"},
		{change: func(j *job) { j.kafka.Configure(j.log, "retention.ms", "604800000") }, want: "has a retention limit"},
		{change: func(j *job) { j.kafka.Configure(j.input, "cleanup.policy", "compact") }, want: "is compacted, so a kept copy"},
		{change: func(j *job) { j.recreate(j.output) }, want: "deleted and made again, so the events"},
		{change: func(j *job) { j.recreate(j.deadLetters) }, want: "the dead letters that it held are lost", remade: true},
		{change: func(j *job) {
			j.kafka.DeleteTopics(j.deadLetters)
			j.kafka.Produce(j.input, withoutID())
		}, want: "was deleted, and the dead letters", remade: true},
	}
	flags := func(j *job) []string { return []string{"--dead-letter", j.deadLetters, "--no-id", "dead-letter"} }
	for i := range cases {
		j := newJob(t)
		j.createInput(1, ids{0: "a a"})
		j.start(flags(j)...)
		cases[i].job = j
	}
	for _, c := range cases {
		c.job.awaitCaughtUp()
		c.change(c.job)
	}
	for _, c := range cases {
		j, running := c.job, c.job.members[0]
		running.WantFailure(c.want)
		if c.remade {
			j.runToEnd(flags(j)...)
			j.awaitCaughtUp()
			continue
		}
		started := j.start(flags(j)...)
		started.WantFailure(c.want)
		if got, want := lastError(running), lastError(started); got != want {
			t.Errorf("the running member said %q, and a start says %q", got, want)
		}
	}
	if last := cases[len(cases)-1].job; len(last.readSideTopic(last.deadLetters)) != 1 {
		t.Error("the record that met the deleted topic is not in the new one")
	}
}

func TestAnOutputThatBeginsToStampRecordsStopsTheMemberAtOnce(t *testing.T) {
	t.Parallel()
	j, lossy := newLossyJob(t)
	j.createInput(1, ids{0: "a"})
	member := j.start()
	j.awaitCaughtUp()
	lossy.StampRecords(j.output)
	j.sendBulk(0, "bulk", 4)
	member.WantFailure("has LogAppendTime", "the first at offset 1 of its partition 0")
	altered := j.kafka.Ends(j.output)[0] - 1
	member.WantLogged(fmt.Sprintf("at least %d records", altered))
	if batches := len(j.kafka.Batches(j.output)); batches != 2 {
		t.Errorf("the output took %d batches after the change, want 1", batches-1)
	}
}

func TestOwnTopicsAllowNoUncleanElection(t *testing.T) {
	t.Parallel()
	const setting = "unclean.leader.election.enable"
	j := newJob(t)
	j.kafka.CreateTopic(j.input, 1, cluster.Config{setting: "true"})
	j.kafka.CreateTopic(j.duplicates, 1, cluster.Config{setting: "true"})
	j.send(ids{0: "a a"})
	member := j.runToEnd("--duplicates", j.duplicates, "--dead-letter", j.deadLetters)
	member.WantLogged("level=WARN", "unclean", j.duplicates, setting+"=false")
	if got := member.Logged("level=WARN"); got != 1 {
		t.Errorf("there are %d warnings, want 1", got)
	}
	for _, topic := range []string{j.output, j.log, j.inbox, j.deadLetters} {
		if got := j.kafka.Config(topic)[setting]; got != "false" {
			t.Errorf("%s has %s=%q", topic, setting, got)
		}
	}
}

func TestRecordsOlderThanTheOutputKeepsAreWarnedOf(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(1, ids{0: "a"})
	j.kafka.CreateTopic(j.output, 1, cluster.Config{"retention.ms": "3600000"})
	if j.runToEnd().Logged("level=WARN") > 0 {
		t.Error("a fresh record is warned of")
	}
	j.kafka.Produce(j.input, ids{0: "b"}.eventsAt(time.Now().Add(-2*time.Hour))...)
	j.runToEnd().WantLogged("level=WARN", "older than topic "+j.output, "retention_ms=3600000")
}

func TestACompactedInputThatWentUnreadIsWarnedOf(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.kafka.CreateTopic(j.input, 1, cluster.Config{"cleanup.policy": "compact", "delete.retention.ms": "3600000"})
	wantWarnings := func(when string, want int) {
		t.Helper()
		if got := j.runToEnd().Logged("level=WARN", "tombstones"); got != want {
			t.Errorf("%s there are %d warnings, want %d", when, got, want)
		}
	}
	old := time.Now().Add(-2 * time.Hour)
	j.kafka.Produce(j.input, ids{0: "a"}.eventsAt(old)...)
	wantWarnings("for a new group", 0)
	j.kafka.Produce(j.input, ids{0: "b"}.eventsAt(old)...)
	wantWarnings("for old records and a young group", 0)

	j.kafka.Configure(j.input, "delete.retention.ms", "1")
	wantWarnings("with nothing unread", 0)
	j.kafka.Produce(j.input, tombstone("a"))
	wantWarnings("with a tombstone unread", 1)
}
