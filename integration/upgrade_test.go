package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kdedup/kdedup/integration/internal/process"
	"github.com/kdedup/kdedup/integration/internal/statedir"
	"github.com/kdedup/kdedup/integration/internal/workload"
)

// version1Commit is the last kdedup that wrote version 1 of the log, and delivered in transactions.
const version1Commit = "80772129bcffecc84b931f06e2fa98cc8216758f"

var version1Binary = sync.OnceValues(func() (string, error) {
	return process.BuildCommit(filepath.Join(buildDir, "version1"), version1Commit)
})

// asVersion1 runs some steps with the old program in place of the new one.
func (j *job) asVersion1(steps func()) {
	j.t.Helper()
	binary, err := version1Binary()
	if err != nil && os.Getenv("KAFKA_REQUIRED") == "" {
		j.t.Skipf("needs the repository's history, to build the old kdedup: %v", err)
	}
	check(j.t, err)
	present := j.program
	j.program = []string{binary}
	steps()
	j.program = present
	j.excuseTransactions()
}

// version1Group is a stopped group that only the old program has run.
type version1Group struct {
	load      *load
	stateDirs []string
	keptFirst int // ids that it delivered before the records that it was stopped in
}

// A version1End stops old members while records flow.
type version1End func(j *job, members []*process.Process)

func stopCleanly(_ *job, members []*process.Process) {
	for _, member := range members {
		member.Stop()
	}
}

func killInMidTransaction(j *job, members []*process.Process) {
	j.killInTransaction(j.group, members...)
}

var version1Ends = map[string]version1End{"stopped": stopCleanly, "killed": killInMidTransaction}

func (j *job) makeVersion1Group(count int, end version1End) (g version1Group) {
	j.t.Helper()
	j.asVersion1(func() {
		g.load = j.newLoad(workload.Spec{Partitions: 4, Duplicates: 0.2, Scatter: j.scope != workload.PartitionScope})
		var members []*process.Process
		for range count {
			dir := newStateDir(j.t)
			g.stateDirs = append(g.stateDirs, dir)
			members = append(members, j.start("--state-dir", dir, "--session-timeout", "2s", "--checkpoint-interval", "100ms"))
		}
		j.awaitOwners(count)
		g.load.send(2000)
		j.awaitCaughtUp()
		j.excuseTransactions()
		g.keptFirst = g.load.wantExactlyOnce().Output
		j.awaitCheckpoints(g.stateDirs...)

		stop := g.load.flow(2000)
		j.awaitProgress()
		end(j, members)
		stop()
	})
	j.stateDir = g.stateDirs[0]
	return g
}

// wantEveryIDRemembered sends a copy of everything, to the given members and then to one that has only the log.
func (g version1Group) wantEveryIDRemembered(stateDirs ...string) workload.Report {
	j := g.load.job
	j.t.Helper()
	originals := g.load.sent() + 500
	g.load.send(500)
	g.load.resend(originals)
	var members []*process.Process
	for _, dir := range stateDirs {
		members = append(members, j.start("--state-dir", dir, "--until-end"))
	}
	for _, member := range members {
		member.WantSuccess().WantCertain()
	}
	j.stateDir = newStateDir(j.t)
	g.load.wantResentDropped(originals)
	return g.load.wantExactlyOnce()
}

// wantInspected requires status, explain and verify to work, and returns the number of ids held.
func (g version1Group) wantInspected() (idsHeld int) {
	j := g.load.job
	j.t.Helper()
	s := j.status()
	if s.IDsHeld < g.keptFirst || s.Lanes != 4 || !slices.Equal(s.ID, []string{"json:id"}) {
		j.t.Errorf("the status is %+v, want 4 lanes, json:id and at least %d ids", s, g.keptFirst)
	}
	id := string(g.load.workload.Record(0).Key)
	if got := j.explain("--value " + id); got.Verdict != "kept" || len(got.Kept) != 1 {
		j.t.Errorf("the first event is explained as %q, want one kept copy", got)
	}
	if got := j.verify(); got.InputRecords < g.keptFirst {
		j.t.Errorf("verify gives %+v, want at least %d input records", got, g.keptFirst)
	}
	return s.IDsHeld
}

