package member

import (
	"context"
	"sync"

	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/overuse"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// sharedCount is the count from which a lane tells the other members of an id, in partition scope.
const sharedCount = 8

// tallies shares what a term's lanes know of overused ids: with each other by a board, and with the other members
// and kdedup status through the group's offsets.
type tallies struct {
	group      group.Group
	definition *spec.Definition
	board      overuse.Board

	mu    sync.Mutex
	own   map[int32]bool
	heard map[int32][]overuse.Tally // by lane
}

func newTallies(g group.Group, d *spec.Definition) *tallies {
	return &tallies{group: g, definition: d, own: map[int32]bool{}, heard: map[int32][]overuse.Tally{}}
}

// boardFor is for one of the term's lanes, which posts its own tallies.
func (t *tallies) boardFor(index int32) *overuse.Board {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.own[index] = true
	return &t.board
}

// describe returns what follows the holding in the metadata of one of the term's lanes.
func (t *tallies) describe(l *lane.Lane) string {
	if t.definition.PerPartition {
		return group.DescribeTallies(l.Tallies(sharedCount))
	}
	return group.DescribeTallies(l.Tallies(overuse.Never))
}

// hear puts the other members' tallies on the board, if the lanes need those.
func (t *tallies) hear(ctx context.Context) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.definition.PerPartition || len(t.own) == int(t.definition.Lanes) {
		return nil
	}
	_, shown, err := t.group.Holdings(ctx, t.definition)
	for index, of := range shown {
		if !t.own[index] {
			t.board.Replace(index, t.heard[index], of.Gravest)
			t.heard[index] = of.Gravest
		}
	}
	return err
}
