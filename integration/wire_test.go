package integration

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kdedup/kdedup/integration/internal/broker"
	"github.com/kdedup/kdedup/integration/internal/workload"
	"github.com/kdedup/kdedup/internal/fakekafka"
)

func startLossy(t *testing.T) *broker.Lossy {
	t.Helper()
	lossy, err := broker.StartLossy()
	check(t, err)
	t.Cleanup(lossy.Close)
	return lossy
}

// This test always runs on kfake, since it must stand between the members and their brokers.
func TestEachRequestAndResponseLost(t *testing.T) {
	t.Parallel()
	lossy := startLossy(t)
	j := newJobOn(t, lossy.ListenAddrs())
	load := j.newLoad(workload.Spec{Partitions: 4, Duplicates: 0.3, Scatter: true})
	stop := load.flow(1000)
	j.start()
	j.start()
	j.awaitOwners(2)

	lose := func(key kmsg.Key, response bool) {
		lost := lossy.LoseNext(key, response)
		j.await(fmt.Sprintf("a %s to lose", key.Name()), func() error {
			select {
			case <-lost:
				return nil
			default:
				return errors.New("none came")
			}
		})
	}
	for _, response := range []bool{false, true} {
		for _, key := range []kmsg.Key{
			kmsg.Fetch, kmsg.AddPartitionsToTxn, kmsg.Produce, kmsg.Produce, kmsg.Produce, kmsg.AddOffsetsToTxn,
			kmsg.TxnOffsetCommit, kmsg.EndTxn, kmsg.Heartbeat, kmsg.Metadata, kmsg.OffsetFetch,
		} {
			lose(key, response)
			j.awaitCaughtUp()
		}
		lose(kmsg.EndTxn, response)
		lose(kmsg.InitProducerID, response)
		lossy.ShufflePartitionLeaders()
		j.awaitCaughtUp()
	}
	stop()
	j.awaitCaughtUp()
	for _, member := range j.members {
		member.Stop()
	}
	load.wantExactlyOnce()
}

// A zombie is stopped only by the coordinator's check of its offsets, and by its own respect for the refusal.
func TestACommitStandsOrFallsWithTheGeneration(t *testing.T) {
	t.Parallel()
	lossy := startLossy(t)
	var mu sync.Mutex
	var story []string
	lossy.Control(func(request kmsg.Request) (response kmsg.Response, _ error, answered bool) {
		lossy.KeepControl()
		mu.Lock()
		defer mu.Unlock()
		switch r := request.(type) {
		case *kmsg.TxnOffsetCommitRequest:
			if r.Generation < 1 || r.MemberID == "" || len(r.Topics) == 0 {
				t.Errorf("the coordinator would not check %+v", r)
			}
			if slices.Contains(story, "commit") && !slices.Contains(story, "refused") {
				story = append(story, "refused")
				return refuseOffsets(r), nil, true
			}
		case *kmsg.EndTxnRequest:
			story = append(story, map[bool]string{true: "commit", false: "abort"}[r.Commit])
		case *kmsg.InitProducerIDRequest:
			if r.TransactionalID != nil {
				story = append(story, "fence")
			}
		case *kmsg.JoinGroupRequest:
			story = append(story, "join")
		}
		return nil, nil, false
	})
	j := newJobOn(t, lossy.ListenAddrs())
	j.createInput(1, ids{0: "a b a"})
	j.runToEnd()
	j.wantOutput(ids{0: "a b"})
	mu.Lock()
	defer mu.Unlock()
	got := strings.Join(slices.Compact(story), " ")
	if want := "join fence commit refused abort join fence commit"; got != want {
		t.Errorf("the member's requests were\n%s, want\n%s", got, want)
	}
}

func refuseOffsets(request *kmsg.TxnOffsetCommitRequest) kmsg.Response {
	response := &kmsg.TxnOffsetCommitResponse{Version: request.Version}
	for _, topic := range request.Topics {
		refused := kmsg.TxnOffsetCommitResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			refused.Partitions = append(refused.Partitions, kmsg.TxnOffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: kerr.IllegalGeneration.Code})
		}
		response.Topics = append(response.Topics, refused)
	}
	return response
}

