package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	readCommitted = 1
	// firstWithTopicIDs is the version from which a fetch has ids in place of topics' names.
	firstWithTopicIDs = 13
	partitionBytes    = 1 << 20
	longPoll          = 500 * time.Millisecond
	// pace keeps a reader that has caught up from making a request for every record.
	pace = time.Millisecond
	// starving is how long a partition with data may be passed over for its rank.
	starving = 2 * time.Second
)

// fetchBytes leaves room for the next response while one is worked on. It is a little under a power of two,
// so that the response with its headers fits a pooled buffer.
func (r *reader) fetchBytes() int {
	size := min(r.memory()/2, 8<<20) >> r.timeouts.Load()
	if p := r.client.pulse; p != nil && !p.behind() {
		size = 0 // so that jobs which all find a backlog at once do not each take the whole budget
	}
	return max(size, partitionBytes) / 8 * 7
}

// fetch makes one request, and hands on what it brings. Partitions that may do better next time go into failed.
func (r *reader) fetch(ctx context.Context, address string, led []*cursor, failed map[Partition]error) error {
	began := time.Now()
	request := r.request(led)
	limit := int(request.MaxBytes)
	response, bytes, err := sendFramed[*kmsg.FetchResponse](ctx, r.client, address, request)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if took := time.Since(began); took >= requestTimeout { // perhaps the link is too slow for so much
		r.timeouts.Store(min(r.timeouts.Load()+1, 3))
	} else if took < longPoll && len(bytes) > limit/2 {
		r.timeouts.Store(0)
	}
	if err != nil {
		failed[led[0].Partition] = err
		return nil
	}
	shared := newFrame(bytes, r.budget)
	defer shared.release()
	cursors := make(map[int32]*cursor, len(led))
	for _, c := range led {
		cursors[c.Index] = c
	}
	caughtUp, hadRoom := true, len(bytes) < limit-partitionBytes
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			fetched := &topic.Partitions[i]
			c := cursors[fetched.Partition]
			if c == nil {
				continue
			}
			before := c.next
			if err := r.take(ctx, c, fetched, shared, failed); err != nil {
				return err
			}
			hasMore := c.next < fetched.LastStableOffset
			caughtUp = caughtUp && (!hasMore || c.next == before)
			if c.next > before || !hasMore {
				c.served = began
			} else if hadRoom {
				c.served = time.Time{} // its next batch is over the limit, which only a request's first partition may pass
			}
		}
	}
	if caughtUp {
		return Sleep(ctx, pace-time.Since(began))
	}
	r.client.pulse.noteBehind()
	return nil
}

func (r *reader) request(led []*cursor) *kmsg.FetchRequest {
	type ranked struct {
		*cursor
		rank int64
	}
	order := make([]ranked, len(led))
	for i, c := range led {
		order[i] = ranked{cursor: c}
		if time.Since(c.served) > starving {
			order[i].rank = math.MinInt64
		} else if r.Rank != nil {
			order[i].rank = r.Rank(c.Index)
		}
	}
	slices.SortFunc(order, func(a, b ranked) int { return cmp.Or(cmp.Compare(a.rank, b.rank), a.served.Compare(b.served)) })

	limit := r.fetchBytes()
	topic := kmsg.FetchRequestTopic{Topic: r.Topic, TopicID: led[0].topicID}
	for _, c := range order {
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.FetchOffset, p.CurrentLeaderEpoch = c.Index, c.next, c.epoch
		p.PartitionMaxBytes = int32(max(partitionBytes, limit/2/len(led)))
		topic.Partitions = append(topic.Partitions, p)
	}
	request := waitingFetch(limit)
	request.Topics = []kmsg.FetchRequestTopic{topic}
	return request
}

