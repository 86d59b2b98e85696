package integration

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/integration/internal/cluster"
	"github.com/kdedup/kdedup/integration/internal/process"
	"github.com/kdedup/kdedup/integration/internal/workload"
)

func positionOf(r *kgo.Record) string { return fmt.Sprintf("%d:%d", r.Partition, r.Offset) }

// readInput returns the input's records by PARTITION:OFFSET.
func (j *job) readInput() map[string]*kgo.Record {
	j.t.Helper()
	records := map[string]*kgo.Record{}
	for _, record := range j.kafka.Read(j.input) {
		records[positionOf(record)] = record
	}
	return records
}

// note is what the headers of a record in a side topic say about it.
type note struct{ reason, kept string }

// readSideTopic returns a side topic's notes by input position. It requires each record to be there once,
// and to be the input's apart from the added headers.
func (j *job) readSideTopic(topic string) map[string]note {
	j.t.Helper()
	input, notes := j.readInput(), map[string]note{}
	for _, record := range j.read(topic) {
		added := map[string]string{}
		record.Headers = slices.DeleteFunc(record.Headers, func(header kgo.RecordHeader) bool {
			name, ours := strings.CutPrefix(header.Key, "kdedup.")
			if ours {
				added[name] = string(header.Value)
			}
			return ours
		})
		position := added["source.partition"] + ":" + added["source.offset"]
		source := input[position]
		if _, again := notes[position]; again || source == nil || added["source.topic"] != j.input {
			j.t.Fatalf("%s %s has the headers %v, want an input record that no other names", topic, positionOf(record), added)
		}
		record.Partition = source.Partition
		if got, want := describe([]*kgo.Record{record}), describe([]*kgo.Record{source}); got != want {
			j.t.Fatalf("%s holds input %s as\n%swant\n%s", topic, position, got, want)
		}
		notes[position] = note{added["reason"], added["kept"]}
	}
	return notes
}

func (j *job) wantSideTopic(topic string, want map[string]note) {
	j.t.Helper()
	if got := j.readSideTopic(topic); !maps.Equal(got, want) {
		j.t.Errorf("%s holds %v, want %v", topic, got, want)
	}
}

func TestDuplicatesNameTheirKeptCopy(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(2, ids{1: "a a b"})
	j.runToEnd("--duplicates", j.duplicates)
	copies := ids{0: "b b"}.eventsAt(time.Now().Add(-time.Hour))
	copies[0].Key, copies[0].Headers = nil, []kgo.RecordHeader{{Key: "trace", Value: []byte("t")}, {Key: "null"}, {Key: "trace", Value: []byte{}}}
	copies[1].Key = []byte{}
	j.kafka.Produce(j.input, copies...)
	j.runToEnd("--duplicates", j.duplicates)

	j.rebuild()
	j.send(ids{0: "b c c"})
	j.runToEnd("--duplicates", j.duplicates)
	j.wantOutput(ids{0: "c", 1: "a b"})
	j.wantSideTopic(j.duplicates, map[string]note{
		"1:1": {"duplicate", "1:0"}, "0:0": {"duplicate", "1:2"}, "0:1": {"duplicate", "1:2"},
		"0:2": {"duplicate", "output:1:1"}, "0:4": {"duplicate", "0:3"},
	})
}

func TestSideTopicsFollowAGrowingInput(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(1, ids{0: "a"})
	member := j.start("--duplicates", j.duplicates)
	j.awaitCaughtUp()
	j.kafka.GrowTopic(j.input, 3)
	j.send(ids{2: "a"})
	j.awaitCaughtUp()
	member.Stop()
	j.wantSideTopic(j.duplicates, map[string]note{"2:0": {"duplicate", "0:0"}})
}