func TestAVersion1GroupGoesOn(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		end      string
		members  int
		diskLost bool
	}{
		{"stopped", 1, false}, {"stopped", 1, true}, {"killed", 1, false}, {"killed", 1, true},
		{"stopped", 2, true}, {"killed", 2, false},
	} {
		t.Run(fmt.Sprintf("%d %s, disk lost %v", c.members, c.end, c.diskLost), func(t *testing.T) {
			inBothScopes(t, func(t *testing.T, j *job) {
				g := j.makeVersion1Group(c.members, version1Ends[c.end])
				if c.diskLost {
					for _, dir := range g.stateDirs {
						statedir.Lose(t, dir)
					}
				}
				g.wantEveryIDRemembered(g.stateDirs...)
			})
		})
	}
}

func TestTheToolsWorkOnAVersion1Group(t *testing.T) {
	t.Parallel()
	for name, end := range version1Ends {
		for _, rebuiltFirst := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, rebuilt first %v", name, rebuiltFirst), func(t *testing.T) {
				t.Parallel()
				j := newJob(t)
				g := j.makeVersion1Group(1, end)
				if rebuiltFirst {
					if got, delivered := j.rebuild().IDs, len(j.read(j.output)); got != delivered {
						t.Errorf("the rebuild remembers %d ids, want the %d delivered", got, delivered)
					}
				}
				g.wantInspected() // explain waits for the broker to time out an open transaction, which takes a minute
				delivered := g.wantEveryIDRemembered(j.stateDir).Output
				if held := g.wantInspected(); held != delivered {
					t.Errorf("the status has %d ids, want the %d delivered", held, delivered)
				}
				j.wantVerified("--complete")

				if got := j.rebuild().IDs; got != delivered {
					t.Errorf("the last rebuild remembers %d ids, want the %d delivered", got, delivered)
				}
				g.load.wantResentDropped(g.load.sent())
			})
		}
	}
}

func TestTombstonesAndSkipsOfAVersion1GroupStillCount(t *testing.T) {
	inBothScopes(t, func(t *testing.T, j *job) {
		j.createInput(2, ids{0: "kept deleted skipped", 1: "other"})
		j.kafka.Produce(j.input, tombstone("deleted"), withoutID())
		j.asVersion1(func() { j.runToEnd("--skip", "0:2") })
		j.send(ids{0: "kept deleted skipped", 1: "other"})
		if s := j.runToEnd().Summary(); s.Read != 4 || s.Replayed != 0 {
			t.Errorf("the summary is %+v, want 4 read, and the ids taken from the old checkpoint", s)
		}
		j.wantOutput(ids{0: "kept deleted ? ? deleted skipped", 1: "other"})
	})
}

func TestARepairThatVersion1BeganIsFinished(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.kafka.CreateTopic(j.input, 1, nil)
	j.kafka.Produce(j.input, orders("ann/a ann/b / ann/a")...)
	j.asVersion1(func() {
		j.runToEnd(byCustomer...)
		j.startRepair("earliest").WantSuccess()
	})
	j.kafka.Produce(j.input, orders("bob/b bob/c")...)
	j.runToEnd()
	j.wantOutput(ids{0: "a ? b c"})
}

func TestVersion1RefusesAnUpgradedGroup(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(2, ids{0: "a", 1: "b"})
	j.asVersion1(func() { j.runToEnd() })
	oldDisk := j.stateDir
	j.stateDir = newStateDir(t)
	j.send(ids{0: "b c"})
	j.runToEnd()
	j.wantPlainBatches()

	j.send(ids{1: "c d"})
	j.asVersion1(func() {
		for _, dir := range []string{oldDisk, j.stateDir, newStateDir(t)} {
			j.start("--until-end", "--state-dir", dir).WantFailure("upgrade kdedup")
		}
		j.startRebuild().WantFailure("upgrade kdedup")
	})
	j.wantOutput(ids{0: "a c", 1: "b"})
	j.runToEnd()
	j.wantOutput(ids{0: "a c", 1: "b d"})
}

func TestARunningVersion1MemberKeepsANewOneOut(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(2, ids{0: "a", 1: "b"})
	var old *process.Process
	j.asVersion1(func() { old = j.start() })
	j.awaitCaughtUp()

	j.start("--state-dir", newStateDir(t), "--session-timeout", "1s").WantFailure(j.group, "stop")
	j.send(ids{0: "b c"})
	j.awaitCaughtUp()
	if log := old.Stop().Log(); strings.Contains(log, "level=WARN") {
		t.Errorf("the refused member disturbed the old one:\n%s", log)
	}
	j.excuseTransactions()

	j.send(ids{1: "c d"})
	j.runToEnd()
	j.wantOutput(ids{0: "a c", 1: "b d"})
}