func TestARefusedFetchIsSurvived(t *testing.T) {
	t.Parallel()
	for refusal, restores := range map[*kerr.Error]bool{
		kerr.UnknownServerError:       true, // as when a read from tiered storage fails
		kerr.ListenerNotFound:         false,
		kerr.FetchSessionTopicIDError: false,
	} {
		t.Run(refusal.Message, func(t *testing.T) {
			t.Parallel()
			lossy := startLossy(t)
			j := newJobOn(t, lossy.ListenAddrs())
			j.createInput(1, ids{0: "a"})
			member := j.start()
			j.awaitCaughtUp()

			var failed atomic.Bool
			lossy.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
				failed.Store(true)
				return &kmsg.FetchResponse{Version: request.GetVersion(), ErrorCode: refusal.Code}, nil, true
			})
			j.await("a fetch to fail", func() error {
				if !failed.Load() {
					return errors.New("none came")
				}
				return nil
			})
			j.send(ids{0: "a b"})
			j.awaitCaughtUp()
			if restored := member.Stop().Logged("restoring the lanes") > 0; restored != restores {
				t.Errorf("the member restored its lanes: %v, want %v", restored, restores)
			}
			j.wantOutput(ids{0: "a b"})
		})
	}
}

// A cluster that was upgraded in place can offer fetches by topic id, and have topics with none.
func TestATopicWithNoIDIsFetchedByName(t *testing.T) {
	t.Parallel()
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.Metadata.Int16(), 9) // the last that gives no ids
	versions.SetMaxKeyVersion(kmsg.Produce.Int16(), 12)
	kafka, err := fakekafka.Start(kfake.NumBrokers(1), kfake.MaxVersions(versions))
	check(t, err)
	t.Cleanup(kafka.Close)
	j := newJobOn(t, kafka.ListenAddrs())
	j.createInput(1, ids{0: "a b a"})
	if s := j.runToEnd().Summary(); s.Kept != 2 || s.Dropped != 1 {
		t.Errorf("the summary is %+v, want 2 kept and 1 dropped", s)
	}
}

// A coordinator can expire a member, and lose its place before it has stored that. Its successor still counts the old id.
func TestAMemberGivesUpTheIDThatWasDisowned(t *testing.T) {
	t.Parallel()
	lossy := startLossy(t)
	j := newJobOn(t, lossy.ListenAddrs())
	j.createInput(1, ids{0: "a"})
	member := j.start("--session-timeout", "5m")
	j.awaitCaughtUp()

	var disowned string
	var left atomic.Bool
	lossy.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		lossy.KeepControl()
		switch r := request.(type) {
		case *kmsg.HeartbeatRequest:
			if disowned = cmp.Or(disowned, r.MemberID); r.MemberID == disowned {
				return &kmsg.HeartbeatResponse{Version: r.Version, ErrorCode: kerr.UnknownMemberID.Code}, nil, true
			}
		case *kmsg.JoinGroupRequest:
			if r.MemberID == disowned {
				return &kmsg.JoinGroupResponse{Version: r.Version, ErrorCode: kerr.UnknownMemberID.Code}, nil, true
			} else if r.MemberID != "" && !left.Load() {
				t.Error("the member joins under a new id, and has not given up the old")
			}
		case *kmsg.LeaveGroupRequest:
			left.CompareAndSwap(false, r.MemberID == disowned)
		}
		return nil, nil, false
	})
	j.await("the member to join again", func() error {
		if member.Logged(`msg="lanes ready"`) < 2 {
			return errors.New("it has not")
		}
		return nil
	})
	j.send(ids{0: "a b"})
	j.awaitCaughtUp()
	member.Stop()
	j.wantOutput(ids{0: "a b"})
}

// Were the member to come back under a new id, the whole group would wait a session timeout for the old one.
func TestAMemberKeepsItsSeatThroughALostJoin(t *testing.T) {
	t.Parallel()
	for _, key := range []kmsg.Key{kmsg.JoinGroup, kmsg.SyncGroup} {
		lossy := startLossy(t)
		var mu sync.Mutex
		seats := map[string]bool{}
		lossy.ControlKey(kmsg.SyncGroup.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
			mu.Lock()
			defer mu.Unlock()
			if r, ok := request.(*kmsg.SyncGroupRequest); ok {
				seats[r.MemberID] = true
			}
			return nil, nil, false
		})
		j := newJobOn(t, lossy.ListenAddrs())
		j.createInput(1, ids{0: "a"})
		member := j.start()
		j.awaitCaughtUp()
		lost := lossy.LoseNext(key, true)
		j.kafka.GrowTopic(j.input, 2) // which makes it join again
		j.send(ids{1: "a b"})
		j.awaitCaughtUp()
		member.Stop()
		j.wantOutput(ids{0: "a", 1: "b"})
		select {
		case <-lost:
		default:
			t.Errorf("no %s came to be lost", key.Name())
		}
		mu.Lock()
		if len(seats) != 1 {
			t.Errorf("after a lost %s the member had the ids %v, want one", key.Name(), seats)
		}
		mu.Unlock()
	}
}
