package wire

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdedup/kdedup/pipeline/security"
)

// crowdOf returns clients that rest after a time.
func (r *rig) crowdOf(count int, restAfter time.Duration) (clients []*Client) {
	crowd := NewCrowd()
	crowd.restAfter = restAfter
	r.t.Cleanup(crowd.Close)
	for range count {
		c, err := crowd.Connect(r.ctx, r.cluster.ListenAddrs(), security.Config{}, slog.New(slog.DiscardHandler))
		must(r.t, err)
		clients = append(clients, c)
	}
	return clients
}

// follow reads a topic from its start until the test ends, and tells of each chunk.
func (r *rig) follow(c *Client, topic string, partitions int32) <-chan struct{} {
	ctx, cancel := context.WithCancel(r.ctx)
	arrivals, from := make(chan struct{}, 10), map[int32]int64{}
	for index := range partitions {
		from[index] = 0
	}
	var reading sync.WaitGroup
	reading.Go(func() {
		_ = c.Read(ctx, Reading{Topic: topic, From: from, Handle: func(chunk Chunk) error {
			chunk.Release()
			arrivals <- struct{}{}
			return nil
		}})
	})
	r.t.Cleanup(func() {
		cancel()
		reading.Wait()
	})
	return arrivals
}

// awaitRest returns once the brokers get only the vigil's fetches, which name both topics at broker 0.
func (r *rig) awaitRest() {
	rested, joint := make(chan struct{}), 0
	r.cluster.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		switch {
		case r.cluster.CurrentNode() != 0 || joint == 3:
		case len(request.(*kmsg.FetchRequest).Topics) < 2:
			joint = 0
		default:
			joint++
			if joint == 3 {
				close(rested)
			}
		}
		return nil, nil, false
	})
	r.await(rested)
}

func TestRestingReadersShareAFetchAndMissNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	clients := r.crowdOf(3, 0)
	first, second, third := r.follow(clients[0], "out", 2), r.follow(clients[1], "out", 2), r.follow(clients[2], "other", 1)
	r.awaitRest()
	r.want(Written, small(p0))
	r.await(first)
	r.await(second)

	r.awaitRest()
	must(t, r.cluster.MoveTopicPartition("out", 1, 0)) // to a broker whose loop is resting
	_, err := r.client.Topic(r.ctx, "out")
	must(t, err)
	r.want(Written, small(p1), small(other))
	r.await(first)
	r.await(second)
	r.await(third)
}

func TestAStirEndsADoze(t *testing.T) {
	r := newRig(t)
	c := r.crowdOf(1, 0)[0]
	ended := make(chan struct{})
	go func() {
		_ = c.Doze(r.ctx, time.Hour, 2*time.Hour)
		close(ended)
	}()
	for r.ctx.Err() == nil {
		c.Stir()
		select {
		case <-ended:
			must(t, r.ctx.Err())
			return
		case <-time.After(time.Millisecond):
		}
	}
	t.Fatal("it dozed on")
}

func TestMemoryIsDividedAmongThoseWithABacklog(t *testing.T) {
	r := newRig(t)
	clients := r.crowdOf(4, time.Hour)
	clients[0].pulse.noteBehind()
	clients[1].pulse.noteBehind()
	const budget = 60 << 20
	for i, c := range []struct{ got, want int }{
		{r.client.Portion(budget), budget},
		{clients[0].Portion(budget), budget / 2},
		{clients[2].Portion(budget), budget / 3},
		{clients[2].Portion(2 << 20), leastPortion},
	} {
		if c.got != c.want {
			t.Errorf("case %d gives %d, want %d", i, c.got, c.want)
		}
	}
}
