package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/integration/internal/process"
)

// sendUnder sends the different orders [from, to) with one id, to the partitions in turn.
func (j *job) sendUnder(id string, from, to, partitions int) {
	j.t.Helper()
	var records []*kgo.Record
	for n := from; n < to; n++ {
		records = append(records, &kgo.Record{Partition: int32(n % partitions), Value: fmt.Appendf(nil, `{"id":%q,"order":%d}`, id, n)})
	}
	j.kafka.Produce(j.input, records...)
}

// wantEachValueOnce requires that the output has exactly the input's different values.
func (j *job) wantEachValueOnce() {
	j.t.Helper()
	counts := map[string]int{}
	for _, record := range j.kafka.Read(j.input) {
		counts[string(record.Value)] = 0
	}
	for _, record := range j.read(j.output) {
		counts[string(record.Value)]++
	}
	for value, count := range counts {
		if count != 1 {
			j.t.Fatalf("the output has %s %d times", value, count)
		}
	}
}

func (j *job) wantDropped(run *process.Process, least, most int) {
	j.t.Helper()
	if s := run.Summary(); s.Dropped < least || s.Dropped > most {
		j.t.Fatalf("the summary is %+v, want %d to %d dropped", s, least, most)
	}
}

func TestAnOverusedIDIsFoundRememberedAndRepaired(t *testing.T) {
	inBothScopes(t, func(t *testing.T, j *job) {
		const partitions = 4
		j.createInput(partitions, ids{0: "a b a"})
		j.sendUnder("un\nset", 0, 600, partitions)
		j.wantDropped(j.runToEnd(), 590, 600)

		j.sendUnder("un\nset", 600, 5000, partitions)
		second := j.runToEnd()
		j.wantDropped(second, 395, 420)
		second.WantLogged("level=WARN", "overused", `id="un\nset"`, "first=")
		launch(t, j.groupCommand("status")...).WantSuccess().WantPrinted("overused id", `un\nset`, "first at")
		if got := j.explain("1:1249").Verdict; got != "no_id" {
			t.Errorf("a forwarded record is explained as %q", got)
		}
		if got := j.explain("1:100").Verdict; got != "dropped" {
			t.Errorf("a dropped record is explained as %q", got)
		}

		j.stateDir = newStateDir(t)
		j.sendUnder("un\nset", 5000, 5100, partitions)
		j.wantDropped(j.runToEnd(), 0, 2*partitions)

		j.rebuild("--repair-from", "earliest")
		j.sendUnder("un\nset", 5100, 5200, partitions)
		j.runToEnd()
		j.wantEachValueOnce()
	})
}

func TestARepairDeliversAllRecordsOfTheListedIDs(t *testing.T) {
	inBothScopes(t, func(t *testing.T, j *job) {
		j.createInput(2, ids{0: "a a", 1: "b b"})
		j.sendUnder("none", 0, 50, 2)
		j.sendUnder("todo", 50, 1500, 2)
		j.wantDropped(j.runToEnd("--max-copies", "unlimited"), 1498, 1500)

		list := filepath.Join(t.TempDir(), "ids.txt")
		check(t, os.WriteFile(list, []byte("none\ntodo\n"), 0o600))
		j.rebuild("--without", list, "--repair-from", "earliest")
		j.sendUnder("none", 1500, 1510, 2)
		j.runToEnd()
		j.wantEachValueOnce()

		j.rebuild("--without", list) // which makes them ids again
		j.sendUnder("none", 1510, 1515, 1)
		j.wantDropped(j.runToEnd(), 4, 4)
	})
}

func TestMembersCountAnOverusedIDTogether(t *testing.T) {
	inBothScopes(t, func(_ *testing.T, j *job) {
		j.createInput(4, ids{0: "a"})
		first, second := j.start("--max-copies", "400"), j.start("--max-copies", "400", "--state-dir", newStateDir(j.t))
		j.awaitOwners(2)
		j.sendUnder("unset", 0, 420, 4)
		sent := 420
		j.await("the id to be overused", func() error {
			if first.Logged("overused")+second.Logged("overused") > 0 {
				return nil
			}
			if sent < 780 { // so that neither member reaches the limit with its own partitions
				j.sendUnder("unset", sent, sent+4, 4)
				sent += 4
			}
			return fmt.Errorf("%d records are sent", sent)
		})
	})
}

func TestAnOverusedIDFollowsTheNoIDPolicy(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(1, nil)
	j.sendUnder("unset", 0, 8, 1)
	j.send(ids{0: "a"})
	for range 2 {
		j.start("--until-end", "--max-copies", "5", "--no-id", "fail").WantFailure("offset 6", "overused", "--skip 0:6")
		j.wantOutput(ids{0: "unset"})
	}
	j.runToEnd("--max-copies", "5", "--no-id", "dead-letter", "--dead-letter", j.deadLetters)
	j.wantOutput(ids{0: "unset a"})
	if letters := j.readSideTopic(j.deadLetters); len(letters) != 2 || letters["0:6"].reason != "no_id_overused" {
		t.Errorf("the dead letters are %+v", letters)
	}
}
