package wire

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// NoEpoch stands for a leader epoch that is not known.
const NoEpoch int32 = -1

// Mark is a place in a partition, with what it takes to tell whether the records before it are still the same.
type Mark struct {
	Next  int64
	Epoch int32 // the leader epoch of the last batch before Next, or NoEpoch
}

// Diverged returns the point of divergence of each partition that no longer has everything below its mark, as after
// an unclean leader election. What it holds from that offset on is not what was read there.
//
// Like Kafka's consumer (KIP-320), it asks the leader where the mark's epoch ends. If the mark or the broker has no
// epochs, only a log that still ends below the mark shows, and its end is the point.
func (c *Client) Diverged(ctx context.Context, topic string, at map[int32]Mark) (map[int32]int64, error) {
	if err := c.reroute(ctx, topic); err != nil { // a deposed leader would still vouch for its own log
		return nil, err
	}
	var mu sync.Mutex
	ends := map[int32]int64{}
	var untold []int32
	ask := func(address string, topics map[string][]int32, report func(Partition, error)) error {
		var queries []epochQuery
		for _, index := range topics[topic] {
			queries = append(queries, queryFor(index, at[index].Epoch, c.route(Partition{topic, index})))
		}
		answers := c.vouch(ctx, address, topic, queries)
		mu.Lock()
		defer mu.Unlock()
		for index, end := range answers {
			report(Partition{topic, index}, end.err)
			if end.known() {
				ends[index] = end.offset
			} else if end.err == nil {
				untold = append(untold, index)
			}
		}
		return nil
	}
	what := task{kmsg.OffsetForLeaderEpoch, "check that no records were lost"}
	if err := c.atLeaders(ctx, what, partitionsOf(topic, slices.Collect(maps.Keys(at))), ask); err != nil {
		return nil, err
	}
	watermarks, err := c.Offsets(ctx, topic, untold, End)
	if err != nil {
		return nil, err
	}
	maps.Copy(ends, watermarks)
	maps.DeleteFunc(ends, func(index int32, end int64) bool { return end >= at[index].Next })
	return ends, nil
}

// epochQuery asks a partition's leader where an epoch ends in its log.
type epochQuery struct {
	index      int32
	leader, of int32 // the epoch that the leader must have, and the one that is asked about
}

// queryFor asks about the leader's own epoch, which ends with its log, if the last one read is not known.
func queryFor(index, last int32, at route) epochQuery {
	if last < 0 {
		last = at.epoch
	}
	return epochQuery{index: index, leader: at.epoch, of: last}
}

// epochEnd is the highest epoch in a log that is not above the one asked about, and the first offset past it.
type epochEnd struct {
	epoch  int32
	offset int64
	err    error
}

var untoldEnd = epochEnd{epoch: NoEpoch, offset: -1}

func (e epochEnd) known() bool { return e.err == nil && e.offset >= 0 }

// vouch has an answer to each query, which is untoldEnd if the broker has no epochs or lacks the request.
func (c *Client) vouch(ctx context.Context, address, topic string, queries []epochQuery) map[int32]epochEnd {
	answers := map[int32]epochEnd{}
	var asked []epochQuery
	for _, q := range queries {
		switch {
		case q.leader < 0:
			answers[q.index] = untoldEnd
		case q.leader < q.of: // its log may be short only because it is deposed
			answers[q.index] = epochEnd{err: fmt.Errorf("%w (records of leader epoch %d were read, and the leader has %d)",
				kerr.FencedLeaderEpoch, q.of, q.leader)}
		default:
			asked = append(asked, q)
		}
	}
	if len(asked) == 0 {
		return answers
	}
	ends, err := c.epochEnds(ctx, address, topic, asked)
	for _, q := range asked {
		end := ends[q.index]
		if err != nil {
			end.err = err
		}
		if errors.Is(end.err, errors.ErrUnsupported) || isAny(end.err, kerr.UnsupportedVersion) {
			end = untoldEnd
		}
		answers[q.index] = end
	}
	return answers
}

// epochEnds makes one request. Unless that fails, it has an answer to each query.
func (c *Client) epochEnds(ctx context.Context, address, topic string, queries []epochQuery) (map[int32]epochEnd, error) {
	ends := map[int32]epochEnd{}
	asked := kmsg.OffsetForLeaderEpochRequestTopic{Topic: topic}
	for _, q := range queries {
		ends[q.index] = epochEnd{err: kerr.LeaderNotAvailable} // if the response leaves it out
		asked.Partitions = append(asked.Partitions, kmsg.OffsetForLeaderEpochRequestTopicPartition{
			Partition: q.index, CurrentLeaderEpoch: q.leader, LeaderEpoch: q.of,
		})
	}
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID = -1 // a consumer
	request.Topics = []kmsg.OffsetForLeaderEpochRequestTopic{asked}
	response, err := send[*kmsg.OffsetForLeaderEpochResponse](ctx, c, address, request)
	if err != nil {
		return nil, err
	}
	for _, t := range response.Topics {
		for _, result := range t.Partitions {
			if _, wanted := ends[result.Partition]; wanted {
				ends[result.Partition] = epochEnd{result.LeaderEpoch, result.EndOffset, kerr.ErrorForCode(result.ErrorCode)}
			}
		}
	}
	return ends, nil
}
