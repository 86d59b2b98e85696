package wire

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
)

// withHistory gives p0 two batches of producer 7, one of nobody, another of 7, and one of its next epoch.
func withHistory(t *testing.T) *rig {
	r := newRig(t)
	old, raised := batch.Producer{ID: 7}, batch.Producer{ID: 7, Epoch: 1}
	for _, b := range []batch.Batch{
		signed(old, 0, 2, 1), signed(old, 2, 3, 1), signed(batch.NoProducer, -1, 1, 1), signed(old, 5, 1, 1), signed(raised, 0, 2, 1),
	} {
		r.want(Written, Write{Partition: p0, Batch: b})
	}
	return r
}

const wholeHistory = "{9 [{{0 5} 7 0 0} {{5 6} -1 -1 -1} {{6 7} 7 0 5} {{7 9} 7 1 0}]}"

func (r *rig) wantSight(from int64, want string) {
	r.t.Helper()
	sight, err := r.client.Look(r.ctx, p0, from)
	if got := fmt.Sprint(sight); got != want || err != nil {
		r.t.Fatalf("from %d: got %s, %v; want %s", from, got, err, want)
	}
}

// claimEnd answers the next question for the log's end, and then calls after.
func (r *rig) claimEnd(end int64, after func()) {
	r.cluster.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{
			{Topic: p0.Topic, Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: end}}},
		}
		after()
		return response, nil, true
	})
}

func TestLookListsWhatIsThere(t *testing.T) {
	r := withHistory(t)
	r.wantSight(0, wholeHistory)
	r.wantSight(8, "{9 [{{7 9} 7 1 0}]}")
	r.wantSight(9, "{9 []}")
	r.wantSight(12, "{9 []}")
	must(t, r.cluster.DeleteRecords(p0.Topic, 0, 6))
	r.wantSight(0, "{9 [{{6 7} 7 0 5} {{7 9} 7 1 0}]}")
	must(t, r.cluster.DeleteRecords(p0.Topic, 0, 9))
	r.wantSight(0, "{9 []}")
}

func TestLookStopsAtTheEndThatItWasGiven(t *testing.T) {
	r := withHistory(t)
	r.claimEnd(2, func() {})
	r.wantSight(0, "{2 [{{0 2} 7 0 0}]}")
}

// afterSecondFetch runs an event once a look has read all that is replicated, and asks for more.
func (r *rig) afterSecondFetch(event func()) {
	fetches := r.count(kmsg.Fetch)
	go func() {
		if fetches.Wait(r.ctx, 2) == nil {
			event()
		}
	}()
}

func TestLookWaitsForAnUnreplicatedBatch(t *testing.T) {
	r := withHistory(t)
	r.claimEnd(10, func() {})
	r.afterSecondFetch(func() { r.start(Write{Partition: p0, Batch: signed(batch.Producer{ID: 7, Epoch: 1}, 2, 1, 1)}) })
	r.wantSight(7, "{10 [{{7 10} 7 1 0}]}")
}

func TestLookBeginsAgainWhenANewLeaderHasLess(t *testing.T) {
	r := withHistory(t)
	r.claimEnd(10, func() {})
	r.afterSecondFetch(func() { _ = r.cluster.MoveTopicPartition(p0.Topic, 0, 1) })
	r.wantSight(0, wholeHistory)
}

func TestLookGivesUpOnABrokerThatKnowsNoEnd(t *testing.T) {
	r := newRig(t)
	r.claimEnd(-1, r.cluster.KeepControl)
	if _, err := r.client.Look(r.ctx, p0, 0); !errors.Is(err, errors.ErrUnsupported) {
		t.Fatal(err)
	}
}

func TestAMissingReadRightIsNamed(t *testing.T) {
	r := newRig(t)
	must(t, r.client.CheckRead(r.ctx, "out"))
	r.want(Written, small(p0))
	r.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	_, err := r.client.Look(r.ctx, p0, 0)
	for _, err := range []error{err, r.client.CheckRead(r.ctx, "out")} {
		if !strings.Contains(fmt.Sprint(err), "needs Read on that topic") {
			t.Errorf("got %v", err)
		}
	}
}
