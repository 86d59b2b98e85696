package integration

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/integration/internal/cluster"
	"github.com/kdedup/kdedup/integration/internal/process"
	"github.com/kdedup/kdedup/integration/internal/statedir"
	"github.com/kdedup/kdedup/integration/internal/workload"
)

// rebuilt is what `kdedup rebuild --json` prints.
type rebuilt struct {
	Records  int      `json:"records"`
	IDs      int      `json:"ids"`
	FromLog  int      `json:"from_log"`
	LeftOut  int      `json:"left_out"`
	NotFound []string `json:"not_found"`
}

func (j *job) startRebuild(flags ...string) *process.Process {
	j.t.Helper()
	return launch(j.t, j.groupCommand("rebuild", append([]string{"--json", "--state-dir", j.stateDir}, flags...)...)...)
}

func (j *job) rebuild(flags ...string) rebuilt {
	j.t.Helper()
	return process.Result[rebuilt](j.startRebuild(flags...).WantSuccess())
}

// settings are the flags that a rebuild needs when the group has no state to take them from.
func (j *job) settings(more ...string) []string {
	flags := []string{"--input", j.input, "--output", j.output, "--id", "json:id"}
	if j.scope != "" {
		flags = append(flags, "--scope", string(j.scope))
	}
	return append(flags, more...)
}

func (j *job) loseAllState() {
	j.t.Helper()
	statedir.Lose(j.t, j.stateDir)
	j.kafka.DeleteTopics(j.log)
}

func TestRebuildAfterAllStateIsLost(t *testing.T) {
	inBothScopes(t, func(t *testing.T, j *job) {
		const records = 5000
		load := j.newLoad(workload.Spec{Partitions: 4, Duplicates: 0.1, Scatter: j.scope == workload.TopicScope})
		load.send(records)
		kept := j.runToEnd().Summary().Kept
		j.loseAllState()
		j.start().WantFailure("rebuild")
		j.startRebuild().WantFailure("--input", "--output", "--id")

		if got := j.rebuild(j.settings()...); got.Records != kept || got.IDs != kept {
			t.Errorf("the result is %+v, want the %d kept records read and remembered", got, kept)
		}
		load.wantResentDropped(records)

		// Kafka holds the new state too, not just the directory.
		statedir.Lose(t, j.stateDir)
		load.send(records)
		load.resend(load.sent())
		j.runToEnd()
		load.wantExactlyOnce()
	})
}

func TestRebuildFindsThePositions(t *testing.T) {
	t.Parallel()
	moveOffsets := func(j *job) { j.kafka.Commit(j.group, j.input, j.kafka.Ends(j.input)) }
	needsStart := func(spoilOffsets func(*job)) func(*job) {
		return func(j *job) {
			j.kafka.Commit(j.group+"-copy", j.input, j.committed())
			j.loseAllState()
			spoilOffsets(j)
			j.startRebuild(j.settings()...).WantFailure("--start")
			j.rebuild(j.settings("--start", "group:"+j.group+"-copy")...)
		}
	}
	for name, rebuild := range map[string]func(*job){
		"in the log": func(j *job) {
			moveOffsets(j)
			j.rebuild()
		},
		"in the group's own offsets": func(j *job) {
			j.loseAllState()
			j.rebuild(j.settings()...)
		},
		"not in offsets set from outside": needsStart(moveOffsets),
		"not in one offset set from outside": needsStart(func(j *job) {
			j.kafka.Commit(j.group, j.input, cluster.Offsets{0: 1})
		}),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t)
			j.createInput(2, ids{0: "a b", 1: "c"})
			j.kafka.Produce(j.input, withoutID())
			j.runToEnd()
			j.send(ids{0: "d c", 1: "a e"})
			rebuild(j)
			j.runToEnd()
			j.wantOutput(ids{0: "a b ? d", 1: "c e"})
		})
	}
}

