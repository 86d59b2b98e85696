package integration

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/kdedup/kdedup/integration/internal/process"
	"github.com/kdedup/kdedup/integration/internal/workload"
)

func TestScatteredCopies(t *testing.T) {
	t.Parallel()
	for _, count := range []int{1, 2, 5} {
		t.Run(fmt.Sprint(count, " members"), func(t *testing.T) {
			t.Parallel()
			j := newJob(t) // with no --scope: topic scope is the default
			load := j.newLoad(workload.Spec{Partitions: 10, Duplicates: 0.4, Scatter: true, BatchRecords: 200})
			for range count {
				j.start()
			}
			j.awaitOwners(count)
			load.send(20_000)
			j.awaitCaughtUp()
			for _, member := range j.members {
				if member.Stop().Summary().Read == 0 {
					t.Error("a member read nothing")
				}
			}
			wantCounted(t, load.wantExactlyOnce(), j.members...)
		})
	}
}

func TestUntilEndWaitsForTheWholeGroup(t *testing.T) {
	inBothScopes(t, func(t *testing.T, j *job) {
		load := j.newLoad(workload.Spec{Partitions: 6, Duplicates: 0.2, Scatter: true})
		load.send(20_000)
		ends := j.kafka.Ends(j.input)
		for range 3 {
			j.start("--until-end")
		}
		j.await("a member to exit", func() error {
			for _, member := range j.members {
				if member.Exited() {
					return nil
				}
			}
			return fmt.Errorf("all run, at %v of %v", j.committed(), ends)
		})
		// The first to exit vouches for all.
		load.wantExactlyOnce()
		for _, member := range j.members {
			member.WantSuccess()
		}
		wantCounted(t, load.wantExactlyOnce(), j.members...)
	})
}

func TestSIGTERMStopsCleanly(t *testing.T) {
	inBothScopes(t, func(t *testing.T, j *job) {
		load := j.newLoad(workload.Spec{Partitions: 4, Duplicates: 0.2, Scatter: true})
		stop := load.flow(2000)
		member := j.start("--session-timeout", "60s") // so that only leaving empties the group in time
		j.awaitProgress()
		j.awaitProgress()
		kept := member.Stop().Summary().Kept
		stop()

		if members, _ := j.kafka.Members(j.group, j.input); members != 0 {
			t.Errorf("the group still has %d members", members)
		}
		if member.Logged("level=ERROR") > 0 {
			t.Error("the member logged an error")
		}
		if delivered := len(j.read(j.output)); kept != delivered {
			t.Errorf("the summary says %d kept, but the output has %d", kept, delivered)
		}
		j.runToEnd()
		wantCounted(t, load.wantExactlyOnce(), j.members...)
	})
}

func TestRollingRestart(t *testing.T) {
	inBothScopes(t, func(t *testing.T, j *job) {
		load := j.newLoad(workload.Spec{Partitions: 6, Duplicates: 0.3, Scatter: true})
		stop := load.flow(2000)
		dirs := []string{newStateDir(t), newStateDir(t)}
		var running []*process.Process
		for _, dir := range dirs {
			running = append(running, j.start("--state-dir", dir))
		}
		for i, dir := range dirs {
			j.awaitOwners(2)
			j.awaitCaughtUp()
			running[i].Stop()
			running[i] = j.start("--state-dir", dir)
			j.awaitReady(running[i])
		}
		j.awaitOwners(2)
		stop()
		j.awaitCaughtUp()
		for _, member := range running {
			member.Stop()
		}
		wantCounted(t, load.wantExactlyOnce(), j.members...)
	})
}

func TestANewcomerReplaysBeforeItTakesOver(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.program = []string{binaries.Fast}
	// Enough ids that the leader does not hand a lane over cold.
	load := j.newLoad(workload.Spec{Partitions: 4, Duplicates: 0.05, Scatter: true, NoKey: true, NoIDHeader: true, Codec: workload.Snappy})
	load.send(280_000)
	j.start()
	j.awaitCaughtUp()

	stop := load.flow(1000)
	newcomer := j.start("--state-dir", newStateDir(t))
	j.awaitOwners(2)
	j.awaitCaughtUp()
	stop()
	j.awaitCaughtUp()
	before, _, tookOver := strings.Cut(newcomer.Stop().Log(), `msg="lanes ready" lanes=2`)
	if !tookOver || !regexp.MustCompile(`(?s)"lanes ready" lanes=0.*in the background.*"replayed the log" ids=1\d{5}`).MatchString(before) {
		t.Errorf("want it to replay half of the ids while it runs no lane, and then run two:\n%s", newcomer.Log())
	}
	load.wantExactlyOnce()
}