func TestRecordsWithNoIDAreDeadLettered(t *testing.T) {
	inBothScopes(t, func(t *testing.T, j *job) {
		j.createInput(1, ids{0: "a"})
		j.kafka.Produce(j.input, withoutID(), withoutID(), &kgo.Record{Value: []byte(`{"id":"b"`)}, tombstone("k"))
		j.send(ids{0: "b a"})
		want := process.Summary{Read: 7, Kept: 3, Dropped: 1, DeadLettered: 3, NoID: 3, Tombstones: 1}
		if got := j.runToEnd("--no-id", "dead-letter", "--dead-letter", j.deadLetters).Summary(); got != want {
			t.Errorf("the summary is %+v, want %+v", got, want)
		}
		j.wantOutput(ids{0: "a ? b"})

		// The topic alone does not change what becomes of such records.
		j.kafka.Produce(j.input, withoutID())
		j.runToEnd("--dead-letter", j.deadLetters)
		j.wantOutput(ids{0: "a ? b ?"})
		j.wantSideTopic(j.deadLetters, map[string]note{
			"0:1": {reason: "no_id_missing"}, "0:2": {reason: "no_id_missing"}, "0:3": {reason: "no_id_invalid_json"},
		})
	})
}

func TestRecordsThatTheOutputRefuses(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		output cluster.Config
		spoil  func(*kgo.Record)
	}{
		"too large":     {cluster.Config{"max.message.bytes": smallLimit}, func(r *kgo.Record) { oversized(r) }},
		"too far ahead": {cluster.Config{"message.timestamp.after.max.ms": "60000"}, func(r *kgo.Record) { r.Timestamp = time.Now().Add(time.Hour) }},
		"too old":       {cluster.Config{"message.timestamp.before.max.ms": "3600000"}, func(r *kgo.Record) { r.Timestamp = time.Now().Add(-2 * time.Hour) }},
		"no key":        {cluster.Config{"cleanup.policy": "compact"}, func(r *kgo.Record) { r.Key = nil }},
	} {
		t.Run(name, func(t *testing.T) {
			if onKfake && (name == "too far ahead" || name == "too old") {
				t.Skip("kfake has no limits on timestamps")
			}
			t.Parallel()
			j := newJob(t)
			j.createInputForAnyTime(1)
			j.kafka.CreateTopic(j.output, 1, c.output)
			records := ids{0: "a b c d c d b"}.events()
			c.spoil(records[1])
			c.spoil(records[3])
			j.kafka.Produce(j.input, records...)

			j.start().WantFailure("offset 1", "--skip 0:1", "--dead-letter")
			j.start("--skip", "0:1").WantFailure("offset 3", "--skip 0:3")
			j.wantOutput(ids{0: "a c"})

			want := process.Summary{Read: 4, Kept: 2, Dropped: 1, DeadLettered: 1}
			if got := j.runToEnd("--dead-letter", j.deadLetters).Summary(); got != want {
				t.Errorf("the summary is %+v, want %+v", got, want)
			}
			j.wantOutput(ids{0: "a c d b"}) // neither refused record has used up its id
			if got := j.readSideTopic(j.deadLetters); len(got) != 1 || !strings.HasPrefix(got["0:3"].reason, "refused_") {
				t.Errorf("the dead letters are %v, want 0:3 as refused", got)
			}
		})
	}
}

// Kafka's limit is on the compressed batch, so a record that shrinks below it is no dead letter.
func TestALargeRecordThatCompressesIsDelivered(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.kafka.CreateTopic(j.input, 1, cluster.Config{"max.message.bytes": smallLimit})
	records := ids{0: "a large b"}.events()
	records[1].Headers = []kgo.RecordHeader{{Key: "padding", Value: make([]byte, 20_000)}}
	j.kafka.Produce(j.input, records...)
	j.runToEnd("--dead-letter", j.deadLetters)
	j.wantOutput(ids{0: "a large b"})
}

// A record at the input's size limit must still fit once it has gained the headers.
func TestSideTopicsTakeTheLargestRecords(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.kafka.CreateTopic(j.input, 1, cluster.Config{"max.message.bytes": "8120"})
	for range 2 {
		j.kafka.Produce(j.input, oversized(ids{0: "a"}.events()[0]))
	}
	j.runToEnd("--duplicates", j.duplicates)
	j.wantSideTopic(j.duplicates, map[string]note{"0:1": {"duplicate", "0:0"}})
}