func TestRebuildNamesTheGroupAsRunDoes(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(1, ids{0: "a b c"})
	j.kafka.CreateTopic(j.output, 1, nil)
	j.kafka.Produce(j.output, ids{0: "b"}.events()...)
	command := j.groupCommand("rebuild", j.settings("--state-dir", j.stateDir, "--start", "earliest")...)
	at := slices.Index(command, "--group")
	launch(t, slices.Delete(command, at, at+2)...).WantSuccess()
	j.runToEnd()
	j.wantOutput(ids{0: "b a c"})
}

func TestRebuildChangesSettings(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, flag, old, new string
		want                 ids
	}{
		{"id", "--id", "json:id", "key", ids{0: "a b", 1: "c"}},
		{"shorter window", "--window", "24h", "1h", ids{0: "a b c d", 1: "c a"}},
		{"longer window", "--window", "1h", "forever", ids{0: "a b d", 1: "c"}},
		{"narrower scope", "--scope", "topic", "partition", ids{0: "a b c d", 1: "c a"}},
		{"wider scope", "--scope", "partition", "topic", ids{0: "a b d", 1: "c"}},
		{"more lanes", "--lanes", "1", "5", ids{0: "a b d", 1: "c"}},
		{"fewer lanes", "--lanes", "5", "1", ids{0: "a b d", 1: "c"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t)
			j.kafka.CreateTopic(j.input, 2, nil)
			j.kafka.Produce(j.input, ids{0: "a", 1: "c"}.eventsAt(time.Now().Add(-2*time.Hour))...)
			j.send(ids{0: "b"})
			j.runToEnd(c.flag, c.old)
			j.start(c.flag, c.new).WantFailure("rebuild", c.flag)

			// From elsewhere, so that the member comes back to a checkpoint that is void.
			launch(t, j.groupCommand("rebuild", "--state-dir", newStateDir(t), c.flag, c.new)...).WantSuccess()
			j.start(c.flag, c.old).WantFailure(c.flag)
			j.send(ids{0: "b c", 1: "a"})
			j.kafka.Produce(j.input, &kgo.Record{Key: []byte("b"), Value: []byte(`{"id":"d"}`)})
			j.runToEnd(c.flag, c.new)
			j.wantOutput(c.want)
		})
	}
}

func TestRebuildKeepsTheSettingsNotGiven(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	settings := []string{"--id", "key", "--id", "json:id", "--window", "1h", "--scope", "partition", "--lanes", "1"}
	j.createInput(2, ids{0: "a"})
	j.runToEnd(settings...)
	j.rebuild()
	j.send(ids{0: "a", 1: "a"})
	j.runToEnd(settings...)
	j.wantOutput(ids{0: "a", 1: "a"})
}

func TestRebuildRemembersOnlyWhatWasDelivered(t *testing.T) {
	inBothScopes(t, func(t *testing.T, j *job) {
		j.createInput(1, ids{0: "a skipped"})
		j.kafka.Produce(j.input, withoutID())
		j.runToEnd("--skip", "0:1")
		j.beginInOutput(ids{0: "aborted"})(kgo.TryAbort)
		if got := j.rebuild(); got.Records != 2 || got.IDs != 1 {
			t.Errorf("the result is %+v, want 2 records and 1 id", got)
		}
		j.send(ids{0: "aborted skipped a"})
		j.runToEnd()
		j.wantOutput(ids{0: "a ? aborted skipped"})
	})
}

func TestRebuildKeepsTheOrderOfTombstones(t *testing.T) {
	inBothScopes(t, func(_ *testing.T, j *job) {
		// The copies push the input's offsets far ahead of the output's.
		j.createInput(1, ids{0: "x x x x x x x x x x deleted revived later"})
		j.kafka.Produce(j.input, tombstone("deleted"), tombstone("revived"))
		j.send(ids{0: "revived"})
		j.runToEnd()
		j.rebuild()

		j.kafka.Produce(j.input, tombstone("later"))
		j.send(ids{0: "x deleted revived later deleted later"})
		j.runToEnd()
		j.wantOutput(ids{0: "x deleted revived later ? ? revived ? deleted later"})
	})
}