// waitingFetch is a read_committed fetch, of no topic yet, that waits for a first record.
func waitingFetch(limit int) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.MaxWaitMillis, request.MinBytes, request.MaxBytes = int32(longPoll.Milliseconds()), 1, int32(limit)
	request.IsolationLevel, request.SessionEpoch = readCommitted, -1 // -1 asks for no fetch session
	return request
}

// take moves a cursor over its part of a response.
func (r *reader) take(ctx context.Context, c *cursor, fetched *kmsg.FetchResponseTopicPartition, shared *frame, failed map[Partition]error) error {
	var chunks []Chunk
	err := kerr.ErrorForCode(fetched.ErrorCode)
	switch {
	case errors.Is(err, kerr.OffsetOutOfRange):
		gap := Chunk{Span: Span{From: c.next}, Epoch: NoEpoch}
		if gap.To, err = r.afterGap(ctx, c); err != nil {
			return err
		}
		if !gap.Empty() {
			chunks = []Chunk{gap}
		}
	case err != nil:
		failed[c.Partition] = err
		return nil //nolint:nilerr // the loop judges what is in failed
	default:
		newest := NoEpoch
		if r.Diverged != nil {
			newest = c.epoch
		}
		if chunks, err = committedChunks(fetched, c.next, newest); err != nil {
			return &PartitionError{c.Partition, err}
		}
	}
	for _, chunk := range chunks {
		chunk.Partition, chunk.Stable, chunk.Fetched = c.Index, fetched.LastStableOffset, time.Now()
		chunk.frame = shared.share()
		if err := r.handOn(c, chunk); err != nil || c.stopped {
			return err
		}
	}
	return nil
}

// handOn moves a cursor over one chunk.
func (r *reader) handOn(c *cursor, chunk Chunk) error {
	r.client.Stir()
	c.next = chunk.To
	c.trail.extend(chunk.Epoch, chunk.From)
	until, bounded := r.Until[c.Index]
	if r.Progress != nil {
		r.Progress(r.done.Add(min(chunk.To, until)-chunk.From), r.total)
	}
	err := r.Handle(chunk)
	c.stopped = errors.Is(err, ErrEnough) || (bounded && c.next >= until)
	if errors.Is(err, ErrEnough) {
		return nil
	}
	return err
}

// OutOfRangeError is a place to read from that the partition does not have.
type OutOfRangeError struct {
	Partition Partition
	Offset    int64
	Held      Span
}

func (e *OutOfRangeError) Error() string {
	if e.Offset < e.Held.From {
		return fmt.Sprintf("offsets %d-%d of %v were deleted before they were read", e.Offset, e.Held.From-1, e.Partition)
	}
	return fmt.Sprintf("%v ends at offset %d, but was read up to %d: Kafka has lost records that it had acknowledged",
		e.Partition, e.Held.To, e.Offset)
}

// Held returns the range of offsets that a partition holds.
func (c *Client) Held(ctx context.Context, p Partition) (Span, error) {
	starts, err := c.Offsets(ctx, p.Topic, []int32{p.Index}, Start)
	if err != nil {
		return Span{}, err
	}
	ends, err := c.Offsets(ctx, p.Topic, []int32{p.Index}, End)
	return Span{From: starts[p.Index], To: ends[p.Index]}, err
}

// afterGap returns where to go on when the broker does not have the cursor's offset.
func (r *reader) afterGap(ctx context.Context, c *cursor) (int64, error) {
	if _, err := r.client.Topic(ctx, r.Topic); err != nil { // a topic that was made again has the better explanation
		return 0, err
	}
	held, err := r.client.Held(ctx, c.Partition)
	switch {
	case err != nil:
		return 0, err
	case c.next < held.From && r.Deleted != nil:
		return held.From, r.Deleted(c.Index, Span{From: c.next, To: held.From})
	case c.next >= held.From && r.Diverged != nil:
		return c.next, r.revalidate(ctx, c)
	case c.next < held.From || c.next > held.To:
		return 0, &OutOfRangeError{c.Partition, c.next, held}
	}
	return c.next, nil
}
