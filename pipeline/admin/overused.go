package admin

import (
	"maps"
	"slices"

	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// OverusedID is an id that so many different events have had that it counts as none.
type OverusedID struct {
	// ID has one text for each part. It is the producer's: escape it before it reaches a terminal.
	ID []string `json:"id"`
	// First is PARTITION:OFFSET of the kept record that the others were dropped for. It is empty if a rebuild has come since.
	First string `json:"first,omitempty"`
}

// listOverused names each id once, and counts those that the lanes do not show.
func listOverused(d *spec.Definition, lanes map[int32]group.Tallies) (ids []OverusedID, more int) {
	ids = []OverusedID{}
	for _, index := range slices.Sorted(maps.Keys(lanes)) {
		more += lanes[index].Overused
		for _, t := range lanes[index].Gravest {
			if t.Overused {
				ids = append(ids, OverusedID{t.ID.Parts(), spec.Place(t.First)})
				more--
			}
		}
	}
	for _, id := range d.Overused {
		ids = append(ids, OverusedID{ID: id.Parts()})
	}
	slices.SortStableFunc(ids, func(a, b OverusedID) int { return slices.Compare(a.ID, b.ID) })
	return slices.CompactFunc(ids, func(a, b OverusedID) bool { return slices.Equal(a.ID, b.ID) }), more
}
