package integration

import (
	"fmt"
	"testing"

	"github.com/kdedup/kdedup/integration/internal/broker"
	"github.com/kdedup/kdedup/integration/internal/process"
)

// newJobWithAMember is on a lossy broker, and has delivered "first".
func newJobWithAMember(t *testing.T) (*job, *broker.Lossy, *process.Process) {
	t.Helper()
	j, lossy := newLossyJob(t)
	j.createInput(1, ids{0: "first"})
	member := j.start()
	j.awaitCaughtUp()
	return j, lossy, member
}

// The successor skips the record that the zombie plans to deliver, so the output shows whose commit counts.
func TestALogWriteAfterABarrierDoesNotCount(t *testing.T) {
	t.Parallel()
	for name, fate := range map[string]func(*job, *process.Process){
		"the zombie dies": func(_ *job, zombie *process.Process) { zombie.Kill() },
		"the zombie wakes": func(j *job, zombie *process.Process) {
			zombie.Resume()
			j.send(ids{0: "later"})
			j.awaitCaughtUp()
			zombie.Stop()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j, lossy, zombie := newJobWithAMember(t)
			plan := lossy.WriteTo(j.log).And(broker.Carrying("contested"))
			release := j.sendAndHold(lossy, ids{0: "contested second"}, plan, broker.Request)
			zombie.Pause()
			j.kafka.Expel(j.group)
			successor := newStateDir(t)
			j.runToEnd("--state-dir", successor, "--skip", "0:1")

			end := j.kafka.Ends(j.log)[0]
			release()
			j.await("the zombie's write to land", func() error {
				if j.kafka.Ends(j.log)[0] == end {
					return fmt.Errorf("the log still ends at %d", end)
				}
				return nil
			})
			fate(j, zombie)

			j.kafka.Expel(j.group)
			j.send(ids{0: "later"})
			j.runToEnd("--state-dir", successor)
			j.send(ids{0: "contested second contested"})
			j.runToEnd("--state-dir", newStateDir(t)).WantCertain()
			j.wantOutput(ids{0: "first second later contested"})
		})
	}
}

// The broker answers a repeat of a producer's last five batches with success, and refuses an older one.
func TestAZombiesBatchDoesNotLandTwice(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		meanwhile []string
		want      string
	}{
		"a recent batch": {nil, "first a b last"},
		"an old batch":   {[]string{"c", "d", "e", "f", "g", "h"}, "first a b c d e f g h last"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j, lossy, zombie := newJobWithAMember(t)
			release := j.sendAndHold(lossy, ids{0: "a b"}, lossy.WriteTo(j.output), broker.Request)
			zombie.Pause()
			j.kafka.Expel(j.group)
			successor := j.start("--state-dir", newStateDir(t))
			j.awaitCaughtUp()
			for _, id := range c.meanwhile {
				j.send(ids{0: id})
				j.awaitCaughtUp()
			}
			successor.Stop().WantCertain()

			release()
			zombie.Resume()
			j.send(ids{0: "b last"})
			j.awaitCaughtUp()
			zombie.Stop().WantCertain()
			j.wantOutput(ids{0: c.want})
		})
	}
}
