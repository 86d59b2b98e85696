package integration

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kdedup/kdedup/integration/internal/await"
	"github.com/kdedup/kdedup/integration/internal/cluster"
	"github.com/kdedup/kdedup/integration/internal/process"
	"github.com/kdedup/kdedup/integration/internal/workload"
)

// job is one deduplication: its topics, its group and the members that a test has started.
type job struct {
	t       *testing.T
	brokers []string
	kafka   *cluster.Client

	input, output, group, log, inbox string
	duplicates, deadLetters          string

	program  []string // what goes before "run"
	scope    workload.Scope
	stateDir string
	members  []*process.Process

	// transactionsEnd is where others' transactions end, in each destination that may hold any.
	transactionsEnd map[string]cluster.Offsets
}

// newJob names topics that no other test uses, on the shared broker. It creates none.
func newJob(t *testing.T) *job { return newJobOn(t, brokers) }

func newJobOn(t *testing.T, brokers []string) *job {
	name := strings.ToLower(rand.Text()[:8])
	j := &job{
		t: t, brokers: brokers, kafka: cluster.Connect(t, brokers),
		input: "in-" + name, output: "out-" + name, duplicates: "duplicates-" + name, deadLetters: "dead-" + name,
		program: []string{binaries.Checked}, stateDir: newStateDir(t),
	}
	j.group = "kdedup-" + j.input + "-" + j.output
	j.log, j.inbox = j.group+".kdedup-log", j.group+".kdedup-inbox"
	t.Cleanup(func() { j.kafka.DeleteTopics(j.input, j.output, j.log, j.inbox, j.duplicates, j.deadLetters) })
	t.Cleanup(func() {
		if !t.Failed() && !t.Skipped() { // which may have left the broker halted, or an old program's transactions
			j.wantPlainBatches()
		}
	})
	return j
}

func newStateDir(t *testing.T) string { return filepath.Join(t.TempDir(), "state") }

var scopes = []workload.Scope{workload.TopicScope, workload.PartitionScope}

// inBothScopes runs a test once in each scope, in parallel with all others.
func inBothScopes(t *testing.T, test func(*testing.T, *job)) {
	t.Parallel()
	for _, scope := range scopes {
		t.Run(string(scope), func(t *testing.T) {
			t.Parallel()
			j := newJob(t)
			j.scope = scope
			test(t, j)
		})
	}
}

// start runs a member. The flags given take the place of the job's own.
func (j *job) start(flags ...string) *process.Process {
	j.t.Helper()
	command := slices.Concat(j.program, []string{"run", "--json"}, flags)
	for _, own := range [][2]string{
		{"--brokers", strings.Join(j.brokers, ",")},
		{"--input", j.input},
		{"--output", j.output},
		{"--id", "json:id"},
		{"--scope", string(j.scope)},
		{"--state-dir", j.stateDir},
	} {
		if own[1] != "" && !slices.Contains(flags, own[0]) {
			command = append(command, own[:]...)
		}
	}
	member := launch(j.t, command...)
	j.members = append(j.members, member)
	return member
}

// groupCommand is the command line of a verb that takes the job's group by name.
func (j *job) groupCommand(verb string, flags ...string) []string {
	return slices.Concat(j.program, []string{verb, "--brokers", strings.Join(j.brokers, ","), "--group", j.group}, flags)
}

// runToEnd runs a member until it has handled the whole input.
func (j *job) runToEnd(flags ...string) *process.Process {
	j.t.Helper()
	return j.start(append([]string{"--until-end"}, flags...)...).WantSuccess()
}

// await is [await.Until], but gives up as soon as a member dies.
func (j *job) await(what string, condition func() error) {
	j.t.Helper()
	await.Until(j.t, what, func() error {
		if slices.ContainsFunc(j.members, (*process.Process).Died) {
			j.t.Fatalf("a member died during the wait for %s", what)
		}
		return condition()
	})
}

func (j *job) committed() cluster.Offsets {
	j.t.Helper()
	return j.kafka.Committed(j.group, j.input)
}

func (j *job) awaitCommitted(goal cluster.Offsets) {
	j.t.Helper()
	j.await("the group's offsets", func() error {
		if committed := j.committed(); !committed.Reached(goal) {
			return fmt.Errorf("they are %v, want %v", committed, goal)
		}
		return nil
	})
}

// awaitCaughtUp waits until the group has committed all that is in the input now.
func (j *job) awaitCaughtUp() {
	j.t.Helper()
	j.awaitCommitted(j.kafka.Ends(j.input))
}

// awaitProgress waits for the group's next commit.
func (j *job) awaitProgress() {
	j.t.Helper()
	before := j.committed().Sum()
	j.await("a commit", func() error {
		if j.committed().Sum() <= before {
			return fmt.Errorf("the group stays at %d records", before)
		}
		return nil
	})
}

// awaitOwners waits until the group has exactly that many members, each with a share of the input.
func (j *job) awaitOwners(count int) {
	j.t.Helper()
	j.await(fmt.Sprintf("%d members to share the input", count), func() error {
		if members, owners := j.kafka.Members(j.group, j.input); members != count || owners != count {
			return fmt.Errorf("the group has %d, and %d own partitions", members, owners)
		}
		return nil
	})
}

// awaitMembers waits until Kafka counts exactly that many members of any kind in a group.
func (j *job) awaitMembers(group string, count int) {
	j.t.Helper()
	j.await(fmt.Sprintf("%d members in group %s", count, group), func() error {
		if members, _ := j.kafka.Members(group, j.input); members != count {
			return fmt.Errorf("it has %d", members)
		}
		return nil
	})
}

// awaitReady waits until a member has begun to work.
func (j *job) awaitReady(member *process.Process) {
	j.t.Helper()
	j.awaitLogged(member, `msg="lanes ready"`)
}

func (j *job) awaitLogged(member *process.Process, text string) {
	j.t.Helper()
	j.await("a member to log "+text, func() error {
		if member.Logged(text) == 0 {
			return fmt.Errorf("it has logged %q", member.Log())
		}
		return nil
	})
}
