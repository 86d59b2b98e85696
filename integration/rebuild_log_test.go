package integration

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/integration/internal/cluster"
	"github.com/kdedup/kdedup/integration/internal/statedir"
	"github.com/kdedup/kdedup/integration/internal/workload"
)

// expireOutput deletes all that the output holds.
func (j *job) expireOutput() {
	j.t.Helper()
	for partition, end := range j.kafka.Ends(j.output) {
		j.kafka.DeleteRecords(j.output, partition, end)
	}
}

func (j *job) listIDs(lines string) string {
	j.t.Helper()
	path := filepath.Join(j.t.TempDir(), "ids")
	check(j.t, os.WriteFile(path, []byte(lines), 0o600))
	return path
}

func (j *job) sendAged(age time.Duration, spelt ids) {
	j.t.Helper()
	j.kafka.Produce(j.input, spelt.eventsAt(time.Now().Add(-age))...)
}

func TestSettingsChangeWithAnEmptyOutput(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, flag, old, new string
		want                 ids
	}{
		{"more lanes", "--lanes", "1", "3", ids{0: "deleted d"}},
		{"fewer lanes", "--lanes", "3", "1", ids{0: "deleted d"}},
		{"shorter window", "--window", "24h", "1h", ids{0: "deleted d", 1: "old"}},
		{"longer window", "--window", "24h", "7d", ids{0: "deleted d"}},
		{"narrower scope", "--scope", "topic", "partition", ids{0: "deleted c d", 1: "old a"}},
		{"wider scope", "--scope", "partition", "topic", ids{0: "deleted d"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t)
			j.kafka.CreateTopic(j.input, 2, nil)
			j.sendAged(2*time.Hour, ids{0: "old"})
			j.send(ids{0: "a deleted revived", 1: "c"})
			j.kafka.Produce(j.input, tombstone("deleted"), tombstone("revived"))
			j.send(ids{0: "revived"})
			j.runToEnd(c.flag, c.old)
			j.expireOutput()

			if got := j.rebuild(c.flag, c.new); got.IDs != 6 || got.FromLog != 6 {
				t.Errorf("the result is %+v, want 6 ids, all from the log", got)
			}
			statedir.Lose(t, j.stateDir)
			j.send(ids{0: "a deleted revived c d", 1: "c old a"})
			if s := j.runToEnd(c.flag, c.new).Summary(); s.Late != 0 {
				t.Errorf("the summary is %+v, want none late", s)
			}
			j.wantOutput(c.want)
		})
	}
}

func TestManyIDsMoveToOtherLanes(t *testing.T) {
	inBothScopes(t, func(t *testing.T, j *job) {
		const records = 30_000
		load := j.newLoad(workload.Spec{Partitions: 4, Duplicates: 0.1, Scatter: j.scope == workload.TopicScope})
		load.send(records)
		kept := j.runToEnd("--lanes", "3").Summary().Kept
		if got := j.rebuild("--lanes", "2"); got.FromLog != kept {
			t.Errorf("the result is %+v, want %d ids from the log", got, kept)
		}
		statedir.Lose(t, j.stateDir)
		load.wantResentDropped(records)
	})
}

func TestLanesChangeKilledAtEachWriteWithAnEmptyOutput(t *testing.T) {
	atEachWrite(t, func(j *job, killRebuild func(...string) bool) {
		j.createInput(2, ids{0: "a b c", 1: "d e f"})
		j.runToEnd("--lanes", "1")
		j.expireOutput()
		if killRebuild("--lanes", "2") {
			j.kafka.Expel(j.group)
			j.rebuild("--lanes", "2")
		}
		j.send(ids{0: "d e f g", 1: "a b c"})
		j.runToEnd("--state-dir", newStateDir(j.t))
		j.wantOutput(ids{0: "g"})
	})
}

func TestOnlyARebuildThatChangesSomethingTrustsTheLog(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(1, ids{0: "a b c"})
	j.runToEnd()
	j.expireOutput()
	j.startRebuild().WantFailure("--accept-partial")
	j.startRebuild("--id", "key").WantFailure("--accept-partial")
	if got := j.rebuild("--without", j.listIDs("b\nnowhere\n")); got.FromLog != 2 || got.LeftOut != 1 || len(got.NotFound) != 1 {
		t.Errorf("the result is %+v, want 2 ids from the log, 1 left out and 1 not found", got)
	}
	j.send(ids{0: "a b c"})
	j.runToEnd()
	j.wantOutput(ids{0: "b"})
	j.startRebuild().WantFailure("--accept-partial")

	// A log that has lost its beginning is no better than none.
	j.kafka.DeleteRecords(j.log, 0, j.kafka.Ends(j.log)[0])
	j.startRebuild(j.settings("--lanes", "2")...).WantFailure("--accept-partial")
}

