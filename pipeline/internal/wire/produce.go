package wire

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/pool"
)

var errLeftOut = errors.New("the broker's answer leaves the partition out")

// Append signs a batch with no producer, and repeats it until it is written. So it may be written twice.
// The batch stays the caller's.
func (c *Client) Append(ctx context.Context, p Partition, b batch.Batch) (offset int64, err error) {
	b.Sign(batch.NoProducer, -1)
	var pause Backoff
	for {
		outcome := failure(Unsent, p, kerr.LeaderNotAvailable)
		if address := c.Leader(p); address != "" {
			outcome = c.produce(ctx, address, []Write{{Partition: p, Batch: b}})[0]
		}
		if !outcome.Result.Passing() {
			return outcome.Offset, outcome.Err
		}
		if err := c.Wait(ctx, &pause, writing.text, outcome.Err); err != nil {
			return 0, writing.interrupted(err, outcome.Err)
		}
		if err := c.reroute(ctx, p.Topic); err != nil {
			return 0, writing.failed(err)
		}
	}
}

// produce sends one request, once, and returns each write's outcome.
// The writes are for different partitions, and those of a topic are adjacent.
func (c *Client) produce(ctx context.Context, address string, writes []Write) []Outcome {
	outcomes := make([]Outcome, len(writes))
	failAll := func(result Result, cause error) []Outcome {
		for i, w := range writes {
			outcomes[i] = failure(result, w.Partition, cause)
		}
		return outcomes
	}
	request := kmsg.NewPtrProduceRequest()
	if err := c.negotiate(ctx, address, request); Unanswered(err) {
		return failAll(Unsent, err)
	} else if err != nil {
		return failAll(Fatal, err)
	}

	parts, buffer := encodeProduce(request.Version, writes)
	defer pool.Put(buffer)
	e := &exchange{key: request.Key(), parts: parts, allowed: jointLease(writes)}
	response := &kmsg.ProduceResponse{Version: request.Version}
	if err := c.roundTrip(ctx, address, e, response); err != nil && e.sent {
		return failAll(InDoubt, err)
	} else if err != nil {
		return failAll(Unsent, err)
	}
	defer pool.Put(e.response)
	for i, w := range writes {
		if answer := answerFor(response, w.Partition); answer != nil {
			outcomes[i] = outcomeOf(w.Partition, answer)
		} else {
			outcomes[i] = failure(InDoubt, w.Partition, errLeftOut)
		}
	}
	return outcomes
}

// jointLease holds while every write's lease does. It is nil if none has one.
func jointLease(writes []Write) func() bool {
	if !slices.ContainsFunc(writes, func(w Write) bool { return w.Allowed != nil }) {
		return nil
	}
	return func() bool { return !slices.ContainsFunc(writes, func(w Write) bool { return !w.allowed() }) }
}

func answerFor(response *kmsg.ProduceResponse, p Partition) *kmsg.ProduceResponseTopicPartition {
	for _, t := range response.Topics {
		if t.Topic != p.Topic {
			continue
		}
		for i := range t.Partitions {
			if t.Partitions[i].Partition == p.Index {
				return &t.Partitions[i]
			}
		}
	}
	return nil
}

// encodeProduce returns a request with acks=all, in parts. kmsg would copy every batch, but here a large one is a part
// by itself. The other parts lie in the pooled buffer.
func encodeProduce(version int16, writes []Write) (parts [][]byte, buffer []byte) {
	const (
		largestCopied    = 32 << 10 // below this, a copy costs less than a system call
		null, allAcks    = 0xffff, 0xffff
		perRequest       = 26 + len(clientID)
		perWrite, length = 14, 4
	)
	room, topics := perRequest, 0
	for i, w := range writes {
		room += perWrite + len(w.Partition.Topic)
		if len(w.Batch) <= largestCopied {
			room += len(w.Batch)
		}
		if beginsTopic(writes, i) {
			topics++
		}
	}
	big := binary.BigEndian
	buffer = pool.Get(room)[:length] // which must never move, since the parts point into it
	buffer = big.AppendUint16(buffer, uint16(kmsg.Produce))
	buffer = big.AppendUint16(buffer, uint16(version))
	buffer = big.AppendUint32(buffer, uint32(correlations.Add(1)))
	buffer = appendString(buffer, clientID)
	buffer = big.AppendUint16(buffer, null) // the transactional id
	buffer = big.AppendUint16(buffer, allAcks)
	buffer = big.AppendUint32(buffer, brokerTimeoutMillis)
	buffer = big.AppendUint32(buffer, uint32(topics))

	partFrom, uncopied := 0, 0
	for i, w := range writes {
		if beginsTopic(writes, i) {
			buffer = appendString(buffer, w.Partition.Topic)
			buffer = big.AppendUint32(buffer, uint32(sameTopic(writes[i:])))
		}
		buffer = big.AppendUint32(buffer, uint32(w.Partition.Index))
		buffer = big.AppendUint32(buffer, uint32(len(w.Batch)))
		if len(w.Batch) <= largestCopied {
			buffer = append(buffer, w.Batch...)
			continue
		}
		parts = append(parts, buffer[partFrom:], w.Batch)
		partFrom = len(buffer)
		uncopied += len(w.Batch)
	}
	if partFrom < len(buffer) {
		parts = append(parts, buffer[partFrom:])
	}
	big.PutUint32(buffer, uint32(len(buffer)-length+uncopied))
	return parts, buffer
}

func appendString(dst []byte, text string) []byte {
	return append(binary.BigEndian.AppendUint16(dst, uint16(len(text))), text...)
}

func beginsTopic(writes []Write, i int) bool {
	return i == 0 || writes[i].Partition.Topic != writes[i-1].Partition.Topic
}

// sameTopic counts the writes up to the first of another topic.
func sameTopic(writes []Write) int {
	count := 1
	for count < len(writes) && !beginsTopic(writes, count) {
		count++
	}
	return count
}
