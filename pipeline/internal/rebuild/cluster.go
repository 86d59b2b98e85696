package rebuild

import (
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// Cluster is what [Logs] needs of Kafka, as the group's only member. Each call blocks until it is done.
type Cluster interface {
	// Confirm fails unless the rebuild is still the group's member.
	Confirm() error
	// Held returns the offsets that each of so many logs holds below its first open transaction, and whether any has one.
	Held(logs int32) (held map[int32]spec.Span, open bool, err error)
	// Scan passes visit the committed records in spans of the logs, waiting for transactions that are open there.
	// Visits for different logs may overlap.
	Scan(spans map[int32]spec.Span, visit func(index int32, record lane.Record) error) error
	// Fence shuts out the members of version 1 that wrote to so many logs, and ends their transactions.
	Fence(logs int32) error
	Log(index int32) lane.Log
	Trim(index int32, below int64) error

	Sleep(d time.Duration) error
	// Look shows a target from an offset on. A target whose topic is gone has nothing.
	Look(target plan.Target, from int64) (spec.Sight, error)

	// Announce sets lane 0's offset, with metadata that names an incarnation as being rebuilt.
	Announce(incarnation, offset int64) error
	// Publish sets all the group's offsets. ends is by lane.
	Publish(incarnation int64, positions map[int32]spec.Position, ends []End) error
}

// End is a lane after its last commit.
type End struct {
	Offset  int64
	Holding dedup.Holding
}
