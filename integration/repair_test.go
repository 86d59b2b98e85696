package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/integration/internal/cluster"
	"github.com/kdedup/kdedup/integration/internal/process"
	"github.com/kdedup/kdedup/integration/internal/statedir"
	"github.com/kdedup/kdedup/integration/internal/workload"
)

// byCustomer is the wrong --id for orders: it drops every order of a customer but the first.
var byCustomer = []string{"--id", "json:customer"}

// orders spells records as CUSTOMER/ID. Either part may be empty, which is no id.
func orders(spelt string) (records []*kgo.Record) {
	for order := range strings.FieldsSeq(spelt) {
		customer, id, _ := strings.Cut(order, "/")
		records = append(records, &kgo.Record{Key: []byte(order), Value: fmt.Appendf(nil, `{"customer":%q,"id":%q}`, customer, id)})
	}
	return records
}

func (j *job) startRepair(from string) *process.Process {
	j.t.Helper()
	return j.startRebuild("--id", "json:id", "--repair-from", from)
}

func TestRepairLeavesEachEventOnce(t *testing.T) {
	inBothScopes(t, func(t *testing.T, j *job) {
		const records = 8000
		load := j.newLoad(workload.Spec{Partitions: 4, Duplicates: 0.1, Scatter: true, ValueSize: 420, BatchRecords: 100, Codec: workload.Snappy})
		load.send(records)
		j.runToEnd("--id", "json:context.device.build")
		if lost := load.report().Lost.Count; lost < records/20 {
			t.Fatalf("the wrong id lost only %d records", lost)
		}

		load.send(records / 4) // never read under the wrong id
		j.startRepair("earliest").WantSuccess()
		member := j.start()
		j.awaitProgress()
		member.Kill()
		load.resend(records / 2)
		j.start("--until-end")
		j.runToEnd()

		report := load.report()
		t.Log(report)
		report.Reordered = workload.Faults{} // what a repair appends is out of order
		check(t, report.Err())
	})
}

func TestRepairDeliversOnlyWhatIsMissing(t *testing.T) {
	inBothScopes(t, func(t *testing.T, j *job) {
		j.kafka.CreateTopic(j.input, 1, nil)
		j.kafka.Produce(j.input, orders("ann/a ann/b ann/a /c / bob/ ann/ ann/b")...)
		j.kafka.Produce(j.input, tombstone("old"))
		j.runToEnd(byCustomer...)
		j.wantOutput(ids{0: "a c ? ? ?"})
		input, before := j.kafka.Read(j.input), j.read(j.output)

		j.startRepair("earliest").WantSuccess()
		// Past the old position, such records are new again.
		later := append(orders("ann/d ann/b /"), tombstone("new"))
		j.kafka.Produce(j.input, later...)
		if s := j.runToEnd().Summary(); s.Repaired != 2 {
			t.Errorf("the summary is %+v, want 2 repaired", s)
		}
		want := slices.Concat(before, []*kgo.Record{input[1], input[6], later[0], later[2], later[3]})
		if got, want := describe(j.read(j.output)), describe(want); got != want {
			t.Errorf("the output is\n%swant\n%s", got, want)
		}
	})
}

// The copy is dropped under either id, and the repair must not take the tombstone after it for a reason to deliver it.
func TestRepairDoesNotReviveADeletedKey(t *testing.T) {
	inBothScopes(t, func(_ *testing.T, j *job) {
		j.kafka.CreateTopic(j.input, 1, nil)
		j.kafka.Produce(j.input, append(orders("ann/a ann/a bob/b"), tombstone("ann/a"), tombstone("bob/b"))...)
		j.kafka.Produce(j.input, orders("bob/b bob/c")...)
		j.runToEnd(byCustomer...)
		j.wantOutput(ids{0: "a b ? ? b"})
		j.startRepair("earliest").WantSuccess()
		j.runToEnd()
		j.wantOutput(ids{0: "a b ? ? b c"})

		// The tombstone still resets its key for new records.
		j.kafka.Produce(j.input, orders("ann/a bob/b")...)
		j.runToEnd()
		j.wantOutput(ids{0: "a b ? ? b c a"})
	})
}

