package integration

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/integration/internal/broker"
	"github.com/kdedup/kdedup/integration/internal/process"
)

// atEachWrite runs a test again and again on a new job. Its killRebuild starts a rebuild and kills it one write later
// each time, until it reports false because the rebuild has ended first. Only kfake can stand still at a write.
func atEachWrite(t *testing.T, test func(j *job, killRebuild func(flags ...string) bool)) {
	t.Parallel()
	wire, err := broker.StartTripwire()
	check(t, err)
	t.Cleanup(wire.Close)
	write := 0
	for killed := true; killed && !t.Failed(); {
		write++
		t.Run(fmt.Sprint("write ", write), func(t *testing.T) {
			j := newJobOn(t, wire.ListenAddrs())
			j.program = []string{binaries.Fast}
			test(j, func(flags ...string) bool {
				killed = j.killRebuildAt(wire, write, flags)
				return killed
			})
		})
	}
	if write <= 3 && !t.Failed() {
		t.Errorf("the rebuild was killed %d times, but it writes at least a barrier, a mark and a snapshot", write-1)
	}
}

func TestRebuildKilledAtEachWrite(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(*job) (flags []string){
		"more lanes":  func(*job) []string { return []string{"--lanes", "3"} },
		"fewer lanes": func(*job) []string { return []string{"--lanes", "1"} },
		"no state": func(j *job) []string {
			j.loseAllState()
			return j.settings()
		},
	} {
		t.Run(name, func(t *testing.T) {
			atEachWrite(t, func(j *job, killRebuild func(...string) bool) {
				j.createInput(2, ids{0: "a b", 1: "c"})
				j.kafka.Produce(j.input, withoutID())
				j.runToEnd()
				j.send(ids{0: "c d", 1: "a b e"})
				if flags := prepare(j); killRebuild(flags...) {
					j.wantRunOrRefusal(ids{0: "a b ?", 1: "c"}, ids{0: "a b ? d", 1: "c e"})
					j.rebuild(flags...)
				}
				j.send(ids{0: "d c f", 1: "e a"})
				j.runToEnd()
				j.wantOutput(ids{0: "a b ? d f", 1: "c e"})
			})
		})
	}
}

// A plain rebuild must not leave the group with the new id, and the missing records forgotten.
func TestRepairKilledAtEachWrite(t *testing.T) {
	atEachWrite(t, func(j *job, killRebuild func(...string) bool) {
		j.kafka.CreateTopic(j.input, 1, nil)
		j.kafka.Produce(j.input, append(orders("ann/a / ann/b ann/a"), tombstone("old"))...)
		j.runToEnd(byCustomer...)
		if killRebuild("--id", "json:id", "--repair-from", "earliest") {
			j.kafka.Expel(j.group)
			j.rebuild()
			if slices.Contains(j.status().ID, "json:customer") { // it was killed before it changed anything
				j.startRepair("earliest").WantSuccess()
			}
		}
		j.runToEnd()
		j.wantOutput(ids{0: "a ? ? b"})
	})
}

// killRebuildAt reports false if the rebuild ended with fewer writes.
func (j *job) killRebuildAt(wire *broker.Tripwire, write int, flags []string) (killed bool) {
	j.t.Helper()
	tripped, release := wire.HoldWrite(write)
	defer release()
	rebuild := j.startRebuild(flags...)
	select {
	case <-tripped:
		rebuild.Kill()
		return true
	case <-rebuild.Done():
	case <-patient(j.t).Done():
	}
	rebuild.WantSuccess()
	return false
}

// wantRunOrRefusal requires a run to either deliver the rest, or name rebuild and deliver nothing.
func (j *job) wantRunOrRefusal(before, after ids) {
	j.t.Helper()
	j.kafka.Expel(j.group) // or the dead member, and not the state, would cause the refusal
	run := j.start("--until-end")
	select {
	case <-run.Done():
	case <-patient(j.t).Done():
	}
	if run.Died() {
		run.WantFailure("rebuild")
		j.wantOutput(before)
	} else {
		run.WantSuccess()
		j.wantOutput(after)
	}
}

// An open transaction in the output holds the rebuild in the middle, on any broker.
func TestRebuildStoppedWhileReading(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(*process.Process){
		"kill": (*process.Process).Kill,
		"SIGTERM": func(rebuild *process.Process) {
			rebuild.Terminate()
			rebuild.WantFailure("rebuild")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t)
			j.createInput(2, ids{0: "a b", 1: "c"})
			j.runToEnd()
			j.send(ids{0: "c d"})
			end := j.beginInOutput(ids{1: "aborted"})
			rebuild := j.startRebuild()
			j.awaitMembers(j.group, 1)
			stop(rebuild)
			end(kgo.TryAbort)
			j.wantRunOrRefusal(ids{0: "a b", 1: "c"}, ids{0: "a b d", 1: "c"})

			j.rebuild()
			j.send(ids{1: "a aborted"})
			j.runToEnd()
			j.wantOutput(ids{0: "a b d", 1: "c aborted"})
		})
	}
}
