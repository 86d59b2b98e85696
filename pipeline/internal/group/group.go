// Package group reaches what a kdedup group keeps in Kafka, its logs and its offsets, without joining it.
package group

import (
	"context"
	"errors"
	"fmt"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// RebuildProtocol begins the name of the protocol with which a rebuild joins the group.
const RebuildProtocol = "kdedup-rebuild-"

// Group is one group on one cluster.
type Group struct {
	Client *wire.Client
	Name   string
}

// Definition returns what the group's latest incarnation was made with, or nil if it has no state.
//
// The log's first snapshot may be of an earlier incarnation: a rebuild can die before its trim, and Kafka forgets a trim
// if all replicas die within a minute of it. So lane 0 is read until it reaches the incarnation that its offset names,
// or to its end. That is right only because whoever begins an incarnation names it there before writing its snapshot.
func (g Group) Definition(ctx context.Context) (*spec.Definition, error) {
	log := g.logPartition(0)
	if _, err := g.Client.Topic(ctx, log.Topic); errors.Is(err, wire.ErrNoTopic) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	offsets, err := g.committed(ctx, log.Topic, []int32{0}, false)
	if err != nil {
		return nil, err
	}
	incarnation, named := namedIncarnation(offsets[0].Metadata)
	var survey lane.Survey
	err = g.Client.ReadStable(ctx, log.Topic, []int32{0}, func(chunk wire.Chunk) error {
		return chunk.Each(func(record *batch.Record) error {
			if err := survey.Read(lane.Record{Offset: record.Offset, Value: record.Value}); err != nil {
				return Unreadable(log, record.Offset, err)
			}
			if named && survey.Definition != nil && survey.Definition.Incarnation == incarnation {
				return wire.ErrEnough
			}
			return nil
		})
	})
	return survey.Definition, err
}

func (g Group) logPartition(index int32) wire.Partition {
	return wire.Partition{Topic: spec.LogTopic(g.Name), Index: index}
}

// Unreadable explains a record of an internal topic that is a stranger's, or a later release's.
func Unreadable(p wire.Partition, offset int64, cause error) error {
	err := fmt.Errorf("cannot read offset %d of the internal %v: %w", offset, p, cause)
	if errors.As(cause, new(*lane.NewerError)) {
		return err
	}
	return fmt.Errorf("%w\nthe group's internal topics must be its alone: check --group, or choose another", err)
}
