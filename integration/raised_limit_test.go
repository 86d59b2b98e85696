package integration

import (
	"testing"

	"github.com/kdedup/kdedup/integration/internal/cluster"
)

func TestALimitThatIsRaisedHoldsAtOnce(t *testing.T) {
	t.Parallel()
	for _, lettered := range []bool{true, false} {
		j := newJob(t)
		j.createInput(1, ids{0: "a"})
		j.kafka.CreateTopic(j.output, 1, cluster.Config{"max.message.bytes": smallLimit})
		var flags []string
		if lettered {
			flags = []string{"--dead-letter", j.deadLetters}
			j.kafka.Produce(j.input, ids{0: "early"}.oversizedEvents()...)
		}
		member := j.start(flags...)
		j.awaitCaughtUp()
		j.kafka.Configure(j.output, "max.message.bytes", "1000000")
		j.kafka.Produce(j.input, append(ids{0: "b a"}.events(), ids{0: "large large"}.oversizedEvents()...)...)
		j.awaitCaughtUp()
		j.wantOutput(ids{0: "a b large"})
		if s := member.Stop().Summary(); s.Kept != 3 || s.Dropped != 2 || (s.DeadLettered == 1) != lettered {
			t.Errorf("the summary is %+v, want 3 kept, 2 dropped, and no dead letter but the early one", s)
		}
	}
}
