package integration

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdedup/kdedup/integration/internal/broker"
	"github.com/kdedup/kdedup/integration/internal/cluster"
)

// The tests here leave a successor a plan that the log does not note as delivered.
// Those that amend it, or rebuild, wait 15 s for the dead member's requests to be past.

// dieWithAPlan kills a member whose output has refused the records that it planned for 0:1-3. They are "a", a copy of
// it under the key "copy", and "b".
func dieWithAPlan(t *testing.T, input cluster.Config) (*job, *broker.Lossy) {
	t.Helper()
	j, lossy := newLossyJob(t)
	j.kafka.CreateTopic(j.input, 1, input)
	j.send(ids{0: "first"})
	member := j.start()
	j.awaitCaughtUp()

	refusal := lossy.Fault(refusedWrites(j.output, kerr.NotEnoughReplicas))
	records := ids{0: "a a b"}.events()
	records[1].Key = []byte("copy")
	j.kafka.Produce(j.input, records...)
	j.awaitHits(refusal, 1)
	member.Kill()
	j.kafka.Expel(j.group)
	refusal.Remove()
	return j, lossy
}

// dieAfterDelivering kills a member whose "a" and "b" have landed, before it hears so.
func dieAfterDelivering(t *testing.T) *job {
	t.Helper()
	j, lossy, member := newJobWithAMember(t)
	release := j.sendAndHold(lossy, ids{0: "a a b"}, lossy.WriteTo(j.output), broker.Response)
	member.Kill()
	release()
	j.kafka.Expel(j.group)
	j.wantOutput(ids{0: "first a b"})
	return j
}

func TestASuccessorFinishesThePlan(t *testing.T) {
	t.Parallel()
	for name, die := range map[string]func(*testing.T) *job{
		"not delivered": func(t *testing.T) *job {
			j, _ := dieWithAPlan(t, nil)
			return j
		},
		"delivered": dieAfterDelivering,
	} {
		for successor, prepare := range map[string]func(*job){
			"on the same disk": func(*job) {},
			"on another disk":  func(j *job) { j.stateDir = newStateDir(j.t) },
			"after a rebuild":  func(j *job) { j.rebuild() },
		} {
			t.Run(name+", "+successor, func(t *testing.T) {
				t.Parallel()
				j := die(t)
				prepare(j)
				j.send(ids{0: "b c a"})
				j.runToEnd().WantCertain()
				j.wantOutput(ids{0: "first a b c"})
			})
		}
	}
}

func TestTheCopyOfAPlannedRecordThatIsCompactedAwayIsKept(t *testing.T) {
	t.Parallel()
	j, lossy := dieWithAPlan(t, cluster.Config{"cleanup.policy": "compact"})
	j.kafka.Produce(j.input, &kgo.Record{Key: []byte("a"), Value: []byte(`{"id":"newer"}`)})
	j.send(ids{0: "last"}) // the cleaner leaves the last batch alone
	lossy.Compact()
	if _, left := j.readInput()["0:1"]; left {
		t.Fatal("the planned record was not compacted away")
	}
	j.runToEnd().WantCertain()
	j.send(ids{0: "a b"})
	j.runToEnd("--state-dir", newStateDir(t))
	j.wantOutputKeys("first", "copy", "b", "a", "last")
}

func TestTheCopyOfAPlannedRecordThatIsSkippedIsKept(t *testing.T) {
	t.Parallel()
	j, _ := dieWithAPlan(t, nil)
	j.runToEnd("--skip", "0:1").WantLogged("level=WARN", "skip")
	j.send(ids{0: "a b c"})
	j.runToEnd("--state-dir", newStateDir(t))
	j.wantOutputKeys("first", "copy", "b", "c")
}

func TestASkipComesTooLateForADeliveredRecord(t *testing.T) {
	t.Parallel()
	j := dieAfterDelivering(t)
	j.send(ids{0: "a c"})
	j.runToEnd("--skip", "0:1").WantCertain()
	j.wantOutput(ids{0: "first a b c"})
}

func TestAPlannedRecordThatIsDeletedStopsTheRun(t *testing.T) {
	t.Parallel()
	j, _ := dieWithAPlan(t, nil)
	j.kafka.DeleteRecords(j.input, 0, 2)
	j.start().WantFailure(j.input, "--skip 0:1")
	j.wantOutputKeys("first")
	j.runToEnd("--skip", "0:1")
	j.wantOutputKeys("first", "copy", "b")
}

func TestRecordsWhoseEvidenceIsDeletedAreUnsure(t *testing.T) {
	t.Parallel()
	j := dieAfterDelivering(t)
	j.kafka.DeleteRecords(j.output, 0, 3)
	member := j.runToEnd()
	if s := member.Summary(); s.Unsure != 2 {
		t.Errorf("the summary is %+v, want 2 unsure", s)
	}
	member.WantLogged("level=WARN", j.output)

	// The broker still knows the producer, so it has taken the second sending for the repeat that it is.
	j.send(ids{0: "b c"})
	j.runToEnd().WantCertain()
	j.wantOutput(ids{0: "c"})
}

func TestAFailedLastCommitIsReported(t *testing.T) {
	t.Parallel()
	for name, refusal := range map[string]func(*job) kfake.Fault{
		"to the log": func(j *job) kfake.Fault { return refusedWrites(j.log, kerr.TopicAuthorizationFailed) },
		"of the offsets": func(*job) kfake.Fault {
			return kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: kerr.GroupAuthorizationFailed, Count: -1}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j, lossy, member := newJobWithAMember(t)
			// The member has nothing to commit until it hears that its records have landed, which is after the signal.
			release := j.sendAndHold(lossy, ids{0: "a b"}, lossy.WriteTo(j.output), broker.Response)
			fault := lossy.Fault(refusal(j))
			member.Terminate()
			release()
			member.WantFailure(j.group, "AUTHORIZATION_FAILED")

			fault.Remove()
			j.send(ids{0: "b c"})
			j.runToEnd().WantCertain()
			j.wantOutput(ids{0: "first a b c"})
		})
	}
}
