package integration

import (
	"testing"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/integration/internal/cluster"
	"github.com/kdedup/kdedup/integration/internal/workload"
)

// destinations are those of the output and the side topics that exist.
func (j *job) destinations() []string {
	j.t.Helper()
	return j.kafka.Existing(j.output, j.duplicates, j.deadLetters)
}

// read returns what any consumer gets from a destination. Only others' transactions make it need read_committed.
func (j *job) read(destination string) []*kgo.Record {
	j.t.Helper()
	if j.transactionsEnd[destination] != nil {
		return j.kafka.Read(destination)
	}
	return j.kafka.ReadUncommitted(destination)
}

// excuseTransactions declares that the transactions now in the destinations are another program's.
func (j *job) excuseTransactions() {
	j.t.Helper()
	j.transactionsEnd = map[string]cluster.Offsets{}
	for _, topic := range j.destinations() {
		j.transactionsEnd[topic] = j.kafka.Ends(topic)
	}
}

// beginInOutput is another writer's transaction in the output.
func (j *job) beginInOutput(spelt ids) (end func(kgo.TransactionEndTry)) {
	j.t.Helper()
	end = j.kafka.Begin(j.output, spelt.events()...)
	j.excuseTransactions()
	return end
}

// wantPlainBatches ends every job. An excused transaction may still get its marker later.
func (j *job) wantPlainBatches() {
	j.t.Helper()
	for _, topic := range j.destinations() {
		excused := j.transactionsEnd[topic]
		for _, batch := range j.kafka.Batches(topic) {
			if excused != nil && (batch.Marker || batch.From < excused[batch.Partition]) {
				continue
			}
			if batch.Transactional || batch.Marker {
				j.t.Errorf("%s holds part of a transaction: %+v", topic, batch)
				break
			}
		}
	}
}

// kafka-go's Reader can hide neither aborted records nor markers.
func TestKafkaGoReaderSeesExactlyTheEvents(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	load := j.newLoad(workload.Spec{Partitions: 2, Duplicates: 0.2, Scatter: true, TransactionRecords: 50, Aborts: 0.1})
	j.strikeInTurn(load, faults[:2], 0, 500)
	load.wantExactlyOnce()

	var got []*kgo.Record
	for partition := range 2 {
		got = append(got, j.readWithKafkaGo(partition)...)
	}
	if want := j.kafka.Read(j.output); describe(got) != describe(want) {
		t.Errorf("kafka-go gets %d messages, which differ from the %d events", len(got), len(want))
	}
}

func (j *job) readWithKafkaGo(partition int) (records []*kgo.Record) {
	j.t.Helper()
	reader := kafka.NewReader(kafka.ReaderConfig{
		Brokers: j.brokers, Topic: j.output, Partition: partition, MaxWait: 100 * time.Millisecond,
	})
	defer func() { check(j.t, reader.Close()) }()
	ctx := patient(j.t)
	for end := j.kafka.Ends(j.output)[int32(partition)]; reader.Offset() < end; {
		message, err := reader.ReadMessage(ctx)
		check(j.t, err)
		record := &kgo.Record{Partition: int32(partition), Key: message.Key, Value: message.Value, Timestamp: message.Time}
		for _, header := range message.Headers {
			record.Headers = append(record.Headers, kgo.RecordHeader(header))
		}
		records = append(records, record)
	}
	return records
}

func TestAForeignRecordInTheOutputIsCounted(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(1, ids{0: "a"})
	member := j.start()
	j.awaitCaughtUp()
	j.kafka.Produce(j.output, ids{0: "foreign"}.events()...)
	for _, next := range []string{"b a", "c"} {
		j.send(ids{0: next})
		j.awaitCaughtUp()
	}
	if s := member.Stop().Summary(); s.Unexpected != 1 || s.Unsure != 0 {
		t.Errorf("the summary is %+v, want 1 unexpected and none unsure", s)
	}
	member.WantLogged("level=WARN", j.output)
	j.wantOutput(ids{0: "a foreign b c"})
}
