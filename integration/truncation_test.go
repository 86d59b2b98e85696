package integration

import (
	"fmt"
	"testing"
)

const truncationWarning = "the input has lost records that Kafka had acknowledged"

// The lost records b and c were delivered, so their copies are duplicates. d and e take their offsets, and are new.
func TestATruncatedInputGoesOnFromWhereItDiverged(t *testing.T) {
	t.Parallel()
	for name, regrown := range map[string]string{"further": "d e b f", "less far": "d", "not at all": ""} {
		t.Run("stopped, and grown "+name, func(t *testing.T) {
			t.Parallel()
			j, truncate := newUncleanJob(t)
			j.createInput(2, ids{0: "a", 1: "x"})
			j.send(ids{0: "b c"})
			j.runToEnd("--duplicates", j.duplicates)
			truncate(0, 1)
			j.send(ids{0: regrown})
			j.runToEnd("--duplicates", j.duplicates).WantLogged("level=WARN", truncationWarning, "partition=0 diverged_at=1 delivered_up_to=3")
			want := map[string]string{"further": "a b c d e f", "less far": "a b c d", "not at all": "a b c"}[name]
			j.wantOutput(ids{0: want, 1: "x"})

			end := j.kafka.Ends(j.input)[0]
			j.send(ids{0: "g g"})
			j.stateDir = newStateDir(t)
			if again := j.runToEnd("--duplicates", j.duplicates); again.Logged(truncationWarning) > 0 {
				t.Error("the truncation is found a second time")
			}
			j.wantOutput(ids{0: want + " g", 1: "x"})
			if got := j.status().Partitions[0]; int64(got.Position) != end+2 || got.LagRecords != 0 {
				t.Errorf("the status is %+v, want the position %d", got, end+2)
			}
			original, copied := fmt.Sprint("0:", end), fmt.Sprint("0:", end+1)
			j.wantExplained(map[string]string{copied: "dropped [g] input:" + original, original: "kept [g] input:" + original})
			if got := j.readSideTopic(j.duplicates)[copied].kept; got != original {
				t.Errorf("the duplicate at %s names %q, want %s", copied, got, original)
			}

			j.rebuild()
			j.send(ids{0: "g h"})
			j.runToEnd()
			j.wantOutput(ids{0: want + " g h", 1: "x"})
		})
	}
}

func TestARunningMemberFollowsATruncation(t *testing.T) {
	t.Parallel()
	j, truncate := newUncleanJob(t)
	j.createInput(2, ids{0: "a", 1: "x"})
	member := j.start()
	j.send(ids{0: "b c"})
	j.awaitCaughtUp()
	member.Pause()
	truncate(0, 1)
	j.send(ids{0: "d e b f"})
	member.Resume()
	j.awaitLogged(member, truncationWarning)
	j.awaitCaughtUp()
	j.wantOutput(ids{0: "a b c d e f", 1: "x"})
	member.Stop().WantPrinted(`"truncations":1`)
}
