package integration

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/integration/internal/cluster"
	"github.com/kdedup/kdedup/integration/internal/process"
	"github.com/kdedup/kdedup/integration/internal/statedir"
	"github.com/kdedup/kdedup/integration/internal/workload"
)

// groupStatus is what `kdedup status --json` prints.
type groupStatus struct {
	Members []struct {
		ID      string `json:"id"`
		Host    string `json:"host"`
		Lanes   []int  `json:"lanes"`
		Standby []int  `json:"standby"`
	} `json:"members"`
	ID                   []string          `json:"id"`
	Lanes                int               `json:"lanes"`
	LagRecords           int               `json:"lag_records"`
	LagSeconds           float64           `json:"lag_seconds"`
	IDsHeld              int               `json:"ids_held"`
	WindowCoveredSeconds float64           `json:"window_covered_seconds"`
	HoldingBackExpiry    *int              `json:"holding_back_expiry"`
	Partitions           []partitionStatus `json:"partitions"`
}

type partitionStatus struct {
	Partition  int `json:"partition"`
	Position   int `json:"position"`
	LagRecords int `json:"lag_records"`
}

func (j *job) status() groupStatus {
	j.t.Helper()
	return process.Result[groupStatus](launch(j.t, j.groupCommand("status", "--json")...).WantSuccess())
}

func TestStatusOfARunningGroup(t *testing.T) {
	t.Parallel()
	const span, records = 30 * time.Minute, 3000
	j := newJob(t)
	load := j.newLoad(workload.Spec{Partitions: 4, Duplicates: 0.1, BatchRecords: 10, Start: time.Now().Add(-span), Step: span / records})
	load.send(records)
	j.start()
	j.start()
	j.awaitOwners(2)
	j.awaitCaughtUp()

	s := j.status()
	var lanes []int
	for _, member := range s.Members {
		if member.ID == "" || member.Host == "" || len(member.Lanes) == 0 {
			t.Errorf("a member is %+v, want an id, a host and lanes", member)
		}
		lanes = append(lanes, member.Lanes...)
	}
	if slices.Sort(lanes); len(s.Members) != 2 || s.Lanes != 4 || !slices.Equal(lanes, []int{0, 1, 2, 3}) {
		t.Errorf("the members are %+v, want 2 that share %d lanes of 4", s.Members, s.Lanes)
	}
	if kept := load.wantExactlyOnce().Output; s.IDsHeld != kept || s.LagRecords != 0 || s.LagSeconds != 0 || s.HoldingBackExpiry != nil {
		t.Errorf("the status is %+v, want %d ids, no lag and nothing that holds back expiry", s, kept)
	}
	if covered := time.Duration(s.WindowCoveredSeconds) * time.Second; (covered - span).Abs() > span/5 {
		t.Errorf("the window covered is %v, want about the %v that the events span", covered, span)
	}
	launch(t, j.groupCommand("status")...).WantSuccess().WantPrinted(j.group, j.input, j.output, s.Members[0].ID)
}

func TestStatusOfAStoppedGroupThatIsBehind(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(3, ids{0: "a b a", 1: "c"})
	j.runToEnd()
	statedir.Lose(t, j.stateDir)
	j.kafka.Commit(j.group, j.input, cluster.Offsets{0: 0}) // the group does not go by these
	j.kafka.Begin(j.input, ids{1: "aborted"}.eventsAt(time.Now().Add(-5*time.Hour))...)(kgo.TryAbort)
	j.kafka.Begin(j.input, ids{1: "d e"}.eventsAt(time.Now().Add(-time.Hour))...)(kgo.TryCommit)
	j.kafka.Begin(j.input, ids{1: "f"}.events()...)(kgo.TryCommit)
	j.kafka.Begin(j.input, ids{2: "aborted"}.events()...)(kgo.TryAbort)

	s := j.status()
	if want := []partitionStatus{{0, 3, 0}, {1, 1, 3}, {2, 0, 0}}; !slices.Equal(s.Partitions, want) {
		t.Errorf("the partitions are %+v, want %+v", s.Partitions, want)
	}
	if len(s.Members) != 0 || s.LagRecords != 3 || s.IDsHeld != 3 || s.HoldingBackExpiry == nil || *s.HoldingBackExpiry != 1 {
		t.Errorf("the status is %+v, want no members, 3 unread records, 3 ids, and partition 1 holding back expiry", s)
	}
	if lag := time.Duration(s.LagSeconds) * time.Second; (lag - time.Hour).Abs() > 10*time.Minute {
		t.Errorf("the lag is %v, want about the hour since the oldest unread record", lag)
	}

	j.runToEnd()
	j.rebuild()
	if s := j.status(); s.IDsHeld != 6 || s.LagRecords != 0 {
		t.Errorf("after a run and a rebuild the status is %+v, want 6 ids and no lag", s)
	}
}

func TestAnUnknownGroupIsAnError(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	for _, command := range [][]string{{"status"}, {"explain", "0:0"}, {"delete", "--yes", "--state-dir", j.stateDir}, {"rebuild", "--state-dir", j.stateDir}} {
		launch(t, j.groupCommand(command[0], command[1:]...)...).WantFailure(j.group)
	}
	if j.kafka.HasTopic(j.log) || j.kafka.HasGroup(j.group) {
		t.Error("asking about the group has made it")
	}
}
