package audit

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/kdedup/kdedup/pipeline"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/spill"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// source is the part of a topic that is audited. It can be read more than once.
type source struct {
	name      string
	topic     wire.Topic
	compacted bool
	ranges    []Range         // by partition
	skipped   map[int32]int64 // by partition, the offsets that skipTo has left out
	// suspect, if set, picks the records that a run may have made dead letters of, besides those with no id.
	suspect func(*batch.Record) bool
	// read hands over each partition's stretches in order. Calls for different partitions may overlap.
	read func(ctx context.Context, handle func(stretch) error) error
}

// stretch is all the committed data in some offsets of a partition, or else says that they were deleted.
type stretch struct {
	partition int32
	Range
	batches []batch.Batch
	deleted bool
}

// cluster opens sources.
type cluster struct {
	*wire.Client
	*job
}

// withCluster runs an audit, and then releases its connections and files.
func withCluster[Report any](ctx context.Context, config Config, audit func(cluster) (*Report, error)) (*Report, error) {
	j, err := newJob(ctx, config, spill.Usual)
	if err != nil {
		return nil, err
	}
	defer j.space.Close()
	client, err := wire.Connect(ctx, j.Brokers, j.Security, j.Logger)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	report, err := audit(cluster{client, j})
	if err != nil && ctx.Err() != nil {
		return nil, fmt.Errorf("stopped before there was a report: %w", context.Cause(ctx))
	}
	return report, err
}

// topic looks a topic up. flag is where its name came from.
func (c cluster) topic(ctx context.Context, flag, name string) (wire.Topic, error) {
	topic, err := c.Topic(ctx, name)
	if errors.Is(err, wire.ErrNoTopic) {
		return topic, fmt.Errorf("topic %q does not exist: check %s and --brokers", name, flag)
	}
	return topic, err
}

// open returns all that a topic holds now, up to a point for [wire.Client.Offsets].
func (c cluster) open(ctx context.Context, flag, name string, end int64) (*source, error) {
	topic, err := c.topic(ctx, flag, name)
	if err != nil {
		return nil, err
	}
	settings, err := c.Settings(ctx, name)
	if wire.Forbidden(err) {
		c.Logger.Warn("may not read the topic's settings; if it is compacted, pass --scope partition", "topic", name)
	} else if err != nil {
		return nil, err
	}
	s := &source{name: name, topic: topic, compacted: wire.Compacts(settings)}
	starts, err := c.Offsets(ctx, name, wire.Indexes(topic.Partitions), wire.Start)
	if err != nil {
		return nil, err
	}
	ends, err := c.Offsets(ctx, name, wire.Indexes(topic.Partitions), end)
	for p := range topic.Partitions {
		s.ranges = append(s.ranges, Range{starts[p], max(starts[p], ends[p])})
	}
	s.read = func(ctx context.Context, handle func(stretch) error) error { return c.read(ctx, s, handle) }
	return s, err
}

// openInput also settles the scope, as a run would.
func (c cluster) openInput(ctx context.Context) (*source, error) {
	input, err := c.open(ctx, "--input", c.Input, wire.Stable)
	switch {
	case err != nil:
		return nil, err
	case input.compacted && c.Scope == pipeline.ScopeTopic:
		return nil, fmt.Errorf("topic %q is compacted, and a run would refuse --scope topic on it: use --scope partition", c.Input)
	case input.compacted:
		c.Scope = pipeline.ScopePartition
	case c.Scope == "":
		c.Scope = pipeline.ScopeTopic
	}
	return input, nil
}

func (c cluster) read(ctx context.Context, s *source, handle func(stretch) error) error {
	deletedBelow := make([]atomic.Int64, len(s.ranges)) // set by the fetcher, which runs ahead of handle
	reading := wire.Reading{
		Topic: s.name, From: map[int32]int64{}, Until: map[int32]int64{},
		Deleted: func(partition int32, gone wire.Span) error {
			deletedBelow[partition].Store(gone.To)
			return nil
		},
		Handle: func(chunk wire.Chunk) error {
			defer chunk.Release()
			return handle(stretch{
				partition: chunk.Partition, Range: Range{chunk.From, min(chunk.To, s.ranges[chunk.Partition].To)},
				batches: chunk.Batches, deleted: len(chunk.Batches) == 0 && chunk.To <= deletedBelow[chunk.Partition].Load(),
			})
		},
	}
	for p, r := range s.ranges {
		reading.From[int32(p)], reading.Until[int32(p)] = r.From, r.To
	}
	return c.ReadConcurrently(ctx, reading)
}

// skipTo leaves out what lies before some partitions' offsets.
func (s *source) skipTo(offsets map[int32]int64) {
	s.skipped = map[int32]int64{}
	for p, r := range s.ranges {
		s.ranges[p].From = min(max(r.From, offsets[int32(p)]), r.To)
		s.skipped[int32(p)] = s.ranges[p].From - r.From
	}
}

func (s *source) offsets() (sum int64) {
	for _, r := range s.ranges {
		sum += r.To - r.From
	}
	return sum
}

// each visits the stretch's records in one of its batches.
func (s *stretch) each(b batch.Batch, visit func(*batch.Record) error) error {
	return b.Each(s.From, func(record *batch.Record) error {
		if record.Offset >= s.To {
			return nil
		}
		return visit(record)
	})
}
