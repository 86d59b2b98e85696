package integration

import (
	"errors"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdedup/kdedup/integration/internal/broker"
)

// newLossyJob is on a kfake of its own, whichever the shared broker is, so that a test can step in at any request.
func newLossyJob(t *testing.T) (*job, *broker.Lossy) {
	t.Helper()
	lossy, err := broker.StartLossy()
	check(t, err)
	t.Cleanup(lossy.Close)
	return newJobOn(t, lossy.ListenAddrs()), lossy
}

func closed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

func (j *job) awaitTrap(what string, struck <-chan struct{}) {
	j.t.Helper()
	j.await(what, func() error {
		if !closed(struck) {
			return errors.New("none came")
		}
		return nil
	})
}

// sendAndHold sends events, and returns once a leg of the request that matches is being held.
func (j *job) sendAndHold(lossy *broker.Lossy, spelt ids, match broker.Match, leg broker.Leg) (release func()) {
	j.t.Helper()
	held, release := lossy.HoldNext(match, leg)
	j.t.Cleanup(release)
	j.send(spelt)
	j.awaitTrap("a "+string(leg)+" to hold", held)
	return release
}

// refusedWrites fails every Produce to a topic, until it is removed.
func refusedWrites(topic string, refusal *kerr.Error) kfake.Fault {
	return kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: topic, Err: refusal, Count: -1}
}

func (j *job) awaitHits(fault *kfake.FaultHandle, count int) {
	j.t.Helper()
	j.await(fmt.Sprintf("%d requests to meet the fault", count), func() error {
		if hits := fault.Hits(); hits < count {
			return fmt.Errorf("%d did", hits)
		}
		return nil
	})
}
