package group

import (
	"context"

	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// MarkOf takes a position in Kafka's offsets.
func MarkOf(at spec.Position) wire.Mark { return wire.Mark{Next: at.Next, Epoch: at.Leader.Epoch()} }

// Diverged returns, for each position that is of records which the input has lost, the offset from which it has others.
func (g Group) Diverged(ctx context.Context, input string, positions map[int32]spec.Position) (map[int32]int64, error) {
	marks := map[int32]wire.Mark{}
	for source, at := range positions {
		marks[source] = MarkOf(at)
	}
	return g.Client.Diverged(ctx, input, marks)
}
