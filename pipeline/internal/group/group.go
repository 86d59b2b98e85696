// Package group reads what a kdedup group keeps in Kafka, without joining it.
package group

import (
	"cmp"
	"context"
	"errors"
	"fmt"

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

// Group is one group on one cluster.
type Group struct {
	Client *wire.Client
	Name   string
}

// Definition returns what the group's latest epoch was made with, or nil if it has no state.
//
// The log's first snapshot may be of an earlier epoch: a rebuild can die before its trim, and Kafka forgets a trim if all
// replicas die within a minute of it. So lane 0 is read until a snapshot has the epoch that its offset names, or to its end.
func (g Group) Definition(ctx context.Context) (latest *lane.Definition, err error) {
	topic := LogTopic(g.Name)
	if _, err := g.Client.Topic(ctx, topic); errors.Is(err, wire.ErrNoTopic) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	offsets, err := g.committed(ctx, topic, []int32{0}, false)
	if err != nil {
		return nil, err
	}
	epoch, _, named := parseHolding(offsets[0].Metadata)
	err = g.Client.ReadStable(ctx, topic, []int32{0}, func(chunk wire.Chunk) error {
		return chunk.Each(func(record *batch.Record) error {
			found, err := lane.DefinitionIn(record.Value)
			if err != nil {
				return Unreadable(wire.Partition{Topic: topic}, record.Offset, err)
			}
			if latest = cmp.Or(found, latest); found != nil && named && found.Epoch == epoch {
				return wire.ErrEnough
			}
			return nil
		})
	})
	return latest, err
}

// Unreadable explains a record of an internal topic that is a stranger's, or a later release's.
func Unreadable(p wire.Partition, offset int64, cause error) error {
	err := fmt.Errorf("cannot read offset %d of the internal %v: %w", offset, p, cause)
	if errors.As(cause, new(*lane.NewerError)) {
		return err
	}
	return fmt.Errorf("%w\nthe group's internal topics must be its alone: check --group, or choose another", err)
}
