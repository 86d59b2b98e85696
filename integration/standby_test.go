package integration

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/kdedup/kdedup/integration/internal/process"
	"github.com/kdedup/kdedup/integration/internal/statedir"
	"github.com/kdedup/kdedup/integration/internal/workload"
)

// startWithStandby runs a member on a disk of its own.
func (j *job) startWithStandby(dir string, flags ...string) *process.Process {
	j.t.Helper()
	return j.start(append([]string{"--standbys", "1", "--state-dir", dir}, flags...)...)
}

func (j *job) awaitStandbys(members ...*process.Process) {
	j.t.Helper()
	j.await("the standbys to catch up", func() error {
		if slices.ContainsFunc(members, func(m *process.Process) bool { return !process.StandsBy(m.Log()) }) {
			return errors.New("a member has not said so")
		}
		return nil
	})
}

func TestAStandbyTakesOverWithoutReplayingTheLane(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*process.Process){
		"killed":  (*process.Process).Kill,
		"stopped": func(owner *process.Process) { owner.Stop() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const records = 30_000
			j := newJob(t)
			load := j.newLoad(workload.Spec{Partitions: 4, Duplicates: 0.1, Scatter: true, Start: time.Now().Add(-time.Minute)})
			survivor := j.startWithStandby(newStateDir(t))
			leaver := j.startWithStandby(newStateDir(t), "--session-timeout", "6s")
			j.awaitStandbys(survivor, leaver)
			load.send(records)
			j.awaitCaughtUp()
			stop := load.flow(500)
			j.await("the standbys to have had some time", func() error {
				if load.sent() < records+1000 {
					return fmt.Errorf("%d records are sent", load.sent())
				}
				return nil
			})
			m := j.status().Members
			if len(m) != 2 || len(m[0].Lanes) != 2 || !slices.Equal(m[0].Lanes, m[1].Standby) || !slices.Equal(m[1].Lanes, m[0].Standby) {
				t.Errorf("the members are %+v, want each to stand by for the other's two lanes", m)
			}

			end(leaver)
			j.awaitCaughtUp()
			stop()
			load.resend(records)
			j.awaitCaughtUp()
			if replayed := survivor.Stop().Summary().Replayed; replayed > records/10 {
				t.Errorf("the survivor replayed %d ids for its takeover, want only the last few", replayed)
			}
			load.wantExactlyOnce()
		})
	}
}

func TestAStandbyStandsInForAnOwnerThatLosesItsDisk(t *testing.T) {
	t.Parallel()
	j, dir := newJob(t), newStateDir(t)
	j.program = []string{binaries.Fast}
	// Enough ids that the leader does not leave a lane with a member that must replay it.
	const records = 350_000
	load := j.newLoad(workload.Spec{Partitions: 1, NoKey: true, NoIDHeader: true, ValueSize: workload.MinValueSize})
	load.send(records)
	j.startWithStandby(dir, "--checkpoint-interval", "100ms")
	j.awaitCaughtUp()
	standby := j.startWithStandby(newStateDir(t))
	j.awaitStandbys(standby)

	stop := load.flow(1000)
	statedir.Lose(t, dir)
	j.awaitLogged(standby, `msg="lanes ready" lanes=1`)
	stop()
	load.resend(5000)
	j.awaitCaughtUp()
	if replayed := standby.Stop().Summary().Replayed; replayed > records/10 {
		t.Errorf("the standby replayed %d ids for its takeover, want only the last few", replayed)
	}
	load.wantExactlyOnce()
}

func TestAStandbyThatFailsLeavesTheMembersLanesRunning(t *testing.T) {
	t.Parallel()
	j, dir := newJob(t), newStateDir(t)
	load := j.newLoad(workload.Spec{Partitions: 2, Duplicates: 0.1, Scatter: true})
	load.send(2000)
	first := j.startWithStandby(newStateDir(t))
	j.awaitCaughtUp()

	// A newcomer gets lane 0, and a file is in the way of its copy of lane 1.
	copied := filepath.Join(dir, j.group, "member-0", "lane-1")
	check(t, os.MkdirAll(filepath.Dir(copied), 0o700))
	check(t, os.WriteFile(copied, nil, 0o600))
	second := j.startWithStandby(dir, "--checkpoint-interval", "100ms")
	j.awaitLogged(second, "cannot stand by")
	stop := load.flow(1000)
	j.awaitProgress()
	j.awaitCaughtUp()
	check(t, os.Remove(copied))
	j.awaitStandbys(second)

	j.await("the standby's checkpoint", func() error {
		if statedir.Size(t, copied) == 0 {
			return errors.New("it has no files")
		}
		return nil
	})
	statedir.Lose(t, copied)
	j.awaitLogged(second, "discarding the lane's files")
	if count := second.Logged("lanes ready"); count != 1 {
		t.Errorf("the member took its lane %d times, want once:\n%s", count, second.Log())
	}
	first.Stop()
	stop()
	load.resend(2000)
	j.awaitCaughtUp()
	second.Stop()
	load.wantExactlyOnce()
}

func TestAStandbyOutlastsATrimAndARebuild(t *testing.T) {
	t.Parallel()
	j, dirs := newJob(t), []string{newStateDir(t), newStateDir(t)}
	// Each 1,000 records span about three windows.
	load := j.newLoad(workload.Spec{Partitions: 1, BatchRecords: 50, Start: time.Now().AddDate(0, 0, -100), Step: 4 * time.Minute})
	load.send(1000)
	owner := j.startWithStandby(dirs[0])
	j.awaitCaughtUp()
	standby := j.startWithStandby(dirs[1], "--session-timeout", "60s")
	j.awaitStandbys(standby)

	standby.Pause()
	ends := j.kafka.Ends(j.log)
	j.await("the log to be trimmed past the standby", func() error {
		load.send(100)
		j.awaitCaughtUp()
		if starts := j.kafka.Starts(j.log); starts[0] <= ends[0]+10 {
			return fmt.Errorf("it starts at %v, and ended at %v", starts, ends)
		}
		return nil
	})
	standby.Resume()
	j.awaitLogged(standby, "discarding the lane's files")
	owner.Stop()
	load.resend(100)
	j.awaitCaughtUp()
	standby.Stop()

	j.rebuild()
	owner = j.startWithStandby(dirs[0])
	j.awaitReady(owner)
	standby = j.startWithStandby(dirs[1])
	j.awaitStandbys(standby)
	owner.Stop()
	load.resend(100)
	j.awaitCaughtUp()
	standby.Stop()
	load.wantExactlyOnce()
}

func TestMembersThatDisagreeKeepTheFewestStandbys(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(2, ids{0: "a b a"})
	leader := j.startWithStandby(newStateDir(t))
	j.awaitCaughtUp()
	j.start()
	j.awaitOwners(2)
	j.await("a warning", func() error {
		if leader.Logged("disagree on --standbys")+j.members[1].Logged("disagree on --standbys") == 0 {
			return errors.New("neither member has logged one")
		}
		return nil
	})
	for _, member := range j.status().Members {
		if member.Standby != nil {
			t.Errorf("a member stands by for %v", member.Standby)
		}
	}
}
