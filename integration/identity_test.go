package integration

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/integration/internal/process"
)

func TestMisspeltIDIsCaught(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.kafka.CreateTopic(j.input, 2, nil)
	event := func() *kgo.Record { return &kgo.Record{Partition: 1, Value: []byte(`{"event_id":"a","amount":5}`)} }
	j.kafka.Produce(j.input, event(), event())
	j.start("--id", "json:eventId").WantFailure("eventId", "event_id", "amount")
	j.wantNothingWritten()

	// The refusal made no group that would hold on to the wrong id.
	if s := j.runToEnd("--id", "json:event_id").Summary(); s.Kept != 1 || s.Dropped != 1 {
		t.Errorf("the summary is %+v, want 1 kept and 1 dropped", s)
	}
}

func TestExplicitForwardOverridesTheIDCheck(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(1, ids{0: "a a"})
	if s := j.runToEnd("--id", "json:other", "--no-id", "forward").Summary(); s.NoID != 2 {
		t.Errorf("the summary is %+v, want 2 with no id", s)
	}
	j.wantOutput(ids{0: "a a"})
}

func TestNoIDFail(t *testing.T) {
	inBothScopes(t, func(_ *testing.T, j *job) {
		j.createInput(1, ids{0: "a"})
		j.kafka.Produce(j.input, &kgo.Record{Key: []byte("tombstone")})
		j.runToEnd("--no-id", "fail")
		j.wantOutput(ids{0: "a ?"})

		j.kafka.Produce(j.input, &kgo.Record{Value: []byte(`{"other":1}`)})
		j.send(ids{0: "b a"})
		j.start("--no-id", "fail").WantFailure("--skip 0:2")
		j.wantOutput(ids{0: "a ?"})

		j.runToEnd("--no-id", "fail", "--skip", "0:2")
		j.wantOutput(ids{0: "a ? b"})
	})
}

func TestSummaryCountsEachKindOfRecord(t *testing.T) {
	inBothScopes(t, func(t *testing.T, j *job) {
		j.createInputForAnyTime(1)
		records := ids{0: "a a b future"}.events()
		records[3].Timestamp = time.Now().Add(48 * time.Hour)
		for _, value := range [][]byte{[]byte("{}"), []byte("text"), {}, nil, nil} {
			records = append(records, &kgo.Record{Key: []byte("k"), Value: value})
		}
		j.kafka.Produce(j.input, records...)
		want := process.Summary{Read: 9, Kept: 8, Dropped: 1, Late: 1, NoID: 3, Tombstones: 2}
		if got := j.runToEnd().Summary(); got != want {
			t.Errorf("the summary is %+v, want %+v", got, want)
		}
	})
}
