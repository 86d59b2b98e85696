package wire

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/security"
)

var p0, p1, other = Partition{"out", 0}, Partition{"out", 1}, Partition{"other", 0}

// rig is two brokers and a client that knows no topic yet. Broker 1 leads p1, and broker 0 the rest.
type rig struct {
	t       *testing.T
	ctx     context.Context
	cluster *kfake.Cluster
	client  *Client
	sender  *Sender
}

func newRig(t *testing.T) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	cluster, err := kfake.NewCluster(kfake.NumBrokers(2), kfake.SeedTopics(2, "out"), kfake.SeedTopics(1, "other"))
	must(t, err)
	t.Cleanup(cluster.Close)
	must(t, errors.Join(
		cluster.MoveTopicPartition("out", 0, 0), cluster.MoveTopicPartition("out", 1, 1), cluster.MoveTopicPartition("other", 0, 0)))
	client, err := Connect(ctx, cluster.ListenAddrs(), security.Config{}, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(client.Close)
	return &rig{t, ctx, cluster, client, client.NewSender(ctx)}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// signed returns a batch of count records of size bytes.
func signed(producer batch.Producer, sequence int32, count, size int) batch.Batch {
	b := batch.OfValues(slices.Repeat([][]byte{make([]byte, size)}, count), time.Now().UnixMilli(), 1<<30)[0]
	b.Sign(producer, sequence)
	return b
}

func small(p Partition) Write { return Write{Partition: p, Batch: signed(batch.NoProducer, -1, 1, 1)} }

// start sends writes in one call, and returns a function that waits for their outcomes.
func (r *rig) start(writes ...Write) func() []Outcome {
	outcomes, done := make([]Outcome, len(writes)), make(chan struct{}, len(writes))
	for i := range writes {
		writes[i].Done = func(outcome Outcome) {
			outcomes[i] = outcome
			done <- struct{}{}
		}
	}
	r.sender.Send(writes...)
	return func() []Outcome {
		for range writes {
			r.await(done)
		}
		return outcomes
	}
}

func (r *rig) await(event <-chan struct{}) {
	select {
	case <-event:
	case <-r.ctx.Done():
		r.t.Fatal("nothing happened")
	}
}

func (r *rig) want(result Result, writes ...Write) []Outcome {
	r.t.Helper()
	outcomes := r.start(writes...)()
	for _, outcome := range outcomes {
		if outcome.Result != result || (outcome.Err == nil) != (result == Written) {
			r.t.Fatalf("got %+v, want %v", outcome, result)
		}
	}
	return outcomes
}

func (r *rig) wantEnd(p Partition, want int64) {
	r.t.Helper()
	if got := r.cluster.PartitionInfo(p.Topic, p.Index).HighWatermark; got != want {
		r.t.Fatalf("%v ends at %d, want %d", p, got, want)
	}
}

func (r *rig) count(key kmsg.Key) *kfake.FaultHandle {
	return r.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{key}, Observe: true, Count: -1})
}

// hang makes a broker sit on every Produce until release is called. arrived tells of each.
func (r *rig) hang(node int32) (arrived <-chan struct{}, release func()) {
	released, release := context.WithCancel(r.ctx)
	arrivals := make(chan struct{}, 100)
	r.cluster.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		if r.cluster.CurrentNode() == node && released.Err() == nil {
			arrivals <- struct{}{}
			r.cluster.SleepControl(func() { <-released.Done() })
		}
		return nil, nil, false
	})
	return arrivals, release
}