func TestSideTopicsAreExactThroughCrashes(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	// At this size about half of the events have a user.
	load := j.newLoad(workload.Spec{Partitions: 4, Duplicates: 0.3, Scatter: true, ValueSize: 177, Codec: workload.Snappy})
	j.strikeInTurn(load, faults[:3], 0, 1000, "--id", "json:id", "--id", "json:user.id",
		"--duplicates", j.duplicates, "--no-id", "dead-letter", "--dead-letter", j.deadLetters)

	sequence := func(r *kgo.Record) int { seq, _ := workload.Sequence(r); return seq }
	kept := map[string]int{} // the sequence number of each id's kept record
	for _, record := range j.read(j.output) {
		if _, again := kept[string(record.Key)]; again {
			t.Fatalf("the output repeats %s", record.Key)
		}
		kept[string(record.Key)] = sequence(record)
	}
	isKept := func(r *kgo.Record) bool { seq, ok := kept[string(r.Key)]; return ok && seq == sequence(r) }

	input, duplicates, deadLetters := j.readInput(), j.readSideTopic(j.duplicates), j.readSideTopic(j.deadLetters)
	t.Logf("%d in: %d kept, %d duplicates, %d dead letters", len(input), len(kept), len(duplicates), len(deadLetters))
	if len(duplicates) == 0 || len(deadLetters) == 0 || len(kept)+len(duplicates)+len(deadLetters) != len(input) {
		t.Fatal("want some of each kind, and the input as their sum")
	}
	for position, record := range input {
		original := input[duplicates[position].kept]
		switch {
		case !bytes.Contains(record.Value, []byte(`"user":`)):
			if deadLetters[position].reason != "no_id_missing" {
				t.Fatalf("input %s has no id, but is no dead letter", position)
			}
		case isKept(record):
		case original == nil || !isKept(original) || !bytes.Equal(original.Key, record.Key):
			t.Fatalf("input %s was dropped with the note %+v, want its kept copy", position, duplicates[position])
		}
	}
}

// refuseBehindTwoMembers sends "a" to "f" as 0:1-6, in records that only the broker knows to be too large.
// So lanes on the other member have remembered their ids by the time they are refused.
func (j *job) refuseBehindTwoMembers(flags ...string) (members []*process.Process) {
	j.t.Helper()
	members = j.startTwoMembers(flags...)
	j.kafka.Configure(j.output, "max.message.bytes", smallLimit)
	j.kafka.Produce(j.input, ids{0: "a b c d e f"}.oversizedEvents()...)
	return members
}

func TestASkippedRecordDoesNotUseUpItsIDInAnotherMember(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	for _, member := range j.refuseBehindTwoMembers() {
		member.WantFailure("--skip 0:1")
	}
	j.send(ids{0: "a b c d e f"})
	j.runToEnd("--skip", "0:1-6")
	j.wantOutput(ids{0: "first a b c d e f", 1: "second"})
	j.wantOnlyTheResentExplained()
}

func TestADeadLetterDoesNotUseUpItsIDInAnotherMember(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.refuseBehindTwoMembers("--dead-letter", j.deadLetters)
	j.awaitCaughtUp()
	j.send(ids{0: "a b c d e f"})
	j.awaitCaughtUp()
	j.wantOutput(ids{0: "first a b c d e f", 1: "second"})
	if got := j.readSideTopic(j.deadLetters); len(got) != 6 {
		t.Errorf("the dead letters are %v, want the 6 refused records", got)
	}
	j.wantOnlyTheResentExplained()
}

// wantOnlyTheResentExplained requires explain to name 0:7-12 as the kept copies of "a" to "f", and not the refused records.
func (j *job) wantOnlyTheResentExplained() {
	j.t.Helper()
	j.send(ids{0: "a b c d e f"})
	j.runToEnd()
	for i, id := range strings.Fields("a b c d e f") {
		j.wantExplained(map[string]string{
			"--value " + id:        fmt.Sprintf("kept [%s] input:0:%d", id, 7+i),
			fmt.Sprint("0:", 13+i): fmt.Sprintf("dropped [%s] input:0:%d", id, 7+i),
		})
	}
}
