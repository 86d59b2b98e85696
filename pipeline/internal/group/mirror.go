package group

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// The metadata of the group's offsets. "epoch" is the incarnation.
const (
	metadataVersion = 2
	// For a partition of the input:
	positionFormat = "kdedup/2 epoch=%d clock=%d"
	// These follow, once they are known.
	behindMark = " behind="
	leaderMark = " leader_epoch="
	// For one of the log:
	holdingFormat = "kdedup/2 epoch=%d ids=%d earliest=%d latest=%d forgotten=%d"
	rebuildFormat = "kdedup/2 epoch=%d rebuilding"
	// talliesMark parts a holding from what may follow it.
	talliesMark = "; "
)

// checkVersion refuses a later release's metadata, which would otherwise pass for a stranger's and be overwritten.
func checkVersion(metadata string) error {
	var version int
	if _, err := fmt.Sscanf(metadata, "kdedup/%d", &version); err == nil && version > metadataVersion {
		return &lane.NewerError{Version: version, Known: metadataVersion}
	}
	return nil
}

// upgraded rewrites metadata of version 1, whose fields are the same.
func upgraded(metadata string) string {
	if fields, old := strings.CutPrefix(metadata, "kdedup/1 "); old {
		return "kdedup/2 " + fields
	}
	return metadata
}

// parseMirror is the inverse of [Mirror]. ours is false for an offset that someone else has set.
func parseMirror(offset wire.Committed) (incarnation int64, at spec.Position, ours bool) {
	metadata := upgraded(offset.Metadata)
	fields, epoch, hasLeader := strings.Cut(metadata, leaderMark)
	fields, behind, _ := strings.Cut(fields, behindMark)
	at.Next = offset.Offset
	at.Behind, _ = strconv.ParseInt(behind, 10, 64) // a malformed one fails the comparison below
	if number, _ := strconv.ParseInt(epoch, 10, 32); hasLeader {
		at.Leader = spec.LeaderOf(int32(number))
	}
	_, err := fmt.Sscanf(fields, positionFormat, &incarnation, &at.Clock)
	ours = err == nil && Mirror(incarnation, at).Metadata == metadata
	if metadata != offset.Metadata { // version 1 took seconds for milliseconds
		at.Clock = max(decode.EventTime(at.Clock), 0)
	}
	return incarnation, at, ours
}

// parseHolding is the inverse of [DescribeHolding].
func parseHolding(metadata string) (incarnation int64, h dedup.Holding, ours bool) {
	metadata, _, _ = strings.Cut(upgraded(metadata), talliesMark)
	_, err := fmt.Sscanf(metadata, holdingFormat, &incarnation, &h.IDs, &h.Earliest, &h.Latest, &h.Forgotten)
	return incarnation, h, err == nil && DescribeHolding(incarnation, h) == metadata
}

// namedIncarnation reads the metadata of a lane's offset in its log.
func namedIncarnation(metadata string) (incarnation int64, named bool) {
	if incarnation, _, ours := parseHolding(metadata); ours {
		return incarnation, true
	}
	_, err := fmt.Sscanf(metadata, rebuildFormat, &incarnation)
	return incarnation, err == nil && DescribeRebuild(incarnation) == metadata
}

func (g Group) committed(ctx context.Context, topic string, indexes []int32, stable bool) (map[int32]wire.Committed, error) {
	committed, err := g.Client.Committed(ctx, g.Name, topic, indexes, stable)
	for index, offset := range committed {
		if err := checkVersion(offset.Metadata); err != nil {
			p := wire.Partition{Topic: topic, Index: index}
			return nil, fmt.Errorf("cannot read the offset of group %q in %v: %w", g.Name, p, err)
		}
	}
	return committed, err
}

// AnyIncarnation is for [Group.Mirrored].
const AnyIncarnation = 0

// Mirror is a position as one of the group's offsets. Those are for Kafka's tools, and tell every member each
// partition's clock. They may lag the log, and a run never resumes from them.
func Mirror(incarnation int64, at spec.Position) wire.Committed {
	metadata := fmt.Sprintf(positionFormat, incarnation, at.Clock)
	if at.Behind != 0 {
		metadata += behindMark + strconv.FormatInt(at.Behind, 10)
	}
	if at.Leader != 0 {
		metadata += leaderMark + strconv.Itoa(int(at.Leader.Epoch()))
	}
	return wire.Committed{Offset: at.Next, Metadata: metadata}
}

// Mirrored returns the positions that the group's offsets show, leaving out those that someone else has set.
// With stable, it first waits for transactions of version 1 that are about to change them.
func (g Group) Mirrored(ctx context.Context, input string, indexes []int32, incarnation int64, stable bool) (map[int32]spec.Position, error) {
	committed, err := g.committed(ctx, input, indexes, stable)
	positions := map[int32]spec.Position{}
	for index, offset := range committed {
		if of, at, ours := parseMirror(offset); ours && (of == incarnation || incarnation == AnyIncarnation) {
			positions[index] = at
		}
	}
	return positions, err
}

// DescribeHolding is the metadata of a lane's offset in its log, so that its size can be had without reading it.
func DescribeHolding(incarnation int64, h dedup.Holding) string {
	return fmt.Sprintf(holdingFormat, incarnation, h.IDs, h.Earliest, h.Latest, h.Forgotten)
}

// DescribeRebuild is the metadata of lane 0's offset while a rebuild is beginning an incarnation.
// It has no holding, so that whoever wants one reads the logs, and learns how far the rebuild has come.
func DescribeRebuild(incarnation int64) string { return fmt.Sprintf(rebuildFormat, incarnation) }

// Holdings returns what each lane held when its offset was last committed, and its tallies, for those whose offsets Kafka still has.
func (g Group) Holdings(ctx context.Context, d *spec.Definition) (map[int32]dedup.Holding, map[int32]Tallies, error) {
	committed, err := g.committed(ctx, spec.LogTopic(g.Name), wire.Indexes(d.Lanes), false)
	holdings, tallies := map[int32]dedup.Holding{}, map[int32]Tallies{}
	for index, offset := range committed {
		if incarnation, h, ours := parseHolding(offset.Metadata); ours && incarnation == d.Incarnation {
			holdings[index], tallies[index] = h, parseTallies(offset.Metadata)
		}
	}
	return holdings, tallies, err
}
