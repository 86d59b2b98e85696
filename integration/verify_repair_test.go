package integration

import (
	"regexp"
	"strings"
	"testing"

	"github.com/kdedup/kdedup/integration/internal/process"
)

// repairAsAdvised runs the command that a verification has printed.
func (j *job) repairAsAdvised(verify *process.Process) {
	j.t.Helper()
	advice := regexp.MustCompile(`(?s)kdedup rebuild --group \S+ ([^\n]*)\n(?:FILE has these lines:\n(.*?)\n\n)?`).FindStringSubmatch(verify.Stdout())
	if advice == nil {
		j.t.Fatalf("no repair is advised: %s", verify.Stdout())
	}
	flags := strings.Replace(advice[1], "FILE", saveFile(j.t, []byte(advice[2])), 1)
	j.rebuild(strings.Fields(flags)...)
}

func TestVerifyNamesAnOverusedIDAndPassesItsRepair(t *testing.T) {
	inBothScopes(t, func(t *testing.T, j *job) {
		const partitions, first, events = 3, 1500, 3000
		j.program = []string{binaries.Fast}
		j.createInput(partitions, ids{0: "a b a", 1: "c"})
		j.sendUnder("un\nset", 0, first, partitions)
		j.send(ids{0: "d", 1: "e c", 2: "f"})
		j.sendUnder("un\nset", first, events, partitions)
		j.startAudit("scan").WantSuccess().WantPrinted("OVERUSED", `un\nset`)
		predicted := j.scan()

		// In one scope the run is told of no limit, and loses all but the first.
		limit := map[bool]string{true: "1000", false: "unlimited"}[j.scope == scopes[0]]
		dropped := j.runToEnd("--max-copies", limit).Summary().Dropped
		if predicted.Duplicates != 1002 || (limit == "1000" && (dropped < 1002 || dropped > 1050)) {
			t.Errorf("the scan predicts %d duplicates, and the run drops %d", predicted.Duplicates, dropped)
		}
		verify := j.startAudit("verify")
		verify.WantFailure("lost", "overused", `un\nset`)
		verify.WantPrinted("OVERUSED", `un\nset`, "kdedup rebuild --group "+j.group+" --repair-from 20")
		if needsList := strings.Contains(verify.Stdout(), "--without FILE"); needsList != (limit == "unlimited") {
			t.Errorf("with --max-copies %s, the advice is: %s", limit, verify.Stdout())
		}

		j.repairAsAdvised(verify)
		j.startAudit("verify").WantFailure("repair has not finished")
		j.sendUnder("un\nset", events, events+10, partitions)
		j.runToEnd()
		j.wantEachValueOnce()
		if got := j.wantVerified(); got.Repaired == 0 {
			t.Errorf("verify counts nothing as repaired: %+v", got)
		}

		j.rebuild()
		j.wantVerified()
		j.kafka.Produce(j.output, j.kafka.Read(j.output)[10])
		j.startAudit("verify").WantFailure("1 repeated")
	})
}

func TestVerifyPassesTheRepairOfAWrongID(t *testing.T) {
	inBothScopes(t, func(t *testing.T, j *job) {
		j.kafka.CreateTopic(j.input, 1, nil)
		j.kafka.Produce(j.input, orders("ann/a ann/b ann/a /c / bob/ ann/ ann/ ann/b ann/d cat/d")...)
		j.kafka.Produce(j.input, tombstone("old"))
		j.runToEnd(byCustomer...)
		j.startAudit("verify").WantFailure("lost", "--id json:customer")

		j.startRepair("earliest").WantSuccess()
		j.kafka.Produce(j.input, orders("ann/e ann/b /")...)
		repaired := j.runToEnd().Summary().Repaired
		if got := j.wantVerified(); got.Repaired != repaired || repaired == 0 {
			t.Errorf("verify gives %+v, want %d repaired", got, repaired)
		}
	})
}