// An adopted output can be longer than the input, so its offsets say nothing about the order of a new tombstone.
func TestANewTombstoneResetsAnAdoptedKey(t *testing.T) {
	inBothScopes(t, func(_ *testing.T, j *job) {
		j.kafka.CreateTopic(j.input, 1, nil)
		j.kafka.CreateTopic(j.output, 1, nil)
		j.kafka.Produce(j.output, append(ids{0: "a b c d"}.events(), tombstone("d"))...)
		j.rebuild(j.settings("--start", "earliest")...)

		j.kafka.Produce(j.input, tombstone("c"))
		j.send(ids{0: "b c d c d"})
		j.runToEnd()
		j.wantOutput(ids{0: "a b c d ? ? c d"})
	})
}

func TestRebuildFromAnotherTopic(t *testing.T) {
	t.Parallel()
	j, archive := newJob(t), newJob(t)
	j.createInput(1, ids{0: "a b c d"})
	archive.createInput(3, ids{0: "a", 2: "c"})
	j.startRebuild(j.settings("--start", "earliest", "--from", j.input)...).WantWrongUsage("--from")
	j.rebuild(j.settings("--start", "earliest", "--from", archive.input)...)
	j.runToEnd()
	j.wantOutput(ids{0: "b d"})

	// Here only the group's state says which topic is the input.
	j.startRebuild("--from", j.input).WantWrongUsage("--from")
	j.startRebuild("--from", archive.output).WantFailure(archive.output)
	j.send(ids{0: "a b e"})
	j.runToEnd()
	j.wantOutput(ids{0: "b d e"})
}

// Their events were not delivered, so remembering them would drop the good copies.
func TestRebuildRefusesDeadLetters(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.kafka.CreateTopic(j.input, 1, nil)
	j.kafka.CreateTopic(j.output, 1, cluster.Config{"max.message.bytes": smallLimit})
	j.kafka.Produce(j.input, oversized(ids{0: "a"}.events()[0]))
	j.runToEnd("--dead-letter", j.deadLetters)
	j.startRebuild("--from", j.deadLetters).WantFailure(j.deadLetters)
	j.send(ids{0: "a"})
	j.runToEnd()
	j.wantOutput(ids{0: "a"})
}

func TestRebuildWithout(t *testing.T) {
	t.Parallel()
	composite := []string{"--id", "key", "--id", "json:id"}
	for _, c := range []struct {
		name, list, notFound string
		flags                []string
	}{
		{"one part", "b\nnowhere\nd", "nowhere", nil},
		{"lines that end in CRLF", "b\r\nnowhere\r\n\r\nd\r\n", "nowhere", nil},
		{"tab-separated parts", "b\tb\na\tc\nd\td\n", "a\tc", composite},
		{"JSON arrays", `["b","b"]` + "\n" + `["a","c"]` + "\n" + `["d", "d"]` + "\n", `["a","c"]`, composite},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t)
			j.createInput(2, ids{0: "a b", 1: "c d"})
			j.runToEnd(c.flags...)
			list := filepath.Join(t.TempDir(), "ids")
			check(t, os.WriteFile(list, []byte(c.list), 0o600))
			if got := j.rebuild("--without", list); got.Records != 4 || got.IDs != 2 || got.LeftOut != 2 || !slices.Equal(got.NotFound, []string{c.notFound}) {
				t.Errorf("the result is %#v, want 4 records, 2 ids, 2 left out and %q not found", got, c.notFound)
			}
			j.send(ids{0: "a b b", 1: "c d"})
			j.runToEnd(c.flags...)
			j.wantOutput(ids{0: "a b b", 1: "c d d"})
		})
	}
}

