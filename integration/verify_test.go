package integration

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/integration/internal/process"
	"github.com/kdedup/kdedup/integration/internal/workload"
)

type verified struct {
	Faults, Earlier, Pending int
	Repaired, Untimed        int
	Verdict                  string
	Group                    struct{ Name string }
	Whole                    bool
	InputRecords             int `json:"input_records"`
	DeadLetters              int `json:"dead_letters"`
	Partitions               []struct{ Judged struct{ From, To int } }

	Lost, Repeated, Reordered, Altered, Foreign verifiedKind
}

type verifiedKind struct {
	Count  int
	Listed []verifiedRecord
}

// verifiedRecord has zero for an offset that is left out.
type verifiedRecord struct {
	Partition int
	Input     int `json:"input_offset"`
	Output    int `json:"output_offset"`
}

// verify requires that there is no fault.
func (j *job) verify(flags ...string) verified {
	j.t.Helper()
	return process.Result[verified](j.startAudit("verify", append(flags, "--json")...).WantSuccess())
}

// wantVerified requires that every record is judged, and right.
func (j *job) wantVerified(flags ...string) verified {
	j.t.Helper()
	j.kafka.AwaitStable(j.output)
	got := j.verify(flags...)
	if !got.Whole {
		j.t.Errorf("verify did not judge everything: %+v", got)
	}
	return got
}

// createOutputLikeInput is for a test that writes the output itself.
func (j *job) createOutputLikeInput(partitions int) {
	j.t.Helper()
	mirror := *j
	mirror.input = j.output
	mirror.createInputForAnyTime(partitions)
}

// produceNumbered writes one tiny record for each number, which is its key and gives its time.
// The test's process has the race detector, so it can afford no more than that.
func (j *job) produceNumbered(topic string, numbers []int, change func(at int, r *kgo.Record)) {
	j.t.Helper()
	producer, err := kgo.NewClient(kgo.SeedBrokers(j.brokers...), kgo.DefaultProduceTopic(topic), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.MaxBufferedRecords(1<<16), kgo.ProducerLinger(20*time.Millisecond), kgo.UnknownTopicRetries(-1))
	check(j.t, err)
	defer producer.Close()
	const start = 1_700_000_000_000
	outcome := kgo.AbortingFirstErrPromise(producer)
	for at, number := range numbers {
		key := strconv.AppendInt(nil, int64(number), 10)
		r := &kgo.Record{Key: key, Value: []byte{}, Timestamp: time.UnixMilli(start + int64(number))}
		change(at, r)
		producer.Produce(context.Background(), r, outcome.Promise())
	}
	check(j.t, producer.Flush(patient(j.t)))
	check(j.t, outcome.Err())
}

func TestVerifyCatchesOneFaultOfEachKindInAMillion(t *testing.T) {
	t.Parallel()
	records := 1_000_000
	if testing.Short() {
		records /= 20
	}
	j := newJob(t)
	j.program = []string{binaries.Fast}
	j.createInputForAnyTime(1)
	j.createOutputLikeInput(1)

	// Every tenth record is identical to the one three before it. The others are numbered by their offsets.
	var in, out []int
	for offset := range records {
		if offset%10 == 9 {
			in = append(in, offset-3)
		} else {
			in, out = append(in, offset), append(out, offset)
		}
	}
	// All the victims have such a twin.
	tenth := records / 10
	lost, repeated, reordered, altered, foreign := tenth+6, 3*tenth+6, 5*tenth+6, 7*tenth+6, 2*records
	out = slices.DeleteFunc(out, func(number int) bool { return number == lost || number == reordered })
	repeatedAt, reorderedAt, foreignAt := 4*tenth, 6*tenth, 8*tenth
	out = slices.Insert(slices.Insert(slices.Insert(out, repeatedAt, repeated), reorderedAt, reordered), foreignAt, foreign)
	alteredAt := slices.Index(out, altered)
	j.produceNumbered(j.input, in, func(int, *kgo.Record) {})
	j.produceNumbered(j.output, out, func(at int, r *kgo.Record) {
		if at == alteredAt {
			r.Headers = []kgo.RecordHeader{{Key: "added"}}
		}
	})

	verify := j.startAudit("verify", "--id", "key", "--json")
	verify.WantFailure("1 lost, 1 repeated, 1 reordered, 1 altered, 1 foreign")
	got := process.Result[verified](verify)
	found := slices.Concat(got.Lost.Listed, got.Repeated.Listed, got.Reordered.Listed, got.Altered.Listed, got.Foreign.Listed)
	// The second delivery is taken for the twin, which should have been dropped.
	want := []verifiedRecord{{0, lost, 0}, {0, repeated + 3, repeatedAt}, {0, reordered, reorderedAt}, {0, altered, alteredAt}, {0, 0, foreignAt}}
	if !slices.Equal(found, want) || got.InputRecords != records || !got.Whole {
		t.Errorf("verify found %+v, want %v", got, want)
	}

	j.kafka.DeleteTopics(j.output)
	j.runToEnd("--id", "key")
	j.wantVerified("--id", "key", "--complete")
}

