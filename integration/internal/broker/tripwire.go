package broker

import (
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdedup/kdedup/internal/fakekafka"
)

// writes are the requests after which a killed client may have left something behind.
var writes = []kmsg.Key{
	kmsg.CreateTopics, kmsg.CreatePartitions, kmsg.DeleteTopics, kmsg.DeleteRecords, kmsg.DeleteGroups,
	kmsg.Produce, kmsg.OffsetCommit,
}

// Tripwire is kfake that can stand still at a chosen write, so that a test can kill the writer exactly there.
type Tripwire struct {
	*kfake.Cluster
	mu                sync.Mutex
	left              int
	tripped, released chan struct{}
}

// StartTripwire runs the broker in this process.
func StartTripwire() (*Tripwire, error) {
	cluster, err := fakekafka.Start(kfake.NumBrokers(1), kfake.GroupMinSessionTimeout(minSessionTimeout))
	if err != nil {
		return nil, err
	}
	t := &Tripwire{Cluster: cluster}
	cluster.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		if slices.Contains(writes, kmsg.Key(request.Key())) {
			t.count()
		}
		return nil, nil, false
	})
	return t, nil
}

// HoldWrite stops the broker at the nth write from now, counting from 1, and closes tripped.
// release lets that write take effect, or disarms the wire if it was not reached.
func (t *Tripwire) HoldWrite(nth int) (tripped <-chan struct{}, release func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	released := make(chan struct{})
	t.left, t.tripped, t.released = nth, make(chan struct{}), released
	return t.tripped, sync.OnceFunc(func() { close(released) })
}

func (t *Tripwire) count() {
	t.mu.Lock()
	t.left--
	due, tripped, released := t.left == 0, t.tripped, t.released
	t.mu.Unlock()
	if due {
		close(tripped)
		<-released
	}
}