func TestRepairSurvivesAStopHalfWay(t *testing.T) {
	t.Parallel()
	for name, meanwhile := range map[string]func(*job){
		"restart":         func(*job) {},
		"lost directory":  func(j *job) { statedir.Lose(j.t, j.stateDir) },
		"a plain rebuild": func(j *job) { j.rebuild() },
		"repair again":    func(j *job) { j.startRepair("earliest").WantSuccess() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t)
			j.kafka.CreateTopic(j.input, 1, nil)
			records := append(orders("ann/a ann/b / ann/big / ann/c ann/b"), tombstone("old"))
			oversized(records[3])
			j.kafka.Produce(j.input, records...)
			j.runToEnd(byCustomer...)
			j.startRepair("earliest").WantSuccess()

			j.kafka.Configure(j.output, "max.message.bytes", smallLimit)
			j.start().WantFailure("--skip 0:3")
			j.wantOutput(ids{0: "a ? ? ? b"})
			meanwhile(j)
			j.kafka.Configure(j.output, "max.message.bytes", "1000000")
			j.runToEnd()
			j.wantOutput(ids{0: "a ? ? ? b big c"})
		})
	}
}

func TestRepairFromATime(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.kafka.CreateTopic(j.input, 1, nil)
	first := time.Now().Add(-time.Hour).Truncate(time.Second)
	records := orders("ann/a ann/early ann/b ann/a ann/c")
	for i, record := range records {
		record.Timestamp = first.Add(time.Duration(i) * time.Minute)
	}
	j.kafka.Produce(j.input, records...)
	j.runToEnd(byCustomer...)
	j.startRepair(records[2].Timestamp.Format(time.RFC3339)).WantSuccess()
	j.runToEnd()
	j.wantOutput(ids{0: "a b c"})
}

// A repair must not take a time past the group's position for an order to skip unread input.
func TestRepairNeverMovesForward(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.kafka.CreateTopic(j.input, 1, nil)
	j.kafka.Produce(j.input, ids{0: "a"}.eventsAt(time.Now().Add(-time.Hour))...)
	j.runToEnd()
	j.kafka.Produce(j.input, ids{0: "unread"}.eventsAt(time.Now().Add(-time.Hour))...)
	j.send(ids{0: "b"})
	j.startRepair(time.Now().Add(-time.Minute).Format(time.RFC3339)).WantSuccess()
	j.runToEnd()
	j.wantOutput(ids{0: "a unread b"})
}

func TestRepairRefusals(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		config  cluster.Config
		deleted int64
		mention string
	}{
		"compacted topics":                   {config: cluster.Config{"cleanup.policy": "compact"}, mention: "compact"},
		"an output that does not reach back": {deleted: 1, mention: "out-"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t)
			j.kafka.CreateTopic(j.input, 1, c.config)
			// What is left of the output covers the window, which is enough for a rebuild but not for a repair.
			old := orders("ann/a bob/b")
			old[0].Timestamp, old[1].Timestamp = time.Now().Add(-96*time.Hour), time.Now().Add(-72*time.Hour)
			j.kafka.Produce(j.input, append(old, orders("eve/c eve/d")...)...)
			j.runToEnd(byCustomer...)
			if c.deleted > 0 {
				j.kafka.DeleteRecords(j.output, 0, c.deleted)
			}
			j.startRepair("earliest").WantFailure(c.mention)

			j.kafka.Produce(j.input, orders("eve/e")...)
			if s := j.runToEnd(byCustomer...).Summary(); s.Read != 1 || s.Dropped != 1 {
				t.Errorf("after the refusal the summary is %+v, want 1 read and dropped", s)
			}
		})
	}
}

func TestRepairWritesNoDeadLetterTwice(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(1, ids{0: "a"})
	j.kafka.Produce(j.input, withoutID())
	flags := []string{"--no-id", "dead-letter", "--dead-letter", j.deadLetters}
	j.runToEnd(flags...)
	j.rebuild("--repair-from", "earliest")
	j.runToEnd(flags...)
	j.wantOutput(ids{0: "a"})
	j.wantSideTopic(j.deadLetters, map[string]note{"0:1": {reason: "no_id_missing"}})
}
