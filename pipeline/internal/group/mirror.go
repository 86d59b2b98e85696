package group

import (
	"context"
	"fmt"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// The metadata of the group's offsets: for a partition of the input, and for one of the log.
const (
	metadataVersion = 1
	positionFormat  = "kdedup/1 epoch=%d clock=%d"
	holdingFormat   = "kdedup/1 epoch=%d ids=%d earliest=%d latest=%d forgotten=%d"
)

// checkVersion refuses a later release's metadata, which would otherwise pass for a stranger's and be overwritten.
func checkVersion(metadata string) error {
	var version int
	if _, err := fmt.Sscanf(metadata, "kdedup/%d", &version); err == nil && version > metadataVersion {
		return &lane.NewerError{Version: version, Known: metadataVersion}
	}
	return nil
}

// parseMirror is the inverse of [Mirror]. ours is false for an offset that someone else has set.
func parseMirror(offset wire.Committed) (epoch int64, at lane.Position, ours bool) {
	at.Next = offset.Offset
	_, err := fmt.Sscanf(offset.Metadata, positionFormat, &epoch, &at.Clock)
	return epoch, at, err == nil && Mirror(epoch, at).Metadata == offset.Metadata
}

// parseHolding is the inverse of [DescribeHolding].
func parseHolding(metadata string) (epoch int64, h dedup.Holding, ours bool) {
	_, err := fmt.Sscanf(metadata, holdingFormat, &epoch, &h.IDs, &h.Earliest, &h.Latest, &h.Forgotten)
	return epoch, h, err == nil && DescribeHolding(epoch, h) == metadata
}

func (g Group) committed(ctx context.Context, topic string, indexes []int32, stable bool) (map[int32]wire.Committed, error) {
	committed, err := g.Client.Committed(ctx, g.Name, topic, indexes, stable)
	for index, offset := range committed {
		if err := checkVersion(offset.Metadata); err != nil {
			return nil, fmt.Errorf("cannot read the offset of group %q in %v: %w", g.Name, wire.Partition{Topic: topic, Index: index}, err)
		}
	}
	return committed, err
}

// AnyEpoch is for [Group.Mirrored].
const AnyEpoch = 0

// Mirror is a position as one of the group's offsets. Those are for Kafka's tools, and tell every member each
// partition's clock. A run never resumes from them.
func Mirror(epoch int64, at lane.Position) wire.Committed {
	return wire.Committed{Offset: at.Next, Metadata: fmt.Sprintf(positionFormat, epoch, at.Clock)}
}

// Mirrored returns the positions that the group's offsets show, leaving out those that someone else has set.
func (g Group) Mirrored(ctx context.Context, input string, indexes []int32, epoch int64, stable bool) (map[int32]lane.Position, error) {
	committed, err := g.committed(ctx, input, indexes, stable)
	positions := map[int32]lane.Position{}
	for index, offset := range committed {
		if of, at, ours := parseMirror(offset); ours && (of == epoch || epoch == AnyEpoch) {
			positions[index] = at
		}
	}
	return positions, err
}

// DescribeHolding is the metadata of a lane's offset in its log, so that its size can be had without reading it.
func DescribeHolding(epoch int64, h dedup.Holding) string {
	return fmt.Sprintf(holdingFormat, epoch, h.IDs, h.Earliest, h.Latest, h.Forgotten)
}

// Holdings returns what each lane held at its last commit, for those whose offsets Kafka still has.
func (g Group) Holdings(ctx context.Context, d *lane.Definition) (map[int32]dedup.Holding, error) {
	committed, err := g.committed(ctx, LogTopic(g.Name), wire.Indexes(d.Lanes), false)
	holdings := map[int32]dedup.Holding{}
	for index, offset := range committed {
		if epoch, h, ours := parseHolding(offset.Metadata); ours && epoch == d.Epoch {
			holdings[index] = h
		}
	}
	return holdings, err
}
