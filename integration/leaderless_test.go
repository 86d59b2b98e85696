package integration

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/integration/internal/cluster"
	"github.com/kdedup/kdedup/integration/internal/workload"
)

func TestAPartitionWithNoLeaderHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	output, input := func(j *job) string { return j.output }, func(j *job) string { return j.input }
	for name, c := range map[string]struct {
		scope workload.Scope
		topic func(*job) string
	}{
		"output, topic scope":     {workload.TopicScope, output},
		"output, partition scope": {workload.PartitionScope, output},
		"input, topic scope":      {workload.TopicScope, input},
		"log, partition scope":    {workload.PartitionScope, func(j *job) string { return j.log }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const stuck = 1
			j, lossy := newLossyJob(t)
			j.program, j.scope = []string{binaries.Fast}, c.scope
			want := ids{0: "p0", 1: "p1", 2: "p2"}
			j.createInput(3, want)
			member := j.start("--memory", "16MiB")
			j.awaitCaughtUp()

			member.Pause()
			want[stuck] += j.sendBulk(stuck, "backlog", 64)
			fault := lossy.RemoveLeader(c.topic(j), stuck)
			member.Resume()
			wantOthersToFlow := func(round string) {
				j.awaitHits(fault, fault.Hits()+3)
				goal := cluster.Offsets{}
				for _, partition := range []int32{0, 2} {
					want[partition] += j.sendBulk(partition, round, 4)
					goal[partition] = lossy.PartitionInfo(j.input, partition).HighWatermark
				}
				j.awaitCommitted(goal)
			}
			wantOthersToFlow("early")
			wantOthersToFlow("late") // by now the backlog has taken all the memory that it may
			member.Kill()
			member = j.start("--memory", "16MiB")
			wantOthersToFlow("restarted")
			wantOthersToFlow("last")

			fault.Remove()
			j.awaitCaughtUp()
			member.Stop().WantCertain()
			j.wantOutput(want)
		})
	}
}

// sendBulk sends new events that do not compress, and a copy of the last. It spells them, each after a space.
func (j *job) sendBulk(partition int32, prefix string, mebibytes int) string {
	j.t.Helper()
	const recordBytes = 128 << 10
	var spelt strings.Builder
	for i := range mebibytes << 20 / recordBytes {
		fmt.Fprintf(&spelt, " %s-%d-%d", prefix, partition, i)
	}
	records := ids{partition: spelt.String()}.events()
	copied := *records[len(records)-1]
	for _, record := range records {
		padding := make([]byte, recordBytes)
		rand.Read(padding)
		record.Headers = []kgo.RecordHeader{{Key: "padding", Value: padding}}
	}
	j.kafka.Produce(j.input, append(records, &copied)...)
	return spelt.String()
}
