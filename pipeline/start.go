package pipeline

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// Start is where a new group begins in the partitions that exist then. The zero value is the input's first record.
type Start struct {
	given bool
	point int64 // for wire.Offsets
	group string
}

// StartEarliest begins at the input's first record.
func StartEarliest() Start { return Start{given: true, point: wire.Start} }

// StartLatest begins after the input's last committed record.
func StartLatest() Start { return Start{given: true, point: wire.Stable} }

// StartAt begins at each partition's first record with a timestamp of t or later.
func StartAt(t time.Time) Start { return Start{given: true, point: max(t.UnixMilli(), 0)} }

// StartAfter begins at the committed offsets of another consumer group.
func StartAfter(group string) Start { return Start{given: true, group: group} }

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

// offsets returns where each partition of the input begins.
func (s Start) offsets(ctx context.Context, client *wire.Client, input wire.Topic) (map[int32]int64, error) {
	indexes := wire.Indexes(input.Partitions)
	if s.point >= 0 && s.given && s.group == "" {
		return offsetsAt(ctx, client, input, s.point)
	}
	point := int64(wire.Start)
	if s.point == wire.Stable {
		point = wire.Stable
	}
	offsets, err := client.Offsets(ctx, input.Name, indexes, point)
	if err != nil || s.group == "" {
		return offsets, err
	}
	committed, err := client.Committed(ctx, s.group, input.Name, indexes, true)
	if err == nil && len(committed) == 0 {
		err = fmt.Errorf("group %q has no offsets for topic %q: check the name in --start", s.group, input.Name)
	}
	for index, at := range committed {
		offsets[index] = at.Offset
	}
	return offsets, err
}

func offsetsAt(ctx context.Context, client *wire.Client, topic wire.Topic, millis int64) (map[int32]int64, error) {
	// The ends come first, so that a record which arrives between the two questions is not passed over.
	offsets, err := client.Offsets(ctx, topic.Name, wire.Indexes(topic.Partitions), wire.Stable)
	if err != nil {
		return nil, err
	}
	found, err := client.Offsets(ctx, topic.Name, wire.Indexes(topic.Partitions), millis)
	for index, offset := range found {
		if offset >= 0 {
			offsets[index] = offset
		}
	}
	return offsets, err
}
