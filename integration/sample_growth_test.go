package integration

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/integration/internal/cluster"
)

// doors gives each of three keys these states in turn.
func doors(states ...string) (records []*kgo.Record) {
	for _, state := range states {
		for _, key := range []string{"d1", "d2", "d3"} {
			records = append(records, &kgo.Record{Key: []byte(key), Value: fmt.Appendf(nil, `{"state":%q}`, state)})
		}
	}
	return records
}

func TestAStateIsRefusedThoughTheInputWasEmpty(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.kafka.CreateTopic(j.input, 1, cluster.Config{"cleanup.policy": "compact"})
	id := []string{"--id", "key", "--id", "json:state"}
	member := j.start(id...)
	j.awaitReady(member)
	j.kafka.Produce(j.input, doors("open", "shut")...)
	member.WantFailure("json:state", "--allow-key-or-value-id")

	j.kafka.Produce(j.input, doors("open")...)
	j.start(append(id, "--until-end")...).WantFailure("json:state", "--allow-key-or-value-id")
	j.runToEnd(append(id, "--allow-key-or-value-id")...)
}
