// Package group reads what a kdedup group keeps in Kafka, without joining it.
package group

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// LogTopic names the topic that holds a group's state.
func LogTopic(group string) string { return group + ".kdedup-log" }

// InboxTopic names the topic that carries a group's claims and answers.
func InboxTopic(group string) string { return group + ".kdedup-inbox" }

// RebuildProtocol begins the name of the protocol with which a rebuild joins the group.
const RebuildProtocol = "kdedup-rebuild-"

// CheckName refuses a name from which those of the internal topics cannot be made.
func CheckName(group string) error {
	return wire.CheckName("--group", group, wire.LongestTopic-len(InboxTopic("")))
}

// Group is one group on one cluster.
type Group struct {
	Client *wire.Client
	Name   string
}

// Definition returns what the group was made with, or nil if it has no state.
// It reads the log's first snapshot. That is of the latest epoch, unless a rebuild was stopped before its trim.
func (g Group) Definition(ctx context.Context) (found *lane.Definition, err error) {
	topic := LogTopic(g.Name)
	if _, err := g.Client.Topic(ctx, topic); errors.Is(err, wire.ErrNoTopic) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	err = g.Client.ReadStable(ctx, topic, []int32{0}, func(chunk wire.Chunk) error {
		return chunk.Each(func(record *batch.Record) (err error) {
			if found, err = lane.DefinitionIn(record.Value); err != nil {
				return Unreadable(wire.Partition{Topic: topic}, record.Offset, err)
			} else if found != nil {
				return wire.ErrEnough
			}
			return nil
		})
	})
	return found, err
}

// Unreadable explains a record of an internal topic that is a stranger's, or a later release's.
func Unreadable(p wire.Partition, offset int64, cause error) error {
	err := fmt.Errorf("cannot read offset %d of the internal %v: %w", offset, p, cause)
	if errors.As(cause, new(*lane.NewerError)) {
		return err
	}
	return fmt.Errorf("%w\nthe group's internal topics must be its alone: check --group, or choose another", err)
}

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
		if survey.Definition != nil && survey.Definition.Epoch == logged.Definition.Epoch {
			maps.Copy(logged.Positions, survey.Positions)
			logged.Rebuilding, logged.Holdings[index], found = logged.Rebuilding || survey.Rebuilding, survey.Holding(), found+1
		}
	}
	logged.Complete = found > 0 && found == logged.Definition.Lanes
	return logged, err
}
