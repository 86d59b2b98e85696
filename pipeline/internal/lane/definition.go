package lane

import (
	"slices"
	"time"
)

// Definition is what a group was made with. Its state means nothing under any other.
type Definition struct {
	// Epoch is drawn at random when the state is made.
	Epoch   int64  `json:"epoch"`
	Cluster string `json:"cluster"`
	Group   string `json:"group"`
	Input   Topic  `json:"input"`
	Output  Topic  `json:"output"`

	ID           []string      `json:"id"`
	Window       time.Duration `json:"window"`
	PerPartition bool          `json:"per_partition"`
	Lanes        int32         `json:"lanes"`
}

// Topic names one incarnation of a topic.
type Topic struct {
	Name string `json:"name"`
	ID   string `json:"id"`
}

// Home returns the lane that owns an input partition.
func (d *Definition) Home(partition int32) int32 { return partition % d.Lanes }

func (d *Definition) equal(other *Definition) bool {
	return d.Epoch == other.Epoch && d.Cluster == other.Cluster && d.Group == other.Group &&
		d.Input == other.Input && d.Output == other.Output && slices.Equal(d.ID, other.ID) &&
		d.Window == other.Window && d.PerPartition == other.PerPartition && d.Lanes == other.Lanes
}

// Position is how far an input partition has been copied.
type Position struct {
	// Next is the first offset that is not handled yet.
	Next int64 `json:"next"`
	// Clock is the time that the partition has reached, or 0 if that is unknown.
	Clock int64 `json:"clock"`
	// Latest is the highest timestamp so far, not counting how far a stray one lay in the future.
	Latest int64 `json:"latest"`
}
