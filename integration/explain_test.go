package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/integration/internal/process"
	"github.com/kdedup/kdedup/integration/internal/statedir"
	"github.com/kdedup/kdedup/integration/internal/workload"
)

// explanation is what `kdedup explain --json` prints.
type explanation struct {
	Verdict string   `json:"verdict"`
	ID      []string `json:"id"`
	Kept    []struct {
		Topic     string    `json:"topic"`
		Partition int32     `json:"partition"`
		Offset    int64     `json:"offset"`
		Time      time.Time `json:"time"`
	} `json:"kept"`
}

// String spells an explanation as "dropped [a] input:0:1".
func (e explanation) String() string {
	text := fmt.Sprint(e.Verdict, " ", e.ID)
	for _, kept := range e.Kept {
		text += fmt.Sprintf(" %s:%d:%d", kept.Topic, kept.Partition, kept.Offset)
	}
	return text
}

// startExplain takes the question as it is typed.
func (j *job) startExplain(question string) *process.Process {
	j.t.Helper()
	return launch(j.t, j.groupCommand("explain", strings.Fields(question)...)...)
}

func (j *job) explain(question string) explanation {
	j.t.Helper()
	return process.Result[explanation](j.startExplain("--json " + question).WantSuccess())
}

func (j *job) wantExplained(answers map[string]string) {
	j.t.Helper()
	for question, want := range answers {
		if got := j.explain(question).String(); got != want {
			j.t.Errorf("explain %s gives %q, want %q", question, got, want)
		}
	}
}

func TestExplainGivesEachVerdict(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(2, ids{0: "before"})
	member := j.start("--start", "latest")
	j.awaitReady(member)
	j.send(ids{0: "a b a"})
	j.kafka.Produce(j.input, withoutID(), tombstone("k"))
	j.kafka.Begin(j.input, ids{0: "aborted"}.events()...)(kgo.TryAbort)
	j.awaitCaughtUp()
	j.send(ids{1: "b"})
	j.awaitCaughtUp()
	j.wantExplained(map[string]string{"1:0": "dropped [b] input:0:2", "--value a": "kept [a] input:0:1"})
	if member.Stop().Logged("level=WARN") > 0 {
		t.Error("explain disturbed the member")
	}

	statedir.Lose(t, j.stateDir)
	j.send(ids{1: "unread"})
	j.wantExplained(map[string]string{
		"0:0":             "not_handled [before]",
		"0:1":             "kept [a] input:0:1",
		"0:3":             "dropped [a] input:0:1",
		"0:4":             "no_id []",
		"0:5":             "tombstone []",
		"0:6":             "no_record []",
		"0:7":             "no_record []", // the marker
		"1:1":             "not_read_yet [unread]",
		"--value b":       "kept [b] input:0:2",
		"--value aborted": "not_seen [aborted]",
	})
	j.startExplain("2:0").WantFailure(j.input, "partition")
}

func TestExplainPicksTheCopyThatDecided(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.scope = workload.PartitionScope
	j.kafka.CreateTopic(j.input, 2, nil)
	j.kafka.Produce(j.input, ids{0: "a a"}.eventsAt(time.Now().Add(-3*time.Hour))...)
	j.send(ids{0: "a a", 1: "a a"})
	j.kafka.Produce(j.input, tombstone("a"))
	j.send(ids{0: "a a"})
	j.runToEnd("--window", "1h")
	j.wantExplained(map[string]string{
		"0:1": "dropped [a] input:0:0",
		"0:3": "dropped [a] input:0:2",
		"0:6": "dropped [a] input:0:5",
		"1:1": "dropped [a] input:1:0",
	})
	if got := j.explain("--value a"); len(got.Kept) != 4 {
		t.Errorf("the id is explained as %q, want all 4 kept copies", got)
	}
}

// A skipped record is in no state, which must not make it look dropped or kept.
func TestExplainDoesNotCallASkippedRecordKept(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(1, ids{0: "a skipped later later"})
	j.runToEnd("--skip", "0:1-2")
	for _, position := range []string{"0:1", "0:2"} {
		if got := j.explain(position); got.Verdict == "kept" || got.Verdict == "dropped" {
			t.Errorf("explain %s gives %q for a skipped record", position, got)
		}
	}
}

func TestExplainAfterARebuild(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	composite := []string{"--id", "key", "--id", "json:id"}
	j.createInput(1, ids{0: "a a b"})
	j.runToEnd()
	j.rebuild(composite...)
	j.send(ids{0: "b"})
	j.runToEnd(composite...)
	j.wantExplained(map[string]string{
		"0:3":                 "dropped [b b] output:0:1",
		"--value a --value a": "kept [a a] output:0:0",
		"--value a --value b": "not_seen [a b]",
	})
	if got := j.explain("0:1"); got.Verdict != "not_handled" {
		t.Errorf("a record from before the rebuild is explained as %q", got)
	}
	j.startExplain("--value a").WantWrongUsage("--value", "json:id")
}

func TestExplainShowsTimesAndNoPayload(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.kafka.CreateTopic(j.input, 1, nil)
	keptAt := time.Now().Add(-time.Hour).Truncate(time.Millisecond)
	for _, at := range []time.Time{keptAt, time.Now()} {
		j.kafka.Produce(j.input, &kgo.Record{
			Key: []byte("secret"), Value: []byte(`{"id":12345,"card":"secret"}`), Timestamp: at,
			Headers: []kgo.RecordHeader{{Key: "token", Value: []byte("secret")}},
		})
	}
	j.runToEnd()
	if got := j.explain("--value 12345"); len(got.Kept) != 1 || !got.Kept[0].Time.Equal(keptAt) {
		t.Errorf("the kept copies of a numeric id are %+v, want one at %v", got.Kept, keptAt)
	}
	text, json := j.startExplain("0:1").WantSuccess(), j.startExplain("0:1 --json").WantSuccess()
	text.WantPrinted("12345", "dropped", "0:0", keptAt.UTC().Format(time.TimeOnly))
	if slices.ContainsFunc([]string{text.Stdout(), text.Log(), json.Stdout(), json.Log()}, func(s string) bool { return strings.Contains(s, "secret") }) {
		t.Error("explain printed a payload")
	}
}

func TestExplainAnExpiredID(t *testing.T) {
	t.Parallel()
	const recordsPerWindow = 200
	j := newJob(t)
	load := j.newLoad(workload.Spec{Partitions: 1, BatchRecords: 20, Start: time.Now().Add(-48 * time.Hour), Step: time.Minute / recordsPerWindow})
	load.send(recordsPerWindow)
	member := j.start("--window", "1m")
	j.awaitCaughtUp()
	j.await("the log to be trimmed", func() error {
		load.send(recordsPerWindow)
		if start := j.kafka.Starts(j.log)[0]; start == 0 {
			return fmt.Errorf("it is whole after %d windows", load.sent()/recordsPerWindow)
		}
		return nil
	})
	j.awaitCaughtUp()
	member.Stop()

	first, last := load.workload.Record(0).Key, load.workload.Record(load.sent()-1).Key
	j.wantExplained(map[string]string{
		"0:0":                           fmt.Sprintf("no_longer_known [%s]", first),
		"--value " + string(first):      fmt.Sprintf("no_longer_known [%s]", first),
		fmt.Sprint("0:", load.sent()-1): fmt.Sprintf("kept [%s] input:0:%d", last, load.sent()-1),
	})
	j.startExplain("0:0").WantSuccess().WantPrinted("no longer known")
}
