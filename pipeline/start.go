package pipeline

import (
	"fmt"
	"strings"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// Start is where a new group begins in the partitions that exist then. The zero value is the input's first record.
type Start struct{ point spec.Start }

// StartEarliest begins at the input's first record.
func StartEarliest() Start { return Start{spec.Start{Kind: spec.StartEarliest}} }

// StartLatest begins after the input's last committed record.
func StartLatest() Start { return Start{spec.Start{Kind: spec.StartLatest}} }

// StartAt begins at each partition's first record with a timestamp of t or later.
func StartAt(t time.Time) Start {
	return Start{spec.Start{Kind: spec.StartAt, Time: max(t.UnixMilli(), 0)}}
}

// StartAfter begins at the committed offsets of another consumer group.
func StartAfter(group string) Start { return Start{spec.Start{Kind: spec.StartAfter, Group: group}} }

// UnmarshalText reads earliest, latest, group:NAME, a time in RFC 3339, or a date, which stands for midnight UTC.
func (s *Start) UnmarshalText(text []byte) error {
	switch group, isGroup := strings.CutPrefix(string(text), "group:"); {
	case string(text) == "earliest":
		*s = StartEarliest()
	case string(text) == "latest":
		*s = StartLatest()
	case isGroup && group != "":
		*s = StartAfter(group)
	default:
		at, err := time.Parse(time.RFC3339, string(text))
		if err != nil {
			at, err = time.Parse(time.DateOnly, string(text))
		}
		if err != nil {
			return fmt.Errorf("%q is not earliest, latest, group:NAME, or a time with its zone such as 2027-01-31T08:00:00Z", text)
		}
		*s = StartAt(at)
	}
	return nil
}
