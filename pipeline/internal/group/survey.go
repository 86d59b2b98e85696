package group

import (
	"context"
	"maps"
	"slices"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// Scan passes visit the committed records in a span of each of some lanes' logs, leaving out any that are deleted meanwhile.
// A record is valid only during its visit, and visits for different lanes may overlap. progress may be nil.
func (g Group) Scan(ctx context.Context, spans map[int32]spec.Span, visit func(index int32, record lane.Record) error, progress func(done, total int64)) error {
	reading := wire.Reading{
		Topic: spec.LogTopic(g.Name), From: map[int32]int64{}, Until: map[int32]int64{},
		Deleted: wire.IgnoreDeleted, Progress: progress,
	}
	for index, span := range spans {
		reading.From[index], reading.Until[index] = span.From, span.To
	}
	reading.Handle = func(chunk wire.Chunk) error {
		return chunk.Each(func(record *batch.Record) error {
			if record.Offset >= spans[chunk.Partition].To {
				return nil
			}
			if err := visit(chunk.Partition, lane.Record{Offset: record.Offset, Value: record.Value}); err != nil {
				return Unreadable(g.logPartition(chunk.Partition), record.Offset, err)
			}
			return nil
		})
	}
	return g.Client.ReadConcurrently(ctx, reading)
}

// Held returns the offsets that some lanes' logs hold, up to a point for [wire.Client.Offsets].
func (g Group) Held(ctx context.Context, indexes []int32, end int64) (map[int32]spec.Span, error) {
	starts, err := g.Client.Offsets(ctx, spec.LogTopic(g.Name), indexes, wire.Start)
	if err != nil {
		return nil, err
	}
	ends, err := g.Client.Offsets(ctx, spec.LogTopic(g.Name), indexes, end)
	held := map[int32]spec.Span{}
	for index, start := range starts {
		held[index] = spec.Span{From: start, To: max(start, ends[index])}
	}
	return held, err
}

// Survey reads lanes' logs to their present ends, each into its survey, waiting for any transaction that is open.
// It returns the offsets that it has read. progress may be nil.
func (g Group) Survey(ctx context.Context, surveys map[int32]*lane.Survey, progress func(done, total int64)) (map[int32]spec.Span, error) {
	return g.survey(ctx, surveys, wire.End, progress)
}

func (g Group) survey(ctx context.Context, surveys map[int32]*lane.Survey, end int64, progress func(done, total int64)) (map[int32]spec.Span, error) {
	held, err := g.Held(ctx, slices.Collect(maps.Keys(surveys)), end)
	if err != nil {
		return nil, err
	}
	return held, g.Scan(ctx, held, func(index int32, record lane.Record) error { return surveys[index].Read(record) }, progress)
}

// Logged reads so many logs, each up to its first open transaction.
func (g Group) Logged(ctx context.Context, logs int32, countIDs bool, progress func(done, total int64)) (Logged, error) {
	surveys := map[int32]*lane.Survey{}
	for index := range logs {
		surveys[index] = new(lane.Survey)
		if countIDs {
			surveys[index].Visit = func(dedup.Event, bool) {}
		}
	}
	held, err := g.survey(ctx, surveys, wire.Stable, progress)
	if err != nil {
		return Logged{}, err
	}
	return Sum(surveys, held), nil
}
