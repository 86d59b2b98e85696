package pipeline

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// mirror is a position as one of the group's offsets. Those are for Kafka's tools, and tell every member each
// partition's clock. Positions are never resumed from them.
func mirror(epoch int64, at lane.Position) wire.Committed {
	return wire.Committed{Offset: at.Next, Metadata: fmt.Sprintf("%s%d", mirrorPrefix(epoch), at.Clock)}
}

func mirrorPrefix(epoch int64) string { return fmt.Sprintf("kdedup/1 epoch=%d clock=", epoch) }

// mirrored returns the positions that the group's offsets show, leaving out those that someone else has set.
func (s *session) mirrored(ctx context.Context, indexes []int32, stable bool) (map[int32]lane.Position, error) {
	committed, err := s.client.Committed(ctx, s.config.Group, s.config.Input, indexes, stable)
	positions, prefix := map[int32]lane.Position{}, mirrorPrefix(s.definition.Epoch)
	for index, offset := range committed {
		digits, ours := strings.CutPrefix(offset.Metadata, prefix)
		if clock, err := strconv.ParseInt(digits, 10, 64); ours && err == nil {
			positions[index] = lane.Position{Next: offset.Offset, Clock: clock}
		}
	}
	return positions, err
}

// checkMirror sets right the group's offsets where they are not the lanes' positions.
func (s *session) checkMirror(ctx context.Context) error {
	if len(s.workers) == 0 {
		return nil
	}
	indexes := slices.Sorted(maps.Keys(s.workers))
	shown, err := s.mirrored(ctx, indexes, true)
	if err != nil {
		return err
	}
	var wrong []int32
	for _, index := range indexes {
		home := s.workers[index].home
		at, known := home.Position(index)
		if mirrored, ok := shown[index]; known && (!ok || mirrored.Next != at.Next) {
			wrong = append(wrong, index)
			home.Advance(index, at)
		}
	}
	if wrong != nil {
		s.log.Warn("the group's offsets have expired or were moved from outside; resuming from the group's own record",
			"partitions", fmt.Sprint(wrong))
		s.committer.notify()
	}
	return nil
}
