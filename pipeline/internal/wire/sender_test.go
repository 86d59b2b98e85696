package wire

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
)

func TestWritesOfOneCallShareARequestPerBroker(t *testing.T) {
	r := newRig(t)
	requests := r.count(kmsg.Produce)
	for round, sizes := range [][3]int{{1, 1, 1}, {100_000, 1, 1}, {1, 100_000, 100_000}, {100_000, 1, 100_000}} {
		var writes []Write
		for i, p := range []Partition{p0, p1, other} {
			writes = append(writes, Write{Partition: p, Batch: signed(batch.NoProducer, -1, 2, sizes[i]), Allowed: func() bool { return true }})
		}
		for _, outcome := range r.want(Written, writes...) {
			if outcome.Offset != int64(2*round) {
				t.Fatalf("round %d landed at offset %d", round, outcome.Offset)
			}
		}
		if got := requests.Hits(); got != 2*(round+1) {
			t.Fatalf("%d requests after round %d", got, round)
		}
	}
}

func TestWritesToOnePartitionGoInSeparateRequests(t *testing.T) {
	r := newRig(t)
	requests := r.count(kmsg.Produce)
	r.want(Written, small(p0), small(p0), small(p0))
	r.wantEnd(p0, 3)
	if requests.Hits() != 3 {
		t.Fatalf("%d requests, want 3", requests.Hits())
	}
}

func TestEachRefusalHasItsResultAndIsNotRetried(t *testing.T) {
	r := newRig(t)
	for result, refusals := range map[Result][]*kerr.Error{
		Failed: {kerr.NotLeaderForPartition, kerr.NotEnoughReplicas, kerr.NotEnoughReplicasAfterAppend, kerr.RequestTimedOut,
			kerr.UnknownServerError, kerr.CorruptMessage},
		Rejected: {kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidTimestamp, kerr.InvalidRecord},
		OutOfOrder: {kerr.OutOfOrderSequenceNumber, kerr.DuplicateSequenceNumber, kerr.InvalidProducerEpoch,
			kerr.ProducerFenced, kerr.UnknownProducerID},
		Fatal: {kerr.TopicAuthorizationFailed, kerr.ClusterAuthorizationFailed, kerr.UnsupportedForMessageFormat},
	} {
		for _, refusal := range refusals {
			r.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: refusal}) // a retry would succeed
			err := r.want(result, small(p0))[0].Err
			var rejected *RejectedError
			if !errors.Is(err, refusal) || errors.As(err, &rejected) != (result == Rejected) {
				t.Errorf("%s: got %v", refusal.Message, err)
			}
			if result == Rejected && (rejected.Partition != p0 || rejected.Mistimed() != errors.Is(err, kerr.InvalidTimestamp)) {
				t.Errorf("%s: got %+v", refusal.Message, rejected)
			}
			if Forbidden(err) && !strings.Contains(err.Error(), "this principal needs Write") {
				t.Errorf("the right is not named: %v", err)
			}
		}
	}
}

func TestALostAnswerIsInDoubtAndIsNotRetried(t *testing.T) {
	r := newRig(t)
	r.cluster.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		return nil, errors.New("hang up"), true
	})
	r.want(InDoubt, small(p0))
	r.wantEnd(p0, 0)
	r.want(Written, small(p0))
}

func TestTheRouteIsFreshAfterAFailure(t *testing.T) {
	r := newRig(t)
	r.want(Written, small(p0))
	must(t, r.cluster.MoveTopicPartition(p0.Topic, p0.Index, 1))
	r.want(Failed, small(p0))
	r.want(Written, small(p0))
}

func TestAWriteWithNoLeaderIsUnsentAndHoldsUpNoOther(t *testing.T) {
	r := newRig(t)
	outcomes := r.start(small(Partition{"out", 7}), small(Partition{"absent", 0}), small(p0))()
	if outcomes[0].Result != Unsent || outcomes[1].Result != Unsent || outcomes[2].Result != Written {
		t.Fatalf("got %+v", outcomes)
	}
}

func TestAWriteThatCannotDialIsUnsent(t *testing.T) {
	r := newRig(t)
	_, err := r.client.Topic(r.ctx, "out")
	must(t, err)
	r.client.Close() // so that no connection is left
	must(t, r.cluster.RemoveNode(1))
	r.want(Unsent, small(p1))
	r.want(Written, small(p1))
}

