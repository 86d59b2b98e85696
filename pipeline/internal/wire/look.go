package wire

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/pool"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

var (
	looking = task{kmsg.Fetch, "look at what was delivered"}

	errUnreplicated = errors.New("its last batches are not replicated yet")
	errNoEnd        = fmt.Errorf("%w: its leader does not say where its log ends", errors.ErrUnsupported)
)

// Look returns who wrote each batch of a partition, from an offset to the end of the leader's log. That end includes
// batches that are not replicated yet, so Look waits for them. All that it returns is the word of one leader epoch.
func (c *Client) Look(ctx context.Context, p Partition, from int64) (sight spec.Sight, err error) {
	const mostEvasions = 10
	evasions := 0
	again := func(err error) bool {
		if errors.Is(err, errNoEnd) {
			evasions++
			return evasions < mostEvasions
		}
		return worthRepeating(err) || isAny(err, kerr.OffsetOutOfRange, kerr.UnknownServerError)
	}
	err = c.retry(ctx, looking, again, func() error {
		// A deposed leader that has not heard of it would answer under its old epoch, so the route is always fresh.
		if err := c.reroute(ctx, p.Topic); err != nil {
			return err
		}
		sight, err = c.lookOnce(ctx, p, c.route(p), from)
		if err != nil {
			return &PartitionError{p, err}
		}
		return nil
	})
	return sight, err
}

func (c *Client) lookOnce(ctx context.Context, p Partition, at route, from int64) (spec.Sight, error) {
	if at.address == "" {
		return spec.Sight{}, kerr.LeaderNotAvailable
	}
	end, err := c.logEnd(ctx, p, at)
	if err != nil {
		return spec.Sight{}, err
	}
	sight := spec.Sight{End: end}
	var pause Backoff
	for next := from; next < end; {
		reached, err := c.lookFurther(ctx, p, at, next, &sight)
		if errors.Is(err, kerr.OffsetOutOfRange) {
			reached, err = c.startAbove(ctx, p, next)
		}
		if err != nil {
			return spec.Sight{}, err
		}
		if reached > next {
			next, pause = reached, Backoff{}
		} else if err := c.Wait(ctx, &pause, looking.text, &PartitionError{p, errUnreplicated}); err != nil {
			return spec.Sight{}, err
		}
	}
	return sight, nil
}

// logEnd asks where the leader's own epoch ends. ListOffsets would give only the high watermark.
func (c *Client) logEnd(ctx context.Context, p Partition, at route) (int64, error) {
	ends, err := c.epochEnds(ctx, at.address, p.Topic, []epochQuery{{index: p.Index, leader: at.epoch, of: at.epoch}})
	switch end := ends[p.Index]; {
	case err != nil:
		return 0, err
	case end.err != nil || end.known():
		return end.offset, end.err
	}
	return 0, errNoEnd
}

// lookFurther adds one fetch to a sight, and returns the offset to fetch next.
func (c *Client) lookFurther(ctx context.Context, p Partition, at route, from int64, sight *spec.Sight) (int64, error) {
	request := uncommittedFetch(p, at, from)
	request.MaxWaitMillis, request.MinBytes = int32(longPoll.Milliseconds()), 1
	response, frame, err := sendFramed[*kmsg.FetchResponse](ctx, c, at.address, request)
	if err != nil {
		return 0, err
	}
	defer pool.Put(frame)
	data, err := soleData(response)
	if err != nil {
		return 0, err
	}
	for next := from; ; {
		var b batch.Batch
		b, data, err = batch.Cut(data)
		if b == nil {
			return next, err
		}
		if err := b.Check(); err != nil {
			return 0, b.Describe(err)
		}
		if b.NextOffset() > next && b.BaseOffset() < sight.End {
			sight.Batches = appendSeen(sight.Batches, b)
		}
		next = max(next, b.NextOffset())
	}
}

// startAbove returns where a partition begins, if that explains why it does not have an offset.
func (c *Client) startAbove(ctx context.Context, p Partition, offset int64) (int64, error) {
	starts, err := c.Offsets(ctx, p.Topic, []int32{p.Index}, Start)
	if err == nil && starts[p.Index] <= offset {
		return 0, kerr.OffsetOutOfRange
	}
	return starts[p.Index], err
}

// appendSeen joins a batch to the one before it, if it goes on from there in both offsets and sequences.
func appendSeen(batches []spec.Seen, b batch.Batch) []spec.Seen {
	seen := spec.Seen{
		Span:     Span{From: b.BaseOffset(), To: b.NextOffset()},
		Producer: b.ProducerID(), Epoch: b.ProducerEpoch(), Sequence: b.BaseSequence(),
	}
	if b.Control() {
		seen.Producer, seen.Epoch, seen.Sequence = batch.NoProducer.ID, batch.NoProducer.Epoch, -1
	}
	if len(batches) > 0 {
		last := &batches[len(batches)-1]
		sameWriter := last.Producer == seen.Producer && last.Epoch == seen.Epoch
		if sameWriter && last.To == seen.From && int64(last.Sequence)+last.To-last.From == int64(seen.Sequence) {
			last.To = seen.To
			return batches
		}
	}
	return append(batches, seen)
}

// CheckRead returns an error that names the right if this principal may not read a topic. It waits for no leader,
// since any broker checks rights before it looks for the partition.
func (c *Client) CheckRead(ctx context.Context, topic string) error {
	p := Partition{topic, 0}
	ask := func(ctx context.Context, address string) error {
		response, err := send[*kmsg.FetchResponse](ctx, c, address, uncommittedFetch(p, route{epoch: -1}, math.MaxInt64))
		if err != nil {
			return err
		}
		if _, err := soleData(response); Forbidden(err) {
			return err
		}
		return nil
	}
	return c.retry(ctx, task{kmsg.Fetch, fmt.Sprintf("read topic %q", topic)}, worthRepeating, func() error {
		return c.atAnyBroker(ctx, ask)
	})
}

// uncommittedFetch is a read_uncommitted fetch of one partition, which does not wait.
func uncommittedFetch(p Partition, at route, from int64) *kmsg.FetchRequest {
	const bytes = 7 << 19 // so that the response fits a pooled buffer of 4 MiB
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.CurrentLeaderEpoch = p.Index, from, at.epoch
	wanted.PartitionMaxBytes = bytes
	request := kmsg.NewPtrFetchRequest()
	request.MaxBytes, request.SessionEpoch = bytes, -1 // -1 asks for no fetch session
	request.Topics = []kmsg.FetchRequestTopic{
		{Topic: p.Topic, TopicID: at.topicID, Partitions: []kmsg.FetchRequestTopicPartition{wanted}},
	}
	return request
}

// soleData returns the batches in the answer to a fetch of one partition. A throttled answer has none.
func soleData(response *kmsg.FetchResponse) ([]byte, error) {
	if len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
		return nil, kerr.ErrorForCode(response.ErrorCode)
	}
	fetched := &response.Topics[0].Partitions[0]
	return fetched.RecordBatches, kerr.ErrorForCode(fetched.ErrorCode)
}
