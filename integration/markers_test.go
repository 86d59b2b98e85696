package integration

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// lostMarker makes kfake act as Kafka does once it has dropped the marker of the first transaction on a topic of one
// partition (KAFKA-20734): the records show as open until the producer next ends a transaction that includes the topic.
type lostMarker struct {
	topic string
	// By the coordinator's account:
	state         string
	timeoutMillis int32

	mu                          sync.Mutex
	lost                        *kmsg.EndTxnRequest
	included, described, mended bool
	story                       []string // from the loss to the mending
}

func (l *lostMarker) answer(request kmsg.Request) kmsg.Response {
	l.mu.Lock()
	defer l.mu.Unlock()
	open := l.lost != nil && !l.mended
	switch r := request.(type) {
	case *kmsg.AddPartitionsToTxnRequest:
		l.included = slices.ContainsFunc(r.Topics, func(t kmsg.AddPartitionsToTxnRequestTopic) bool { return t.Topic == l.topic })
	case *kmsg.EndTxnRequest:
		switch {
		case l.included && open:
			l.mended, l.story = true, append(l.story, map[bool]string{true: "commit", false: "abort"}[r.Commit])
		case open && l.state == "Ongoing" && r.Commit && len(l.story) == 0 && l.described:
			l.mended, l.story = true, []string{"resume"}
		case l.included && l.lost == nil:
			l.lost = r
		}
		l.included = false
	case *kmsg.ProduceRequest:
		if open && r.TransactionID != nil {
			l.story = append(l.story, "write")
		}
	case *kmsg.InitProducerIDRequest:
		if open && r.TransactionalID != nil {
			l.story = append(l.story, fmt.Sprint("fence/", r.TransactionTimeoutMillis))
		}
	case *kmsg.ListOffsetsRequest:
		if open && r.IsolationLevel == 1 {
			return l.stableOffsets(r)
		}
	case *kmsg.DescribeTransactionsRequest:
		if l.described = open; open {
			return &kmsg.DescribeTransactionsResponse{TransactionStates: []kmsg.DescribeTransactionsResponseTransactionState{
				{State: l.state, TimeoutMillis: l.timeoutMillis, ProducerID: l.lost.ProducerID, ProducerEpoch: l.lost.ProducerEpoch},
			}}
		}
	case *kmsg.DescribeProducersRequest:
		if open {
			producer := kmsg.DescribeProducersResponseTopicPartitionActiveProducer{ProducerID: l.lost.ProducerID, ProducerEpoch: int32(l.lost.ProducerEpoch)}
			partition := kmsg.DescribeProducersResponseTopicPartition{ActiveProducers: []kmsg.DescribeProducersResponseTopicPartitionActiveProducer{producer}}
			return &kmsg.DescribeProducersResponse{Topics: []kmsg.DescribeProducersResponseTopic{
				{Topic: l.topic, Partitions: []kmsg.DescribeProducersResponseTopicPartition{partition}},
			}}
		}
	}
	return nil
}

// stableOffsets holds the topic at its first record, and shows the others in the request as stable throughout.
func (l *lostMarker) stableOffsets(request *kmsg.ListOffsetsRequest) kmsg.Response {
	response, concerned := new(kmsg.ListOffsetsResponse), false
	for _, t := range request.Topics {
		partition := kmsg.ListOffsetsResponseTopicPartition{Offset: 1 << 40}
		if t.Topic == l.topic {
			partition.Offset, concerned = 0, true
		}
		response.Topics = append(response.Topics, kmsg.ListOffsetsResponseTopic{Topic: t.Topic, Partitions: []kmsg.ListOffsetsResponseTopicPartition{partition}})
	}
	if !concerned {
		return nil
	}
	return response
}

func (l *lostMarker) wantStory(t *testing.T, want string) {
	t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	if got := strings.Join(l.story, " "); got != want {
		t.Errorf("after the loss came %q, want %q", got, want)
	}
}

func newJobLosingAMarker(t *testing.T, state string, timeoutMillis int32) (*job, *lostMarker) {
	t.Helper()
	lossy := startLossy(t)
	j := newJobOn(t, lossy.ListenAddrs())
	marker := &lostMarker{topic: j.output, state: state, timeoutMillis: timeoutMillis}
	lossy.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		lossy.KeepControl()
		response := marker.answer(request)
		if response != nil {
			response.SetVersion(request.GetVersion())
		}
		return response, nil, response != nil
	})
	return j, marker
}

func TestALostMarkerGetsItsOwnOutcomeOrStopsTheRun(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		state         string
		timeoutMillis int32
		want          string
	}{
		"committed": {"CompleteCommit", 60_000, "fence/59999 commit"},
		"aborted":   {"CompleteAbort", 60_000, "fence/59998 abort"},
		"committed, and fenced by a member that died": {"Empty", 59_999, "fence/59999 commit"},
		"aborted, and fenced by a member that died":   {"Empty", 59_998, "fence/59998 abort"},
		"half mended by a member that died":           {"Ongoing", 59_999, "resume"},
		"unknown":                                     {"Empty", 60_000, "fence/60000"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j, marker := newJobLosingAMarker(t, c.state, c.timeoutMillis)
			j.createInput(1, ids{0: "a"})
			member := j.start()
			j.awaitCaughtUp()
			j.send(ids{0: "a b"})
			if name == "unknown" {
				member.WantFailure("lost the marker", j.output, "kafka-transactions.sh", "--repair-from")
			} else {
				j.awaitCaughtUp()
				member.Stop()
				j.wantOutput(ids{0: "a b"})
			}
			marker.wantStory(t, c.want)
		})
	}
}

func TestARunToTheEndDoesNotEndWithAMarkerLost(t *testing.T) {
	t.Parallel()
	j, marker := newJobLosingAMarker(t, "CompleteCommit", 60_000)
	j.createInput(1, ids{0: "a"})
	j.runToEnd()
	marker.wantStory(t, "fence/59999 commit")
}
