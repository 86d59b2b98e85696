package member

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

func TestOnlyATimestampThatTheOutputReplacedHalts(t *testing.T) {
	output, dead := spec.Topic{Name: "out"}, spec.Topic{Name: "dead"}
	limits := &spec.Limits{spec.Keep: {Topic: output}, spec.DeadLetter: {Topic: dead}}
	now := time.Now().UnixMilli()
	b := batch.OfValues([][]byte{{1}, {2}, {3}}, now-5, 1<<20)[0]
	env := Env{Job: &spec.Job{Brokers: []string{"b:1"}, Output: "out"}}
	r := newReceipts(env, &notices{log: slog.New(slog.DiscardHandler)}, 0)

	r.note(limits, plan.Target{Topic: output}, b, wire.Outcome{AppendTime: -1})
	r.note(limits, plan.Target{Topic: output}, b, wire.Outcome{AppendTime: now - 5}) // as Kafka answers a repeat
	r.note(limits, plan.Target{Topic: dead}, b, wire.Outcome{AppendTime: now})
	if err := r.fault(); err != nil {
		t.Fatal(err)
	}
	r.note(limits, plan.Target{Topic: output, Partition: 2}, b, wire.Outcome{Offset: 7, AppendTime: now})
	r.note(limits, plan.Target{Topic: output}, b, wire.Outcome{AppendTime: now})
	const want = "6 records from this member, the first at offset 7 of its partition 2"
	if err := r.fault(); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}
