package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/integration/internal/cluster"
)

func TestAnAvroFieldMayNameAState(t *testing.T) {
	t.Parallel()
	j, r := newJob(t), newRegistry(t)
	r.Registry["/schemas/ids/900"] = fmt.Appendf(nil, `{"schema":%q}`, `{"type":"record","name":"Door","fields":[
		{"name":"state","type":{"type":"enum","name":"State","symbols":["OPEN","SHUT"]}},{"name":"version","type":"long"}]}`)
	r.Start()
	j.kafka.CreateTopic(j.input, 1, cluster.Config{"cleanup.policy": "compact"})
	var records []*kgo.Record
	for version := range byte(3) {
		for _, key := range []string{"d1", "d2"} {
			value := []byte{0, 0, 0, 900 >> 8, 900 & 0xff, version % 2 << 1, version << 1}
			records = append(records, &kgo.Record{Key: []byte(key), Value: value})
		}
	}
	j.kafka.Produce(j.input, records...)
	j.start("--registry-url", r.URL, "--id", "key", "--id", "avro:state").WantFailure("avro:state", `"OPEN"`)
	if s := j.runToEnd("--registry-url", r.URL, "--id", "key", "--id", "avro:version").Summary(); s.Kept != len(records) {
		t.Errorf("the summary is %+v, want all %d kept", s, len(records))
	}
}

func TestAGroupThatHasNoTimestampsCanBeRebuilt(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInputForAnyTime(1)
	j.runToEnd()
	j.kafka.ProduceAnyTime(j.input, ids{0: "a b"}.eventsAt(time.UnixMilli(-1))...)
	j.runToEnd()
	rebuild := launch(t, j.groupCommand("rebuild", "--state-dir", j.stateDir)...)
	rebuild.WantSuccess().WantLogged("WARN", "no timestamp")
	j.send(ids{0: "c"})
	j.runToEnd()
	j.wantOutput(ids{0: "a b c"})
}
