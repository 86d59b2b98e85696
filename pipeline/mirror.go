package pipeline

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/kdedup/kdedup/pipeline/internal/lane"
)

// mirrored is [group.Group.Mirrored] for this epoch.
func (s *session) mirrored(ctx context.Context, indexes []int32, stable bool) (map[int32]lane.Position, error) {
	return s.group.Mirrored(ctx, s.config.Input, indexes, s.definition.Epoch, stable)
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