func TestRebuildRefusesARunningGroup(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(1, ids{0: "a"})
	member := j.start()
	j.awaitCaughtUp()
	j.startRebuild("--window", "1h", "--session-timeout", "1s").WantFailure(j.group, "stop")
	j.send(ids{0: "a b"})
	j.awaitCaughtUp()
	if member.Stop().Logged("level=WARN") > 0 {
		t.Error("the refused rebuild disturbed the member")
	}
	j.wantOutput(ids{0: "a b"})
}

func TestRebuildRefusesToStartFromARunningGroup(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	earlier := j.group + "-earlier"
	j.createInput(1, ids{0: "a b a c"})
	j.kafka.CreateTopic(j.output, 1, nil)
	j.kafka.Produce(j.output, ids{0: "a"}.events()...)
	j.kafka.Commit(earlier, j.input, cluster.Offsets{0: 2})
	leave := j.kafka.Join(earlier, j.input)
	j.startRebuild(j.settings("--start", "group:"+earlier)...).WantFailure(earlier, "stop")
	leave()
	j.rebuild(j.settings("--start", "group:"+earlier)...)
	j.runToEnd()
	j.wantOutput(ids{0: "a c"})
}

func TestRebuildRefusesAWindowItCannotCover(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		spoil func(*job)
		want  ids
	}{
		"records deleted":   {func(j *job) { j.kafka.DeleteRecords(j.output, 0, 1) }, ids{0: "b c a"}},
		"a partition empty": {func(j *job) { j.kafka.DeleteRecords(j.output, 0, j.kafka.Ends(j.output)[0]) }, ids{0: "c a b"}},
		"compacted":         {func(j *job) { j.kafka.Configure(j.output, "cleanup.policy", "compact") }, ids{0: "a b c"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t)
			j.createInput(1, ids{0: "a b"})
			j.runToEnd()
			c.spoil(j)
			j.startRebuild().WantFailure(j.output, "--accept-partial")
			j.send(ids{0: "a c"})
			if s := j.runToEnd("--state-dir", newStateDir(t)).Summary(); s.Kept != 1 || s.Dropped != 1 {
				t.Errorf("after the refusal the summary is %+v, want 1 kept and 1 dropped", s)
			}

			j.rebuild("--accept-partial")
			j.send(ids{0: "a b c"})
			j.runToEnd()
			j.wantOutput(c.want)
		})
	}
}

func TestRebuildOnARecreatedOutput(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(1, ids{0: "a b"})
	j.runToEnd()
	j.recreate(j.output)
	j.startRebuild().WantFailure(j.output, "--accept-partial")
	j.rebuild("--accept-partial")
	j.send(ids{0: "a c a"})
	j.runToEnd()
	j.wantOutput(ids{0: "a c"})
}

func TestRebuildNeedsOnlyAWindowOfTheOutput(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.kafka.CreateTopic(j.input, 1, nil)
	j.kafka.Produce(j.input, ids{0: "gone old"}.eventsAt(time.Now().Add(-72*time.Hour))...)
	j.send(ids{0: "a"})
	j.runToEnd()
	j.kafka.DeleteRecords(j.output, 0, 1)
	j.startRebuild("--window", "7d", "--id", "key").WantFailure("--accept-partial")
	j.rebuild()
	j.send(ids{0: "a b"})
	j.runToEnd()
	j.wantOutput(ids{0: "old a b"})
}

// Delivered records can lie behind another writer's open transaction.
func TestRebuildWaitsForOpenTransactionsAndKeepsOthersOut(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(1, ids{0: "a"})
	j.runToEnd()
	end := j.beginInOutput(ids{0: "open"})
	j.send(ids{0: "behind"})
	j.runToEnd()

	rebuild := j.startRebuild()
	j.awaitMembers(j.group, 1)
	// Each first waits for a session, in case the member in its way is dead.
	j.start("--session-timeout", "1s").WantFailure("rebuild")
	j.startRebuild("--session-timeout", "1s").WantFailure("rebuild")
	end(kgo.TryCommit)
	rebuild.WantSuccess()
	j.send(ids{0: "a open behind b"})
	j.runToEnd()
	j.wantOutput(ids{0: "a open behind b"})
}
