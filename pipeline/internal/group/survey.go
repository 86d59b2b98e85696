package group

import (
	"context"
	"maps"
	"slices"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// Survey reads lanes' logs to their present ends, each into its survey, waiting for any transaction that is open.
// progress may be nil.
func (g Group) Survey(ctx context.Context, surveys map[int32]*lane.Survey, progress func(done, total int64)) (err error) {
	reading := wire.Reading{Topic: LogTopic(g.Name), Deleted: wire.IgnoreDeleted, Progress: progress}
	indexes := slices.Collect(maps.Keys(surveys))
	if reading.From, err = g.Client.Offsets(ctx, reading.Topic, indexes, wire.Start); err != nil {
		return err
	}
	if reading.Until, err = g.Client.Offsets(ctx, reading.Topic, indexes, wire.End); err != nil {
		return err
	}
	reading.Handle = func(chunk wire.Chunk) error {
		return chunk.Each(func(record *batch.Record) error {
			if err := surveys[chunk.Partition].Read(record.Value); err != nil {
				return Unreadable(wire.Partition{Topic: reading.Topic, Index: chunk.Partition}, record.Offset, err)
			}
			return nil
		})
	}
	return g.Client.ReadConcurrently(ctx, reading)
}

// Logged is what the logs say of a group's latest epoch.
type Logged struct {
	// Definition is nil if no log has a snapshot.
	Definition *lane.Definition
	Rebuilding bool
	Positions  map[int32]lane.Position
	Holdings   map[int32]dedup.Holding // by lane, if the ids were counted
	// Complete says that no lane's log is missing, so that a partition with no position has never been read.
	Complete bool
}

// Logged reads all the logs, of which the topic has so many.
func (g Group) Logged(ctx context.Context, logs int32, countIDs bool, progress func(done, total int64)) (Logged, error) {
	surveys := map[int32]*lane.Survey{}
	for index := range logs {
		if surveys[index] = new(lane.Survey); countIDs {
			surveys[index].Visit = func(dedup.Event, bool) {}
		}
	}
	err := g.Survey(ctx, surveys, progress)
	logged := Logged{Positions: map[int32]lane.Position{}, Holdings: map[int32]dedup.Holding{}}
	var found int32
	for index := range logs { // every epoch has the low lanes, so the first with a snapshot has the latest
		survey := surveys[index]
		if logged.Definition == nil {
			logged.Definition = survey.Definition
		}
		if survey.Definition != nil && survey.Definition.Epoch == logged.Definition.Epoch && index < logged.Definition.Lanes {
			maps.Copy(logged.Positions, survey.Positions)
			logged.Rebuilding, logged.Holdings[index], found = logged.Rebuilding || survey.Rebuilding, survey.Holding(), found+1
		}
	}
	logged.Complete = found > 0 && found == logged.Definition.Lanes
	return logged, err
}
