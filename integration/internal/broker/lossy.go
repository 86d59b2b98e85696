package broker

import (
	"encoding/binary"
	"hash/crc32"
	"net"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdedup/kdedup/internal/fakekafka"
)

// Lossy is kfake behind connections that can lose or hold one of kdedup's requests, or the response to it.
type Lossy struct {
	*kfake.Cluster
	mu    sync.Mutex
	armed *trap
}

// Leg is one half of a request's round trip.
type Leg string

// The two legs.
const (
	Request  Leg = "request"  // the broker has not seen it
	Response Leg = "response" // the broker has acted on it
)

// trap strikes once.
type trap struct {
	match    Match
	leg      Leg
	struck   chan struct{}
	released chan struct{} // nil if the trap hangs up instead of holding
	then     *trap         // armed when this one is set off
}

// StartLossy runs the broker in this process.
func StartLossy() (_ *Lossy, err error) {
	l := new(Lossy)
	listen := func(network, address string) (net.Listener, error) {
		listener, err := net.Listen(network, address)
		return lossyListener{listener, l}, err
	}
	l.Cluster, err = fakekafka.Start(
		kfake.NumBrokers(3), kfake.GroupMinSessionTimeout(minSessionTimeout), kfake.ListenFn(listen))
	return l, err
}

// LoseNext hangs up in place of a leg of kdedup's next request that matches, and then closes the channel.
// It disarms any earlier trap, as HoldNext does.
func (l *Lossy) LoseNext(match Match, leg Leg) (lost <-chan struct{}) {
	next := &trap{match: match, leg: leg, struck: make(chan struct{})}
	l.arm(next)
	return next.struck
}

// LoseInTurn loses a leg of one request, and then a leg of another, which the first loss may have caused.
func (l *Lossy) LoseInTurn(first Match, firstLeg Leg, second Match, secondLeg Leg) (bothLost <-chan struct{}) {
	last := &trap{match: second, leg: secondLeg, struck: make(chan struct{})}
	l.arm(&trap{match: first, leg: firstLeg, struck: make(chan struct{}), then: last})
	return last.struck
}

// HoldNext stops a leg of kdedup's next request that matches, and closes held.
// After release a held request reaches the broker, even if its sender has died.
func (l *Lossy) HoldNext(match Match, leg Leg) (held <-chan struct{}, release func()) {
	next := &trap{match: match, leg: leg, struck: make(chan struct{}), released: make(chan struct{})}
	l.arm(next)
	return next.struck, sync.OnceFunc(func() { close(next.released) })
}

func (l *Lossy) arm(next *trap) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.armed = next
}

// spring returns the trap that a request sets off, if any.
func (l *Lossy) spring(request kmsg.Request) *trap {
	l.mu.Lock()
	defer l.mu.Unlock()
	sprung := l.armed
	if sprung == nil || !sprung.match(request) {
		return nil
	}
	l.armed = sprung.then
	return sprung
}

// RemoveLeader leaves a partition with no leader, for every client, until the handle is removed.
func (l *Lossy) RemoveLeader(topic string, partition int32) *kfake.FaultHandle {
	unlisted := kfake.Fault{
		Keys: []kmsg.Key{kmsg.Metadata}, Topic: topic, Partitions: []int32{partition},
		Err: kerr.LeaderNotAvailable, Count: -1,
	}
	refused := unlisted
	refused.Keys = []kmsg.Key{kmsg.Produce, kmsg.Fetch, kmsg.ListOffsets, kmsg.OffsetForLeaderEpoch, kmsg.DeleteRecords}
	refused.Err = kerr.NotLeaderForPartition
	return l.Fault(unlisted, refused)
}

// IgnoreSequences makes the broker append every batch as if it had no producer id.
func (l *Lossy) IgnoreSequences() {
	l.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if produce, ok := request.(*kmsg.ProduceRequest); ok {
			for _, topic := range produce.Topics {
				for _, partition := range topic.Partitions {
					removeProducer(partition.Records)
				}
			}
		}
		return nil, nil, false
	})
}

// StampRecords gives a topic's batches the broker's time, as LogAppendTime does on Kafka. The topic's settings do
// not show it, and kfake leaves such a batch with a wrong checksum.
func (l *Lossy) StampRecords(topic string) {
	id := l.TopicInfo(topic).TopicID
	l.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if produce, ok := request.(*kmsg.ProduceRequest); ok {
			for _, t := range produce.Topics {
				for _, partition := range t.Partitions {
					if t.Topic == topic || t.TopicID == id {
						markStamped(partition.Records)
					}
				}
			}
		}
		return nil, nil, false
	})
}

// Where some fields of a batch lie.
const atSum, atAttributes, atProducer, atCount = 17, 21, 43, 57

// removeProducer sets a batch's producer id, epoch and sequence to -1.
func removeProducer(batch []byte) {
	for i := atProducer; i < atCount; i++ {
		batch[i] = 0xff
	}
	sum(batch)
}

// markStamped sets the attribute by which kfake gives a batch its own time.
func markStamped(batch []byte) {
	const logAppendTime = 0x08
	batch[atAttributes+1] |= logAppendTime
	sum(batch)
}

func sum(batch []byte) {
	binary.BigEndian.PutUint32(batch[atSum:], crc32.Checksum(batch[atAttributes:], crc32.MakeTable(crc32.Castagnoli)))
}
