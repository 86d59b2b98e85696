package provision

import (
	"errors"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

func batchIn(request kmsg.Request) batch.Batch {
	return request.(*kmsg.ProduceRequest).Topics[0].Partitions[0].Records
}

// is matches the batches with an epoch and a sequence.
func is(epoch int16, sequence int32) func(kmsg.Request) bool {
	return func(request kmsg.Request) bool {
		return batchIn(request).ProducerEpoch() == epoch && batchIn(request).BaseSequence() == sequence
	}
}

// ignoreProducer makes the broker append the batches that match, unchecked and without their producer.
func (r *rig) ignoreProducer(matches func(kmsg.Request) bool) {
	r.cluster.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if matches(request) {
			batchIn(request).Sign(batch.NoProducer, -1)
		}
		return nil, nil, false
	})
}

func (r *rig) refuse(matches func(kmsg.Request) bool, refusal *kerr.Error, count int) {
	r.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, When: matches, Err: refusal, Count: count})
}

func (r *rig) claimEnd(end int64) {
	r.cluster.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.cluster.KeepControl()
		response := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{
			{Topic: inboxTopic, Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: end}}},
		}
		return response, nil, true
	})
}

func (r *rig) countTrials() *kfake.FaultHandle {
	return r.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.InitProducerID}, Observe: true, Count: -1})
}

func TestAnUnsoundBrokerIsRefusedByName(t *testing.T) {
	for want, spoil := range map[string]func(*rig){
		"refuses a new producer's first batch": func(r *rig) { r.refuse(is(0, 0), kerr.UnknownProducerID, -1) },
		"takes a stale sequence":               func(r *rig) { r.ignoreProducer(is(0, 1)) },
		"refuses the next sequence":            func(r *rig) { r.refuse(is(0, 2), kerr.OutOfOrderSequenceNumber, -1) },
		"refuses an epoch":                     func(r *rig) { r.refuse(is(1, 0), kerr.InvalidProducerEpoch, -1) },
		"takes a batch of an old epoch":        func(r *rig) { r.ignoreProducer(is(0, 4)) },
		"does not show a producer's batches":   func(r *rig) { r.ignoreProducer(is(0, 2)) },
		"does not show":                        func(r *rig) { r.claimEnd(0) },
		"lacks a request":                      func(r *rig) { r.claimEnd(-1) },
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.site.Job.Lanes = 1
			spoil(r)
			_, err := r.site.SetUp(r.ctx)
			broker := r.site.Client.Leader(wire.Partition{Topic: inboxTopic})
			wantError(t, err, fmt.Sprintf("the broker at %s cannot deliver each record exactly once: it %s", broker, want))
		})
	}
}

func TestABrokerWithoutOffsetForLeaderEpochIsRefused(t *testing.T) {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.OffsetForLeaderEpoch.Int16(), -1)
	r := newRig(t, kfake.MaxVersions(versions))
	_, err := r.site.SetUp(r.ctx)
	wantError(t, err, "speaks none of the versions 3-4 of OffsetForLeaderEpoch")
}

func TestASoundBrokerPassesInOneTrial(t *testing.T) {
	r := newRig(t)
	trials := r.countTrials()
	r.setUp()
	if trials.Hits() != 1 {
		t.Fatalf("%d trials", trials.Hits())
	}
}

func TestAPassingFaultRepeatsTheTrialWithANewProducer(t *testing.T) {
	const faults = mostBreaches + 1
	for step, matches := range []func(kmsg.Request) bool{is(0, 0), is(0, 1), is(0, 2), is(1, 0), is(0, 4)} {
		for name, disturb := range map[string]func(*rig){
			"not the leader":     func(r *rig) { r.refuse(matches, kerr.NotLeaderForPartition, faults) },
			"appended, but late": func(r *rig) { r.refuse(matches, kerr.RequestTimedOut, faults) },
			"no answer": func(r *rig) {
				for range faults {
					r.cluster.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
						return nil, errors.New("hang up"), matches(request)
					})
				}
			},
		} {
			t.Run(fmt.Sprint(name, " at step ", step), func(t *testing.T) {
				r := newRig(t)
				trials := r.countTrials()
				disturb(r)
				r.setUp()
				if trials.Hits() != faults+1 {
					t.Fatalf("%d trials", trials.Hits())
				}
			})
		}
	}
}

func TestABrokerThatForgetsOneProducerIsNotRefused(t *testing.T) {
	r := newRig(t)
	forgotten := 0
	r.ignoreProducer(func(request kmsg.Request) bool {
		if is(0, 1)(request) {
			forgotten++
		}
		return is(0, 1)(request) && forgotten == 1
	})
	r.setUp()
}

func TestTheCheckNamesAMissingRightOrAWrongClock(t *testing.T) {
	for want, fault := range map[string]kfake.Fault{
		"IdempotentWrite":             {Keys: []kmsg.Key{kmsg.InitProducerID}, Err: kerr.ClusterAuthorizationFailed},
		"needs Write on that topic":   {Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.TopicAuthorizationFailed},
		"refuses this machine's time": {Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.InvalidTimestamp},
	} {
		r := newRig(t)
		r.cluster.Fault(fault)
		_, err := r.site.SetUp(r.ctx)
		wantError(t, err, want)
	}
}

// keepOnlyLastLeaders makes the brokers say that no partition has a leader but the last of each topic.
func (r *rig) keepOnlyLastLeaders() {
	client, err := kgo.NewClient(kgo.SeedBrokers(r.cluster.ListenAddrs()...))
	must(r.t, err)
	defer client.Close()
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(r.ctx, client)
	must(r.t, err)
	for _, topic := range metadata.Topics {
		for i, p := range topic.Partitions {
			if int(p.Partition) < len(topic.Partitions)-1 {
				topic.Partitions[i].Leader = -1
			}
		}
	}
	r.cluster.ControlKey(kmsg.Metadata.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.cluster.KeepControl()
		response := *metadata
		response.Version = request.GetVersion()
		return &response, nil, true
	})
}

func TestTheChecksOfEveryStartWaitForNoLeaderlessPartition(t *testing.T) {
	r := newRig(t)
	found := r.setUp().Wanted
	r.keepOnlyLastLeaders()
	trials := r.countTrials()
	input, wanted, err := r.site.MeetInput(r.ctx)
	must(t, err)
	_, err = r.site.neededEnds(r.ctx, input.Topic)
	must(t, errors.Join(err, r.site.ProvideTopics(r.ctx, input, &wanted, &found), r.site.checkBrokers(r.ctx)))
	if trials.Hits() != 1 {
		t.Fatalf("%d trials", trials.Hits())
	}
}
