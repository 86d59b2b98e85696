package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/integration/internal/cluster"
	"github.com/kdedup/kdedup/integration/internal/process"
	"github.com/kdedup/kdedup/integration/internal/workload"
)

func TestShapesOfInput(t *testing.T) {
	t.Parallel()
	type shape struct {
		name    string
		records int
		spec    workload.Spec
	}
	shapes := []shape{
		{"1 partition", 10_000, workload.Spec{Partitions: 1, Duplicates: 0.2}},
		{"200 partitions", 10_000, workload.Spec{Partitions: 200, Duplicates: 0.2, Scatter: true}},
		{"one-record batches", 1000, workload.Spec{Partitions: 4, Duplicates: 0.2, BatchRecords: 1}},
		{"800 kB values", 24, workload.Spec{Partitions: 2, Duplicates: 0.3, ValueSize: workload.MaxValueSize, Codec: workload.None}},
		{"95 percent duplicates", 20_000, workload.Spec{Partitions: 4, Duplicates: 0.95, Scatter: true}},
		{"big batches, few with a duplicate", 20_000, workload.Spec{Partitions: 2, Duplicates: 0.0003, ValueSize: 540, Codec: workload.Mixed, TransactionRecords: 4000, Aborts: 0.2}},
		{"transactions with aborts", 5000, workload.Spec{Partitions: 4, Duplicates: 0.3, Scatter: true, TransactionRecords: 200, Aborts: 0.3}},
	}
	for _, codec := range []workload.Codec{workload.None, workload.Gzip, workload.Snappy, workload.LZ4, workload.Zstd, workload.Mixed} {
		spec := workload.Spec{Partitions: 2, Duplicates: 0.1, ValueSize: 540, BatchRecords: 100, Codec: codec}
		shapes = append(shapes, shape{"codec " + string(codec), 2000, spec})
	}
	for _, shape := range shapes {
		t.Run(shape.name, func(t *testing.T) {
			inBothScopes(t, func(t *testing.T, j *job) {
				load := j.newLoad(shape.spec)
				load.send(shape.records)
				j.kafka.AwaitStable(j.input)
				member := j.runToEnd()
				wantCounted(t, load.wantExactlyOnce(), member)
			})
		})
	}
}

// A big batch with nothing to drop is passed on still compressed, unless that would change what the output holds.
func TestBigBatchesWithNoDuplicate(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		input, output cluster.Config
		flags         []string
		from          int
	}{
		"as it is":               {},
		"with broker timestamps": {input: cluster.Config{"message.timestamp.type": "LogAppendTime"}},
		"over the output's size": {output: cluster.Config{"max.message.bytes": smallLimit}},
		"partly skipped":         {flags: []string{"--skip", "0:0-9"}, from: 10},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if c.input != nil && onKfake {
				t.Skip("kfake does not stamp records")
			}
			j := newJob(t)
			j.kafka.CreateTopic(j.input, 1, c.input)
			j.kafka.CreateTopic(j.output, 1, c.output)
			records := make([]*kgo.Record, 500)
			for i := range records {
				records[i] = &kgo.Record{Value: fmt.Appendf(nil, `{"id":%d,"pad":%1000d}`, i, i), Timestamp: time.Now().Add(-time.Duration(i) * time.Second)}
			}
			j.kafka.Produce(j.input, records...)
			j.runToEnd(c.flags...)
			if got, want := describe(j.read(j.output)), describe(j.kafka.Read(j.input)[c.from:]); got != want {
				t.Errorf("the output differs from the input; they begin\n%.300s\n%.300s", got, want)
			}
		})
	}
}

// wantCounted requires the members' summaries to add up to what an independent reader found.
func wantCounted(t *testing.T, found workload.Report, members ...*process.Process) {
	t.Helper()
	var read, kept, special int
	for _, member := range members {
		member.WantCertain()
		s := member.Summary()
		read += s.Read
		kept += s.Kept
		special += s.Skipped + s.NoID + s.Late + s.Tombstones
	}
	if read != found.Input || kept != found.Output || special != 0 {
		t.Errorf("the summaries say %d read, %d kept and %d skipped, late, tombstones or without an id; want %d, %d and 0",
			read, kept, special, found.Input, found.Output)
	}
}

func TestOpenInputTransactionIsWaitedFor(t *testing.T) {
	inBothScopes(t, func(_ *testing.T, j *job) {
		j.createInput(3, ids{0: "a"})
		end0 := j.kafka.Begin(j.input, ids{0: "b"}.events()...)
		end1 := j.kafka.Begin(j.input, ids{1: "c"}.events()...)
		j.send(ids{0: "b d", 1: "e c"})
		member := j.start()
		j.awaitCommitted(cluster.Offsets{0: 1})
		j.send(ids{2: "f"})
		j.awaitCommitted(cluster.Offsets{2: 1})
		j.wantOutput(ids{0: "a", 2: "f"})

		end0(kgo.TryCommit)
		end1(kgo.TryAbort)
		j.awaitCaughtUp()
		member.Stop()
		j.wantOutput(ids{0: "a b d", 1: "e c", 2: "f"})
	})
}
