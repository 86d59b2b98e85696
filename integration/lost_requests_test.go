package integration

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdedup/kdedup/integration/internal/broker"
	"github.com/kdedup/kdedup/integration/internal/workload"
)

var legs = []broker.Leg{broker.Request, broker.Response}

func TestEachRequestAndResponseLost(t *testing.T) {
	t.Parallel()
	j, lossy := newLossyJob(t)
	transactional := lossy.Fault(kfake.Fault{Observe: true, Count: -1, When: namesATransactionalID})
	load := j.newLoad(workload.Spec{Partitions: 4, Duplicates: 0.3, Scatter: true})
	stop := load.flow(1000)
	j.start("--duplicates", j.duplicates)
	j.start("--duplicates", j.duplicates)
	j.awaitOwners(2)

	requests := map[string]broker.Match{
		"write to the log":        lossy.WriteTo(j.log),
		"write to the inbox":      lossy.WriteTo(j.inbox),
		"write to the output":     lossy.WriteTo(j.output),
		"write to the duplicates": lossy.WriteTo(j.duplicates),
		"Fetch":                   broker.Kind(kmsg.Fetch),
		"OffsetCommit":            broker.Kind(kmsg.OffsetCommit),
		"Heartbeat":               broker.Kind(kmsg.Heartbeat),
		"Metadata":                broker.Kind(kmsg.Metadata),
	}
	for _, leg := range legs {
		for _, name := range slices.Sorted(maps.Keys(requests)) {
			j.awaitTrap(fmt.Sprintf("the %s of a %s to lose", leg, name), lossy.LoseNext(requests[name], leg))
			j.awaitCaughtUp()
		}
		// A member looks at a destination only when it is in doubt about a write.
		for _, write := range legs {
			lookLost := lossy.LoseInTurn(lossy.WriteTo(j.output), write, broker.Kind(kmsg.OffsetForLeaderEpoch), leg)
			j.awaitTrap("a look to lose", lookLost)
			j.awaitCaughtUp()
		}
		lossy.ShufflePartitionLeaders()
		j.awaitCaughtUp()
	}
	stop()
	j.awaitCaughtUp()
	for _, member := range j.members {
		member.Stop().WantCertain()
	}
	report := load.wantExactlyOnce()
	if got := len(j.readSideTopic(j.duplicates)); got != report.Input-report.Output {
		t.Errorf("%d duplicates were delivered, want the %d dropped", got, report.Input-report.Output)
	}
	if transactional.Hits() > 0 {
		t.Errorf("%d requests named a transactional id", transactional.Hits())
	}
}

func namesATransactionalID(request kmsg.Request) bool {
	r, ok := request.(*kmsg.InitProducerIDRequest)
	return ok && r.TransactionalID != nil
}

// A first run makes topics, checks the broker and opens its streams, with requests that never come again.
func TestEachRequestOfAFirstRunLost(t *testing.T) {
	t.Parallel()
	const all = 1000
	for key, most := range map[kmsg.Key]int{
		kmsg.Produce: all, kmsg.InitProducerID: all, kmsg.OffsetForLeaderEpoch: all, kmsg.CreateTopics: all,
		kmsg.OffsetCommit: 2, kmsg.ListOffsets: 2, kmsg.OffsetFetch: 1, kmsg.DescribeConfigs: 1, kmsg.FindCoordinator: 1,
	} {
		for _, leg := range legs {
			t.Run(key.Name()+" "+string(leg), func(t *testing.T) {
				t.Parallel()
				losses := 0
				for losses < most && firstRunLoses(t, broker.Kind(key).Nth(losses+1), leg) {
					losses++
				}
				if losses == 0 {
					t.Error("none came to be lost")
				}
			})
		}
	}
}

// firstRunLoses reports whether any request matched.
func firstRunLoses(t *testing.T, match broker.Match, leg broker.Leg) bool {
	j, lossy := newLossyJob(t)
	j.program = []string{binaries.Fast}
	j.createInput(1, ids{0: "a b a"})
	lost := lossy.LoseNext(match, leg)
	j.runToEnd().WantCertain()
	j.wantOutput(ids{0: "a b"})
	j.awaitCaughtUp()
	return closed(lost)
}
