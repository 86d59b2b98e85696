package integration

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/integration/internal/cluster"
)

// ids spells out a small topic: for each partition, the ids of its events, separated by spaces.
type ids map[int32]string

// events returns records whose JSON member "id" is as spelt. The key is the same, so they suit a compacted topic too.
func (spelt ids) events() []*kgo.Record {
	var records []*kgo.Record
	for partition, list := range spelt {
		for id := range strings.FieldsSeq(list) {
			records = append(records, &kgo.Record{Partition: partition, Key: []byte(id), Value: fmt.Appendf(nil, `{"id":%q}`, id)})
		}
	}
	return records
}

// eventsAt is events with one timestamp.
func (spelt ids) eventsAt(at time.Time) []*kgo.Record {
	records := spelt.events()
	for _, record := range records {
		record.Timestamp = at
	}
	return records
}

func tombstone(key string) *kgo.Record { return &kgo.Record{Key: []byte(key)} }

// withoutID is a record that nothing remembers, so the output shows if it is read twice.
func withoutID() *kgo.Record { return &kgo.Record{Key: []byte("without id"), Value: []byte("{}")} }

// oversizedEvents are events that break smallLimit.
func (spelt ids) oversizedEvents() []*kgo.Record {
	records := spelt.events()
	for _, record := range records {
		oversized(record)
	}
	return records
}

// smallLimit is a max.message.bytes that only an oversized record breaks.
const smallLimit = "5000"

// oversized pads a record beyond smallLimit with a header that does not compress.
func oversized(record *kgo.Record) *kgo.Record {
	padding := make([]byte, 8000)
	rand.Read(padding)
	record.Headers = append(record.Headers, kgo.RecordHeader{Key: "padding", Value: padding})
	return record
}

// send appends events to the input.
func (j *job) send(spelt ids) {
	j.t.Helper()
	j.kafka.Produce(j.input, spelt.events()...)
}

// createInput makes the input, with default settings and these events.
func (j *job) createInput(partitions int, spelt ids) {
	j.t.Helper()
	j.kafka.CreateTopic(j.input, partitions, nil)
	j.send(spelt)
}

// createInputForAnyTime makes an empty input that takes and keeps records with any timestamp.
func (j *job) createInputForAnyTime(partitions int) {
	j.t.Helper()
	config := cluster.Config{"retention.ms": "-1"}
	if !onKfake { // which has no such limit
		config["message.timestamp.after.max.ms"] = strconv.Itoa(math.MaxInt64)
	}
	j.kafka.CreateTopic(j.input, partitions, config)
}

// wantOutput requires the output to be exactly these events. A record with no id is spelt "?".
func (j *job) wantOutput(want ids) {
	j.t.Helper()
	if got := j.spellOutput(); !maps.Equal(got, want) {
		j.t.Fatalf("the output is %#v, want %#v", got, want)
	}
}

func (j *job) spellOutput() ids {
	j.t.Helper()
	lists := map[int32][]string{}
	for _, record := range j.read(j.output) {
		var event struct{ ID string }
		if json.Unmarshal(record.Value, &event) != nil || event.ID == "" {
			event.ID = "?"
		}
		lists[record.Partition] = append(lists[record.Partition], event.ID)
	}
	got := ids{}
	for partition, list := range lists {
		got[partition] = strings.Join(list, " ")
	}
	return got
}

// wantNothingWritten requires that a refused run wrote no record to the output.
func (j *job) wantNothingWritten() {
	j.t.Helper()
	if j.kafka.HasTopic(j.output) {
		if ends := j.kafka.Ends(j.output); ends.Sum() != 0 {
			j.t.Fatalf("the output ends at %v, want it empty", ends)
		}
	}
}
