package integration

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/integration/internal/cluster"
	"github.com/kdedup/kdedup/integration/internal/process"
	"github.com/kdedup/kdedup/integration/internal/workload"
)

// startAudit starts scan or verify on the job's topics. The flags given take the place of the job's own.
func (j *job) startAudit(verb string, flags ...string) *process.Process {
	j.t.Helper()
	own := [][2]string{{"--brokers", strings.Join(j.brokers, ",")}, {"--input", j.input}, {"--id", "json:id"}, {"--scope", string(j.scope)}}
	if verb == "verify" {
		own = append(own, [2]string{"--output", j.output})
	}
	command := slices.Concat(j.program, []string{verb}, flags)
	for _, flag := range slices.DeleteFunc(own, func(f [2]string) bool { return f[1] == "" || slices.Contains(flags, f[0]) }) {
		command = append(command, flag[:]...)
	}
	return launch(j.t, command...)
}

type scanned struct {
	Scope          string
	Records        int `json:"records"`
	Duplicates     int `json:"duplicates"`
	NoID           int `json:"no_id"`
	CrossPartition int `json:"cross_partition"`
	OtherPayload   int `json:"other_payload"`
}

func (j *job) scan(flags ...string) scanned {
	j.t.Helper()
	return process.Result[scanned](j.startAudit("scan", append(flags, "--json")...).WantSuccess())
}

func TestScanCountsEqualTheGenerators(t *testing.T) {
	inBothScopes(t, func(t *testing.T, j *job) {
		load := j.newLoad(workload.Spec{Seed: 51, Partitions: 3, Duplicates: 0.2, Scatter: true, TransactionRecords: 2000, Aborts: 0.2})
		load.send(20_000)
		j.kafka.AwaitStable(j.input)
		dir := t.TempDir()
		got := j.scan("--temp-dir", dir)
		if left, err := os.ReadDir(dir); len(left) > 0 || err != nil || j.kafka.HasTopic(j.log) {
			t.Errorf("the scan left %v (%v), or made a topic", left, err)
		}

		j.runToEnd()
		report := load.wantExactlyOnce()
		if got.Records != report.Input || got.Duplicates != report.Input-report.Output || got.NoID+got.OtherPayload != 0 ||
			(got.CrossPartition > 0) != (j.scope == workload.TopicScope) {
			t.Errorf("the scan found %+v, and the generator %v", got, report)
		}
	})
}

func TestScanCanBeLimited(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInputForAnyTime(2)
	now := time.Now()
	j.kafka.Produce(j.input, slices.Concat(
		ids{0: "a a", 1: "b b"}.eventsAt(now.Add(-5*time.Hour)), ids{0: "c c c", 1: "c"}.eventsAt(now.Add(-3*time.Hour)), []*kgo.Record{withoutID()})...)
	for flags, want := range map[string]scanned{
		"":                      {"topic", 9, 5, 1, 1, 0},
		"--since 4h":            {"topic", 5, 3, 1, 1, 0},
		"--since 4h --until 2h": {"topic", 4, 3, 0, 1, 0},
		"--limit 3":             {"topic", 3, 1, 0, 0, 0},
		"--since 2100-01-01":    {Scope: "topic"},
	} {
		if got := j.scan(strings.Fields(flags)...); got != want {
			t.Errorf("with %q the scan finds %+v, want %+v", flags, got, want)
		}
	}
}

func TestScanShowsIDsAsTextAndNoPayloads(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.kafka.CreateTopic(j.input, 1, cluster.Config{"cleanup.policy": "compact"})
	record := func() *kgo.Record {
		return &kgo.Record{Key: []byte("k"), Value: []byte(`{"id":"a\u001b[2J","card":"secret"}`)}
	}
	j.kafka.Produce(j.input, record(), record())

	j.startAudit("scan").WantSuccess().WantPrinted(`a\x1b[2J`, "partition scope", "--window", "memory")
	for _, format := range []string{"--json=false", "--json"} {
		if text := j.startAudit("scan", "--id", "value", format).WantSuccess().Stdout(); strings.Contains(text, "secret") {
			t.Errorf("a payload is shown unasked: %s", text)
		}
	}
	j.startAudit("scan", "--id", "value", "--payloads").WantSuccess().WantPrinted("secret")
	j.startAudit("scan", "--scope", "topic").WantFailure("compacted", "--scope partition")
}

func TestAuditsRefuseWhatTheyCannotDo(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(1, ids{0: "a b"})
	j.startAudit("verify").WantFailure(j.output, "does not exist", "--output")
	j.kafka.CreateTopic(j.output, 1, nil)
	j.startAudit("verify", "--output", j.input).WantWrongUsage("another topic")
	j.startAudit("scan", "--since", "1h", "--until", "2h").WantWrongUsage("--since", "--until")
	for _, verb := range []string{"scan", "verify"} {
		j.startAudit(verb, "--max-copies", "1").WantWrongUsage("--max-copies")
		j.startAudit(verb, "--input", j.input+"-missing").WantFailure("does not exist", "--input")
		j.startAudit(verb, "--id", "json:uuid").WantFailure("json:uuid", "json:id")
		j.startAudit(verb, "--temp-dir", filepath.Join(t.TempDir(), "missing")).WantFailure("--temp-dir")
		j.startAudit(verb, "--scope", "world", "--id", "xml:id").WantWrongUsage("--scope", "xml")
		j.startAudit(verb, "--since", "yesterday").WantWrongUsage("yesterday")
	}
}

func TestAuditsReadTimestampsInSeconds(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInputForAnyTime(1)
	first := time.Now().Add(-5 * time.Hour).Unix()
	for _, after := range []int64{0, 2, 7200, 7202, 14400} {
		j.kafka.Produce(j.input, ids{0: "beat"}.eventsAt(time.UnixMilli(first+after))...)
	}
	for flags, want := range map[string][2]int{"": {5, 2}, "--since 4h": {3, 1}, "--since 4h --until 2h": {2, 1}} {
		if got := j.scan(strings.Fields(flags + " --window 1m")...); [2]int{got.Records, got.Duplicates} != want {
			t.Errorf("with %q the scan finds %+v, want %v records and duplicates", flags, got, want)
		}
	}
	j.runToEnd("--window", "1m")
	j.wantVerified("--window", "1m")
	if got := j.verify("--window", "1m", "--since", "4h"); got.Earlier != 2 {
		t.Errorf("verify gives %+v, want 2 records left out", got)
	}
}

func TestAuditsOfATopicWithNoTimestamps(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInputForAnyTime(1)
	j.kafka.Produce(j.input, ids{0: "a b a"}.eventsAt(time.UnixMilli(-1))...)
	j.startAudit("scan").WantSuccess().WantPrinted("no timestamp", "3 (100.00%)", "REFUSE", "--window forever")
	if text := j.startAudit("scan", "--window", "forever").WantSuccess().Stdout(); strings.Contains(text, "REFUSE") {
		t.Errorf("a run with no window needs no timestamps: %s", text)
	}
	j.runToEnd("--window", "forever")
	if got := j.wantVerified("--window", "forever"); got.Untimed != 3 {
		t.Errorf("verify gives %+v, want 3 records with no timestamp", got)
	}
}
