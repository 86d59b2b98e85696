package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// forgetfulJob is on a broker that acknowledges trims and, until remember is called, forgets them.
func forgetfulJob(t *testing.T) (j *job, remember func()) {
	j, lossy := newLossyJob(t)
	var remembers atomic.Bool
	lossy.ControlKey(kmsg.DeleteRecords.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		lossy.KeepControl()
		if r, ok := request.(*kmsg.DeleteRecordsRequest); ok && !remembers.Load() {
			for _, topic := range r.Topics {
				for i := range topic.Partitions {
					topic.Partitions[i].Offset = 0
				}
			}
		}
		return nil, nil, false
	})
	return j, func() { remembers.Store(true) }
}

func TestAnIncarnationThatComesBackIsPassedOver(t *testing.T) {
	t.Parallel()
	for name, meanwhile := range map[string]func(*job){
		"as it is":   func(*job) {},
		"no offsets": func(j *job) { j.kafka.DeleteGroup(j.group) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j, remember := forgetfulJob(t)
			j.createInput(2, ids{0: "a b", 1: "c"})
			j.runToEnd("--lanes", "3", "--window", "1h")
			j.rebuild("--lanes", "1", "--window", "2h")
			list := filepath.Join(t.TempDir(), "without")
			check(t, os.WriteFile(list, []byte("b\n"), 0o600))
			j.rebuild("--lanes", "2", "--window", "forever", "--without", list)
			if starts := j.kafka.Starts(j.log); starts.Sum() > 0 {
				t.Fatalf("the logs begin at %v, so no trim was lost", starts)
			}
			meanwhile(j)

			j.wantExplained(map[string]string{"--value a": "kept [a] input:0:0", "--value b": "not_seen [b]"})
			j.start("--window", "1h").WantFailure("--window forever")
			j.send(ids{0: "c b d", 1: "a"})
			j.stateDir = newStateDir(t)
			remember()
			member := j.start("--window", "forever")
			j.awaitCaughtUp()
			j.await("the old incarnations to be trimmed again", func() error {
				if starts := j.kafka.Starts(j.log); slices.Contains([]int64{starts[0], starts[1]}, 0) {
					return fmt.Errorf("the logs begin at %v", starts)
				}
				return nil
			})
			member.Stop()
			j.wantOutput(ids{0: "a b b d", 1: "c"})
		})
	}
}

func TestAMemberThatSleptThroughARebuildStops(t *testing.T) {
	t.Parallel()
	for name, trimmed := range map[string]bool{"trimmed": true, "trim forgotten": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j, remember := forgetfulJob(t)
			if trimmed {
				remember()
			}
			j.createInput(2, ids{0: "a b", 1: "c"})
			member := j.start()
			j.awaitCaughtUp()
			member.Pause()
			j.kafka.Expel(j.group)
			j.rebuild("--lanes", "1")
			j.send(ids{1: "d"})
			member.Resume()
			member.WantFailure("rebuild", "while this member was away")
			j.wantOutput(ids{0: "a b", 1: "c"})
		})
	}
}
