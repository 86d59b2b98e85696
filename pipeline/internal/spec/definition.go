// Package spec has the words that all of the pipeline shares: what a group is, what a member was asked to do,
// and a type for each concept. It does nothing.
//
// A source is one partition of the input, and has that partition's number.
package spec

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/murmur3"

	"github.com/kdedup/kdedup/dedup"
)

// Definition is what a group was made with. Its state means nothing under any other.
type Definition struct {
	// Incarnation is drawn at random when the group is made, and again by each rebuild.
	Incarnation int64  `json:"epoch"`
	Cluster     string `json:"cluster"`
	Group       string `json:"group"`
	Input       Topic  `json:"input"`
	Output      Topic  `json:"output"`

	ID           []string      `json:"id"`
	Window       time.Duration `json:"window"`
	PerPartition bool          `json:"per_partition"`
	Lanes        int32         `json:"lanes"`

	// Rebuilt says that a rebuild began this incarnation, so that earlier ones may lie in front of it in the logs.
	Rebuilt bool `json:"rebuilt,omitempty"`
	// Start holds the input offsets at which this incarnation began. Other partitions begin at zero.
	Start map[int32]int64 `json:"start,omitempty"`
	// Began holds, if the incarnation is a rebuilt one, what [Definition.FirstStart] returns.
	Began map[int32]int64 `json:"began,omitempty"`
	// Repair is set if the incarnation begins by reading old input again.
	Repair *Repair `json:"repair,omitempty"`
	// Repaired holds the input offsets below which a repair, of this incarnation or an earlier one, may have appended records.
	Repaired map[int32]int64 `json:"repaired,omitempty"`
	// Overused lists, in order, the ids that are no ids from the incarnation's start. Its lanes may find more.
	Overused []dedup.ID `json:"overused,omitempty"`
}

// Repair describes the run whose mistakes an incarnation makes good.
type Repair struct {
	// ID is that run's rule, or nil if it is not known.
	ID []string `json:"id,omitempty"`
	// Until holds the offsets that it had reached.
	Until map[int32]int64 `json:"until"`
}

// FirstStart returns the input offsets from which the group has copied, in this incarnation or an earlier one.
// They are zero where that is not known.
func (d *Definition) FirstStart() map[int32]int64 {
	if d.Rebuilt {
		return d.Began
	}
	return d.Start
}

// IsOverused reports whether an id is in Overused.
func (d *Definition) IsOverused(id dedup.ID) bool {
	_, found := slices.BinarySearchFunc(d.Overused, id, slices.Compare)
	return found
}

// RepairUntil returns the offset below which a partition is being read again, or zero.
func (d *Definition) RepairUntil(partition int32) int64 {
	if d.Repair == nil {
		return 0
	}
	return d.Repair.Until[partition]
}

// Repairing reports whether some partition has not yet passed where the repaired run had come.
func (d *Definition) Repairing(positions map[int32]Position) bool {
	if d.Repair != nil {
		for partition, until := range d.Repair.Until {
			if positions[partition].Next < until {
				return true
			}
		}
	}
	return false
}

// adoptedBase puts the records that a rebuild found delivered before all input, and keeps their order.
const adoptedBase = -1 << 62

// Adopted returns the origin under which a delivered record is remembered.
func Adopted(partition int32, offset int64) dedup.Origin {
	return dedup.Origin{Partition: partition, Offset: adoptedBase + offset}
}

// Delivered is the inverse of Adopted. It returns an origin in the input as Kafka has it, and false.
func Delivered(origin dedup.Origin) (_ dedup.Origin, adopted bool) {
	if origin.Offset < 0 {
		origin.Offset -= adoptedBase
		return origin, true
	}
	origin.Offset = InKafka(origin.Offset)
	return origin, false
}

// Place spells an origin as PARTITION:OFFSET, with "output:" in front if a rebuild found the record there.
func Place(origin dedup.Origin) string {
	at, adopted := Delivered(origin)
	place := fmt.Sprintf("%d:%d", at.Partition, at.Offset)
	if adopted {
		return "output:" + place
	}
	return place
}

// Topic names a topic, and tells it from others that have had the name.
type Topic struct {
	Name string `json:"name"`
	ID   string `json:"id"`
}

// Home returns the lane that owns an input partition.
func (d *Definition) Home(partition int32) int32 { return partition % d.Lanes }

// Scope is as --scope spells it.
func (d *Definition) Scope() string {
	if d.PerPartition {
		return "partition"
	}
	return "topic"
}

// Owner returns the lane that decides an id of an input partition.
func (d *Definition) Owner(partition int32, id dedup.ID) int32 {
	if d.PerPartition {
		return d.Home(partition)
	}
	return LaneOf(id, d.Lanes)
}

// LaneOf returns the lane that owns an id in topic scope. Stored state depends on it, so it can never change.
func LaneOf(id dedup.ID, lanes int32) int32 {
	return int32(murmur3.Sum64(id) >> 32 * uint64(lanes) >> 32)
}

// NewIncarnation returns the definition under an incarnation of its own.
func (d Definition) NewIncarnation() *Definition {
	d.Incarnation = 1 + rand.Int64N(1<<52) // which JSON's numbers hold exactly
	return &d
}

// Equal reports whether state that was made under one definition is valid under the other.
func (d *Definition) Equal(other *Definition) bool {
	return d.Incarnation == other.Incarnation && d.Cluster == other.Cluster && d.Group == other.Group &&
		d.Input == other.Input && d.Output == other.Output && slices.Equal(d.ID, other.ID) &&
		d.Window == other.Window && d.PerPartition == other.PerPartition && d.Lanes == other.Lanes
}
