package integration

import (
	"cmp"
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kdedup/kdedup/integration/internal/broker"
	"github.com/kdedup/kdedup/internal/fakekafka"
)

// The coordinator's check of the generation is what keeps a zombie from moving the group's offsets back.
func TestOffsetsAreCommittedAsAMember(t *testing.T) {
	t.Parallel()
	j, lossy, member := newJobWithAMember(t)
	lossy.ControlKey(kmsg.OffsetCommit.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if r, ok := request.(*kmsg.OffsetCommitRequest); ok && (r.Generation < 1 || r.MemberID == "") {
			t.Errorf("the coordinator would not check %+v", r)
		}
		return nil, nil, false
	})
	refusal := lossy.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: kerr.IllegalGeneration})
	j.send(ids{0: "a b a"})
	j.awaitHits(refusal, 1)
	j.awaitCaughtUp()
	member.Stop().WantCertain()
	j.wantOutput(ids{0: "first a b"})
}

// Delivery rests on the broker's check of sequences, so one that merely accepts them must not be used.
func TestABrokerThatIgnoresSequencesIsRefused(t *testing.T) {
	t.Parallel()
	j, lossy := newLossyJob(t)
	j.createInput(1, ids{0: "a"})
	lossy.IgnoreSequences()
	j.start().WantFailure("broker", "sequence")
	j.wantNothingWritten()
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
			j, lossy := newLossyJob(t)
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
	j, lossy := newLossyJob(t)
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
func TestAMemberKeepsItsIDThroughALostJoin(t *testing.T) {
	t.Parallel()
	for _, key := range []kmsg.Key{kmsg.JoinGroup, kmsg.SyncGroup} {
		j, lossy := newLossyJob(t)
		var mu sync.Mutex
		memberIDs := map[string]bool{}
		lossy.ControlKey(kmsg.SyncGroup.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
			mu.Lock()
			defer mu.Unlock()
			if r, ok := request.(*kmsg.SyncGroupRequest); ok {
				memberIDs[r.MemberID] = true
			}
			return nil, nil, false
		})
		j.createInput(1, ids{0: "a"})
		member := j.start()
		j.awaitCaughtUp()
		lost := lossy.LoseNext(broker.Kind(key), broker.Response)
		j.kafka.GrowTopic(j.input, 2) // which makes it join again
		j.send(ids{1: "a b"})
		j.awaitCaughtUp()
		member.Stop()
		j.wantOutput(ids{0: "a", 1: "b"})
		if !closed(lost) {
			t.Errorf("no %s came to be lost", key.Name())
		}
		mu.Lock()
		if len(memberIDs) != 1 {
			t.Errorf("after a lost %s the member had the ids %v, want one", key.Name(), memberIDs)
		}
		mu.Unlock()
	}
}