// A plain rebuild leaves the log with what is younger than a window and a quarter.
func TestWideningAddsWhatTheOutputHas(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.kafka.CreateTopic(j.input, 3, nil)
	j.sendAged(5*time.Hour, ids{0: "old", 2: "older"})
	j.send(ids{0: "a", 1: "held", 2: "deleted"})
	deletion := tombstone("deleted")
	deletion.Partition = 2
	j.kafka.Produce(j.input, deletion)
	j.runToEnd("--window", "1h")
	if got := j.rebuild(); got.IDs != 3 {
		t.Fatalf("the result is %+v, want only the 3 young ids", got)
	}
	j.kafka.DeleteRecords(j.output, 1, 1)

	rebuild := j.startRebuild("--window", "24h").WantSuccess()
	rebuild.WantLogged("level=WARN", "not covered")
	j.send(ids{0: "old a held new", 2: "deleted"})
	j.runToEnd()
	j.wantOutput(ids{0: "old a new", 2: "older deleted ? deleted"})
}

func TestWideningKeepsTheOrderOfTombstones(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.kafka.CreateTopic(j.input, 1, nil)
	j.sendAged(5*time.Hour, ids{0: "old deleted"})
	j.kafka.Produce(j.input, tombstone("deleted"))
	j.send(ids{0: "a"})
	j.runToEnd("--window", "1h")
	j.rebuild()
	j.rebuild("--window", "24h")
	j.send(ids{0: "old deleted a"})
	j.runToEnd()
	j.wantOutput(ids{0: "old deleted ? a deleted"})
}

// repeatingInput has an input whose last hour repeats the ids of two earlier records.
func repeatingInput(t *testing.T) *job {
	j := newJob(t)
	j.kafka.CreateTopic(j.input, 1, nil)
	j.sendAged(20*time.Hour, ids{0: "gone"})
	j.sendAged(10*time.Hour+30*time.Minute, ids{0: "kept"})
	j.sendAged(time.Hour, ids{0: "gone kept a skipped"})
	return j
}

func twoHoursAgo() string { return time.Now().Add(-2 * time.Hour).Format(time.RFC3339) }

func TestARepairUsesTheLogWhereTheOutputIsShort(t *testing.T) {
	t.Parallel()
	j := repeatingInput(t)
	j.kafka.Produce(j.input, withoutID(), &kgo.Record{Value: []byte(`{"id":"a","other":true}`)})
	j.runToEnd("--skip", "0:5")
	j.kafka.DeleteRecords(j.output, 0, 1)
	j.rebuild("--repair-from", twoHoursAgo(), "--without", j.listIDs("a\n"))
	j.rebuild("--lanes", "2") // amid the repair
	j.runToEnd()
	j.wantOutput(ids{0: "kept a ? skipped a"})
}

func TestARepairWithAnotherIDNamesAWindow(t *testing.T) {
	t.Parallel()
	j := repeatingInput(t)
	j.runToEnd("--id", "key")
	j.kafka.DeleteRecords(j.output, 0, 1)
	j.startRepair(twoHoursAgo()).WantFailure("--window 9h")
	j.rebuild("--id", "json:id", "--repair-from", twoHoursAgo(), "--window", "9h")
	j.runToEnd("--window", "9h")
	j.wantOutput(ids{0: "kept a skipped gone kept"})
}

func TestANewGroupSaysThatItsWindowOutlastsItsOutput(t *testing.T) {
	t.Parallel()
	for window, want := range map[string]int{"24h": 0, "25h": 1, "forever": 1} {
		t.Run(window, func(t *testing.T) {
			t.Parallel()
			const notice = "longer than the output keeps records"
			j := newJob(t)
			j.kafka.CreateTopic(j.input, 1, cluster.Config{"retention.ms": "86400000"})
			if got := j.runToEnd("--window", window).Logged(notice, "retention=24h"); got != want {
				t.Errorf("it is said %d times, want %d", got, want)
			}
			if j.runToEnd("--window", window).Logged(notice) > 0 {
				t.Error("it is said of a group that exists")
			}
		})
	}
}
