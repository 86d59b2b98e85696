package integration

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdedup/kdedup/integration/internal/broker"
)

// lostMarker makes kfake act as Kafka does once it has dropped the marker of the first transaction on a topic of one
// partition (KAFKA-20734): the records show as open until the producer next ends a transaction that includes the topic.
type lostMarker struct {
	topic string
	state string // of that transaction, by its coordinator's account

	mu               sync.Mutex
	lost             *kmsg.EndTxnRequest
	included, mended bool
	story            []string // from the loss to the mending
}

func (l *lostMarker) answer(request kmsg.Request) kmsg.Response {
	l.mu.Lock()
	defer l.mu.Unlock()
	open := l.lost != nil && !l.mended
	switch r := request.(type) {
	case *kmsg.AddPartitionsToTxnRequest:
		l.included = slices.ContainsFunc(r.Topics, func(t kmsg.AddPartitionsToTxnRequestTopic) bool { return t.Topic == l.topic })
	case *kmsg.EndTxnRequest:
		if l.included && open {
			l.mended, l.story = true, append(l.story, map[bool]string{true: "commit", false: "abort"}[r.Commit])
		} else if l.included && l.lost == nil {
			l.lost = r
		}
		l.included = false
	case *kmsg.ProduceRequest:
		if open && r.TransactionID != nil {
			l.story = append(l.story, "write")
		}
	case *kmsg.InitProducerIDRequest:
		if open && r.TransactionalID != nil {
			l.story = append(l.story, "fence")
		}
	case *kmsg.ListOffsetsRequest:
		if open && r.IsolationLevel == 1 {
			return l.stableOffsets(r)
		}
	case *kmsg.DescribeTransactionsRequest:
		if open {
			return &kmsg.DescribeTransactionsResponse{TransactionStates: []kmsg.DescribeTransactionsResponseTransactionState{
				{State: l.state, ProducerID: l.lost.ProducerID, ProducerEpoch: l.lost.ProducerEpoch},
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

func TestALostMarkerGetsItsOwnOutcomeOrStopsTheRun(t *testing.T) {
	t.Parallel()
	for state, want := range map[string]string{"CompleteCommit": "fence commit", "CompleteAbort": "fence abort", "Empty": "fence"} {
		t.Run(state, func(t *testing.T) {
			t.Parallel()
			lossy, err := broker.StartLossy()
			check(t, err)
			t.Cleanup(lossy.Close)
			j := newJobOn(t, lossy.ListenAddrs())
			marker := &lostMarker{topic: j.output, state: state}
			lossy.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
				lossy.KeepControl()
				response := marker.answer(request)
				if response != nil {
					response.SetVersion(request.GetVersion())
				}
				return response, nil, response != nil
			})
			j.createInput(1, ids{0: "a"})
			member := j.start()
			j.awaitCaughtUp()
			j.send(ids{0: "a b"})
			if state == "Empty" {
				member.WantFailure("lost the marker", j.output, "kafka-transactions.sh", "--repair-from")
			} else {
				j.awaitCaughtUp()
				member.Stop()
				j.wantOutput(ids{0: "a b"})
			}
			marker.mu.Lock()
			defer marker.mu.Unlock()
			if got := strings.Join(marker.story, " "); got != want {
				t.Errorf("after the loss came %q, want %q", got, want)
			}
		})
	}
}
