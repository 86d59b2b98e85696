package provision

import (
	"context"
	"fmt"

	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// StartOffsets returns where a start lies in each partition of a topic.
func StartOffsets(ctx context.Context, client *wire.Client, start spec.Start, topic wire.Topic) (map[int32]int64, error) {
	switch start.Kind {
	case spec.StartLatest:
		return client.Offsets(ctx, topic.Name, wire.Indexes(topic.Partitions), wire.Stable)
	case spec.StartAt:
		return OffsetsAt(ctx, client, topic, start.Time)
	case spec.StartAfter:
		return offsetsAfter(ctx, client, topic, start.Group)
	default:
		return client.Offsets(ctx, topic.Name, wire.Indexes(topic.Partitions), wire.Start)
	}
}

// offsetsAfter returns a consumer group's offsets, and the first offset of each partition where it has none.
func offsetsAfter(ctx context.Context, client *wire.Client, topic wire.Topic, group string) (map[int32]int64, error) {
	indexes := wire.Indexes(topic.Partitions)
	offsets, err := client.Offsets(ctx, topic.Name, indexes, wire.Start)
	if err != nil {
		return nil, err
	}
	committed, err := client.Committed(ctx, group, topic.Name, indexes, true)
	if err != nil {
		return nil, err
	}
	if len(committed) == 0 {
		return nil, fmt.Errorf("group %q has no offsets for topic %q: check the name in --start", group, topic.Name)
	}
	for index, at := range committed {
		offsets[index] = at.Offset
	}
	return offsets, nil
}