func TestATopicThatIsMadeAgainIsFatal(t *testing.T) {
	r := newRig(t)
	r.want(Written, small(p0))
	must(t, errors.Join(r.cluster.DeleteTopic("out"), r.cluster.CreateTopic("out", 1, nil)))
	if err := r.want(Fatal, small(p1))[0].Err; !strings.Contains(err.Error(), "deleted and made again") {
		t.Fatal(err)
	}
}

func TestAWriteWithNoLeaseIsLeftOut(t *testing.T) {
	r := newRig(t)
	expired := small(p0)
	expired.Allowed = func() bool { return false }
	if outcomes := r.start(expired, small(other))(); outcomes[0].Result != Unsent || outcomes[1].Result != Written {
		t.Fatalf("got %+v", outcomes)
	}
	r.wantEnd(p0, 0)
}

func TestALeaseThatEndsOnTheWayStopsTheWholeRequest(t *testing.T) {
	r := newRig(t)
	requests := r.count(kmsg.Produce)
	for _, size := range []int{1, 500_000} {
		var asked atomic.Int32
		expiring := Write{Partition: p0, Batch: signed(batch.NoProducer, -1, 1, size), Allowed: func() bool { return asked.Add(1) == 1 }}
		r.want(Unsent, expiring, small(other))
	}
	r.want(Written, small(p0))
	if requests.Hits() != 1 {
		t.Fatalf("the broker got %d requests, want 1", requests.Hits())
	}
}

func TestABrokerThatHangsHoldsUpNoOther(t *testing.T) {
	r := newRig(t)
	arrived, release := r.hang(1)
	var waits []func() []Outcome
	for range mostInFlight {
		waits = append(waits, r.start(small(p1)))
		r.await(arrived)
	}
	waits = append(waits, r.start(small(p1)))
	r.want(Written, small(p0))
	if len(arrived) > 0 {
		t.Fatal("too many requests are in flight")
	}
	release()
	for _, wait := range waits {
		if outcome := wait()[0]; outcome.Result != Written {
			t.Fatalf("got %+v", outcome)
		}
	}
}

func TestARequestEndsWithItsContext(t *testing.T) {
	r := newRig(t)
	arrived, _ := r.hang(0)
	ctx, cancel := context.WithCancel(r.ctx)
	go func() {
		<-arrived
		cancel()
	}()
	b := signed(batch.NoProducer, -1, 1, 100_000)
	if _, err := r.client.Append(ctx, p0, b); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	clear(b) // the race detector objects if the transport still has it
}

func TestAppendRetries(t *testing.T) {
	r := newRig(t)
	r.want(Written, small(p0))
	r.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.NotEnoughReplicas, Count: 3})
	if offset, err := r.client.Append(r.ctx, p0, small(p0).Batch); offset != 1 || err != nil {
		t.Fatalf("got offset %d, %v", offset, err)
	}
}

func TestWhenARequestBegins(t *testing.T) {
	var q queue
	now := time.Unix(1, 0)
	want := func(wantDelay time.Duration, wantPossible bool) {
		t.Helper()
		if delay, possible := q.delay(now); delay != wantDelay || possible != wantPossible {
			t.Fatalf("got %v, %v", delay, possible)
		}
	}
	want(0, false)
	q.add(small(p0))
	want(0, true)
	q.begin(now)
	q.add(small(p0))
	now = now.Add(gatherTime / 4)
	want(gatherTime*3/4, true)
	q.add(Write{Partition: p1, Batch: make([]byte, requestBytes)})
	want(0, true)
	for range 2 {
		if taken := q.begin(now); len(taken) != 1 {
			t.Fatalf("took %d writes, though both do not fit", len(taken))
		}
	}
}

func TestTheBytesInFlightFollowTheLink(t *testing.T) {
	var q queue
	now := time.Unix(1, 0)
	request := func(took time.Duration, written bool) (writes int) {
		q.drain()
		for index := range int32(400) {
			q.add(Write{Partition: Partition{"t", index}, Batch: make([]byte, 32<<10)})
		}
		writes = len(q.begin(now))
		q.end(now, now.Add(took), written)
		return writes
	}
	var got []int
	for _, took := range []time.Duration{0, 0, time.Second, time.Minute, time.Minute, time.Minute} {
		got = append(got, request(took, true))
	}
	got = append(got, request(0, false), request(0, true), request(0, true))
	if want := []int{32, 64, 128, 128, 64, 32, 16, 16, 32}; !slices.Equal(got, want) {
		t.Errorf("the requests had %v writes, want %v", got, want)
	}
}
