package integration

import (
	"testing"

	"github.com/kdedup/kdedup/integration/internal/cluster"
	"github.com/kdedup/kdedup/integration/internal/statedir"
)

func TestSettingsMustMatchTheGroup(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(2, ids{0: "a", 1: "b"})
	j.runToEnd()
	j.send(ids{0: "a c"})
	for _, dir := range []string{j.stateDir, newStateDir(t)} {
		j.start("--state-dir", dir, "--id", "key").WantFailure(j.group, "--id", "json:id")
		j.start("--state-dir", dir, "--window", "1h").WantFailure(j.group, "--window")
		j.start("--state-dir", dir, "--scope", "partition").WantFailure(j.group, "--scope", "topic")
	}
	j.wantOutput(ids{0: "a", 1: "b"})

	j.runToEnd("--window", "1d", "--scope", "topic") // the same settings in other words
	j.wantOutput(ids{0: "a c", 1: "b"})
}

func TestGroupIsTiedToItsTopics(t *testing.T) {
	t.Parallel()
	j, other := newJob(t), newJob(t)
	j.createInput(1, ids{0: "a"})
	other.createInput(1, ids{0: "a b"})
	j.runToEnd()
	j.start("--group", j.group, "--input", other.input).WantFailure(j.group, j.input)
	j.start("--group", j.group, "--output", other.output).WantFailure(j.group, j.output)
	j.wantOutput(ids{0: "a"})
	other.wantNothingWritten()

	// Groups that share a state directory do not share ids.
	other.runToEnd("--state-dir", j.stateDir)
	other.wantOutput(ids{0: "a b"})
}

func TestOffsetsChangedFromOutsideAreOverruled(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*job){
		"moved back":    func(j *job) { j.kafka.Commit(j.group, j.input, cluster.Offsets{0: 0, 1: 0}) },
		"moved forward": func(j *job) { j.kafka.Commit(j.group, j.input, j.kafka.Ends(j.input)) },
		"deleted":       func(j *job) { j.kafka.DeleteGroup(j.group) },
		"deleted with the state directory": func(j *job) {
			j.kafka.DeleteGroup(j.group)
			statedir.Lose(j.t, j.stateDir)
		},
	} {
		t.Run(name, func(t *testing.T) {
			inBothScopes(t, func(t *testing.T, j *job) {
				j.createInput(2, ids{0: "a b", 1: "c"})
				j.kafka.Produce(j.input, withoutID())
				j.runToEnd()
				j.awaitCaughtUp()
				j.send(ids{0: "d a", 1: "e"})

				change(j)
				j.runToEnd().WantLogged("level=WARN", "moved")
				j.wantOutput(ids{0: "a b ? d", 1: "c e"})
				j.awaitCaughtUp()
				if j.runToEnd().Logged("level=WARN", "moved") > 0 {
					t.Error("the warning came again, though the offsets were put right")
				}
			})
		})
	}
}
