package integration

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/kdedup/kdedup/integration/internal/cluster"
	"github.com/kdedup/kdedup/integration/internal/process"
	"github.com/kdedup/kdedup/integration/internal/statedir"
	"github.com/kdedup/kdedup/integration/overlay"
)

func TestAMemberWhoseClockIsBehind(t *testing.T) {
	if onKfake {
		t.Skip("kfake does not give its time in the answer to a write")
	}
	t.Parallel()
	j := newJob(t)
	// A wrong clock for the whole process would take a build of the standard library, as the fault harness has.
	const now, then = "time.Now()", "time.Now().Add(-3 * time.Hour)"
	skewed := func(file, before, after string) overlay.Edit {
		return overlay.Edit{File: "../pipeline/internal/member/" + file, Old: before + now + after, New: before + then + after}
	}
	j.program = []string{filepath.Join(t.TempDir(), "kdedup")}
	check(t, process.BuildEdited(j.program[0],
		skewed("wall.go", "c.at(", ")"), skewed("logs.go", "issued := ", ""), skewed("logs.go", "issued, ", ""),
		skewed("runner.go", "Step(", ""), skewed("outputs.go", "Holds(", "")))

	j.createInput(1, ids{0: "a b a"})
	j.kafka.CreateTopic(j.output, 1, cluster.Config{"message.timestamp.after.max.ms": "3600000"})
	member := j.runToEnd()
	j.wantOutput(ids{0: "a b"})
	member.WantLogged("WARN", "clock differs", "-3h")
	if late := member.Summary().Late; late != 0 {
		t.Errorf("%d records are late", late)
	}
}

func TestUpgradeOfAGroupWithTimesInOtherUnits(t *testing.T) {
	t.Parallel()
	j, at := newJob(t), time.Now().Add(-20*time.Minute)
	send := func(after time.Duration) {
		for name, in := range timeUnits {
			j.kafka.ProduceAnyTime(j.input, eventAt(0, name, in(at.Add(after))))
		}
	}
	j.createInputForAnyTime(1)
	send(0)
	j.asVersion1(func() { j.runToEnd("--window", "1m") })
	for range 2 { // from its checkpoint, and from its log
		send(2 * time.Second)
		if got := j.runToEnd("--window", "1m").Summary(); got.Dropped != len(timeUnits) {
			t.Errorf("the summary is %+v, want every copy dropped", got)
		}
		statedir.Lose(t, j.stateDir)
	}
	j.startExplain("0:3").WantSuccess().WantPrinted("dropped", at.UTC().Format(time.DateOnly))
	send(5 * time.Minute)
	if got := j.runToEnd("--window", "1m").Summary(); got.Kept != len(timeUnits) {
		t.Errorf("the summary is %+v, want the later events kept", got)
	}
}
