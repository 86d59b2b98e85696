package integration

import (
	"errors"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kdedup/kdedup/integration/internal/cluster"
	"github.com/kdedup/kdedup/integration/internal/process"
	"github.com/kdedup/kdedup/integration/internal/statedir"
)

func (j *job) startDelete(typed string, flags ...string) *process.Process {
	j.t.Helper()
	return process.StartWithStdin(j.t, strings.NewReader(typed), j.groupCommand("delete", append([]string{"--state-dir", j.stateDir}, flags...)...)...)
}

func (j *job) wantDeleted() {
	j.t.Helper()
	j.await("the group and its topics to be gone", func() error {
		if j.kafka.HasTopic(j.log) || j.kafka.HasTopic(j.inbox) || j.kafka.HasGroup(j.group) {
			return errors.New("something is left")
		}
		return nil
	})
	if files := statedir.Files(j.t, filepath.Join(j.stateDir, j.group)); len(files) > 0 {
		j.t.Errorf("the state directory still holds %v", files)
	}
}

func TestDeleteAsksFirst(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(1, ids{0: "a a"})
	j.runToEnd("--duplicates", j.duplicates)
	for _, typed := range []string{"", "\n", "n\n", "yesterday\n"} {
		refused := j.startDelete(typed)
		refused.WantFailure()
		for _, name := range []string{j.log, j.inbox} {
			refused.WantLogged(name)
		}
	}
	j.send(ids{0: "a b"})
	if s := j.runToEnd().Summary(); s.Replayed != 0 || s.Dropped != 1 {
		t.Errorf("after the refusals the summary is %+v, want 1 dropped and the checkpoint still there", s)
	}

	j.startDelete("y\n").WantSuccess()
	j.wantDeleted()
	j.wantOutput(ids{0: "a b"})
	j.wantSideTopic(j.duplicates, map[string]note{"0:1": {"duplicate", "0:0"}})

	// The name is free for a new group.
	j.runToEnd("--append")
	j.wantOutput(ids{0: "a b a b"})
	j.startDelete("yes").WantSuccess()
	j.wantDeleted()
}

func TestDeleteRefusesARunningGroup(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(1, ids{0: "a"})
	member := j.start()
	j.awaitCaughtUp()
	j.startDelete("", "--yes").WantFailure(j.group, "stop")
	j.send(ids{0: "a b"})
	j.awaitCaughtUp()
	member.Stop()
	j.wantOutput(ids{0: "a b"})

	j.startDelete("", "--yes").WantSuccess()
	j.wantDeleted()
}

func TestDeleteRemovesWhatIsLeftOfAGroup(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*job){
		"no log":     func(j *job) { j.kafka.DeleteTopics(j.log) },
		"no offsets": func(j *job) { j.kafka.DeleteGroup(j.group) },
		"no input":   func(j *job) { j.kafka.DeleteTopics(j.input, j.output) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t)
			j.createInput(1, ids{0: "a"})
			j.runToEnd()
			lose(j)
			j.startDelete("", "--yes").WantSuccess()
			j.wantDeleted()
		})
	}
}

func TestDeleteRefusesWhatIsNotOurs(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(1, ids{0: "a"})
	offsets := cluster.Offsets{0: 1}
	j.kafka.Commit(j.group, j.input, offsets)
	j.startDelete("", "--yes").WantFailure(j.group)

	j.kafka.CreateTopic(j.log, 1, nil)
	j.kafka.Produce(j.log, ids{0: "foreign"}.events()...)
	j.startDelete("", "--yes").WantFailure(j.group)
	if !maps.Equal(j.committed(), offsets) || !j.kafka.HasTopic(j.log) {
		t.Error("another program's offsets or topic were deleted")
	}
}

func TestDeleteSparesOtherGroupsInTheDirectory(t *testing.T) {
	t.Parallel()
	j, other := newJob(t), newJob(t)
	other.stateDir = j.stateDir
	for _, each := range []*job{j, other} {
		each.createInput(1, ids{0: "a"})
		each.runToEnd()
	}
	j.startDelete("", "--yes").WantSuccess()
	j.wantDeleted()
	if s := other.runToEnd().Summary(); s.Replayed != 0 {
		t.Errorf("the other group replayed %d ids, want its checkpoint untouched", s.Replayed)
	}
}
