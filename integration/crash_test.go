package integration

import (
	"fmt"
	"testing"

	"github.com/kdedup/kdedup/integration/internal/process"
	"github.com/kdedup/kdedup/integration/internal/statedir"
	"github.com/kdedup/kdedup/integration/internal/workload"
)

// slot is a place in the group: a state directory, and the member that has it now.
type slot struct {
	job      *job
	stateDir string
	flags    []string
	*process.Process
}

func (s *slot) start() {
	s.Process = s.job.start(append([]string{"--state-dir", s.stateDir, "--session-timeout", "2s", "--checkpoint-interval", "500ms"}, s.flags...)...)
}

// fault strikes a member at work, and leaves both slots with a running member.
type fault struct {
	name   string
	strike func(j *job, victim, other *slot)
}

var faults = []fault{
	{"kill, restart at once", func(_ *job, victim, _ *slot) {
		victim.Kill()
		victim.start()
	}},
	{"pause past the session", func(j *job, victim, _ *slot) {
		victim.Pause()
		j.awaitTakeover()
		victim.Resume()
	}},
	{"kill, lose the state", func(j *job, victim, _ *slot) {
		victim.Kill()
		statedir.Lose(j.t, victim.stateDir)
		victim.start()
	}},
	{"kill, restart after a takeover", func(j *job, victim, _ *slot) {
		victim.Kill()
		j.awaitTakeover()
		victim.start()
	}},
	{"kill, flip a bit in every state file", func(j *job, victim, _ *slot) {
		victim.Kill()
		statedir.FlipBit.Apply(j.t, victim.stateDir)
		victim.start()
	}},
	{"pause past the session, wake as the other is killed", func(j *job, victim, other *slot) {
		victim.Pause()
		j.awaitTakeover()
		other.Kill()
		victim.Resume()
		other.start()
	}},
	{"kill both, truncate one's state and zero the other's", func(j *job, victim, other *slot) {
		victim.Kill()
		other.Kill()
		statedir.Truncate.Apply(j.t, victim.stateDir)
		statedir.Zero.Apply(j.t, other.stateDir)
		victim.start()
		other.start()
	}},
}

// awaitTakeover waits until one member is left and has worked on every partition.
func (j *job) awaitTakeover() {
	j.t.Helper()
	j.awaitOwners(1)
	j.awaitCaughtUp()
}

func TestCrashesAmongAMillionRecords(t *testing.T) {
	if testing.Short() {
		t.Skip("takes a minute")
	}
	inBothScopes(t, func(_ *testing.T, j *job) {
		j.program = []string{binaries.Fast}
		j.crashRun(1_000_000, 20_000)
	})
}

// This run is light enough for the race detector, which the paths of recovery need most.
func TestCrashes(t *testing.T) {
	inBothScopes(t, func(_ *testing.T, j *job) { j.crashRun(10_000, 2000) })
}

func (j *job) crashRun(records, perSecond int) {
	load := j.newLoad(workload.Spec{Seed: 1, Duplicates: 0.1, Scatter: true, NoKey: true, NoIDHeader: true})
	j.strikeInTurn(load, faults, records, perSecond)
	load.wantExactlyOnce()
}

// strikeInTurn strikes two members in turn, until every fault has hit and that many records have flowed.
// It leaves the group caught up and stopped.
func (j *job) strikeInTurn(load *load, faults []fault, records, perSecond int, flags ...string) {
	t := j.t
	stop := load.flow(perSecond)
	victim, other := &slot{job: j, stateDir: newStateDir(t), flags: flags}, &slot{job: j, stateDir: newStateDir(t), flags: flags}
	victim.start()
	other.start()

	for round := 0; round < len(faults) || load.sent() < records; round++ {
		// A fault counts only if it hits a member that owns partitions, has state and is in the middle of the stream.
		j.awaitReady(victim.Process)
		j.awaitReady(other.Process)
		j.awaitOwners(2)
		j.awaitCheckpoints(victim.stateDir, other.stateDir)
		j.awaitCaughtUp()
		j.awaitProgress()

		f, sentBefore := faults[round%len(faults)], load.sent()
		t.Logf("at %d records: %s", sentBefore, f.name)
		f.strike(j, victim, other)
		j.awaitReady(victim.Process)
		j.await("more input", func() error { // a quick restart can fall within one of the producer's requests
			if load.sent() == sentBefore {
				return fmt.Errorf("no record has flowed since %q", f.name)
			}
			return nil
		})
		j.awaitProgress()
		victim, other = other, victim
	}

	stop()
	j.awaitCaughtUp()
	victim.Stop().WantCertain()
	other.Stop().WantCertain()
}