func TestVerifyWhileMembersRun(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.program = []string{binaries.Fast}
	load := j.newLoad(workload.Spec{Seed: 52, Partitions: 4, Duplicates: 0.3, Scatter: true})
	load.send(1000)
	members := []*process.Process{j.start(), j.start("--state-dir", newStateDir(t))}
	j.awaitOwners(2)
	stop := load.flow(3000)
	for range 5 {
		j.awaitProgress()
		j.verify()
	}
	for _, member := range members {
		member.Stop()
	}
	stop()
	load.send(100)

	if got := j.verify(); got.Whole || got.Pending == 0 {
		t.Errorf("a missing tail passes silently: %+v", got)
	}
	j.startAudit("verify").WantSuccess().WantPrinted("PARTLY JUDGED", "--complete")
	j.startAudit("verify", "--complete").WantFailure("lost")
	j.runToEnd()
	j.wantVerified()
	j.startAudit("verify", "--scope", "partition").WantFailure("lost", "other settings", "--scope topic")
}

func TestVerifyAfterRetention(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.program = []string{binaries.Fast}
	j.newLoad(workload.Spec{Seed: 53, Partitions: 3, Duplicates: 0.2, Scatter: true}).send(6000)
	j.runToEnd()
	j.kafka.DeleteRecords(j.input, 0, 500)
	j.kafka.DeleteRecords(j.output, 1, 500)
	j.kafka.DeleteRecords(j.input, 2, 300)
	j.kafka.DeleteRecords(j.output, 2, 400)
	got, ends := j.verify("--complete"), j.kafka.Ends(j.input)
	for p := range ends {
		if judged := got.Partitions[p].Judged; got.Whole || judged.From < 400 || judged.From > 800 || judged.To != int(ends[p]) {
			t.Errorf("in partition %d of %d offsets, verify judged %+v", p, ends[p], judged)
		}
	}
}

func TestVerifyAccountsForDeadLetters(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(1, ids{0: "a"})
	j.kafka.Produce(j.input, withoutID(), withoutID())
	j.send(ids{0: "b a"})
	j.runToEnd("--no-id", "dead-letter", "--dead-letter", j.deadLetters)
	if got := j.wantVerified("--dead-letter", j.deadLetters); got.DeadLetters != 2 {
		t.Errorf("verify counts %d dead letters, want 2", got.DeadLetters)
	}
	without := j.startAudit("verify")
	without.WantFailure("2 lost", "--dead-letter")
	without.WantPrinted("WRONG", "input offset 2")
}

// The outputs are written from the cases' own lists, so this does not rest on what a run does.
func TestVerifyPassesTheContractsOutputs(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("testdata/contract.jsonl")
	check(t, err)
	for line := range bytes.Lines(text) {
		var c contractCase
		check(t, json.Unmarshal(line, &c))
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			var in, out []*kgo.Record
			base, partitions := time.Now().Add(-10*time.Minute), 1
			for i, r := range c.Records {
				if partitions = max(partitions, int(r.Partition)+1); !r.Aborted {
					in = append(in, r.record(t, base))
				}
				if slices.Contains(c.Kept, i) {
					out = append(out, r.record(t, base))
				}
			}
			j := newJob(t)
			j.program = []string{binaries.Fast}
			j.createInputForAnyTime(partitions)
			j.createOutputLikeInput(partitions)
			j.kafka.Produce(j.input, in...)
			j.kafka.Produce(j.output, out...)
			j.wantVerified(append(c.Flags, "--complete")...)
		})
	}
}
