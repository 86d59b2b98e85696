package member

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/engine"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

const (
	backlogCheckInterval = 10 * time.Minute
	// backlogPatience keeps a partition with no leader from holding a check up.
	backlogPatience = 3 * time.Second
)

// backlog warns when a compacted input has gone unread for longer than it keeps tombstones.
// Kafka may then have removed one whose key's earlier record is delivered, and that key stays in the output for good.
type backlog struct {
	env        Env
	definition *spec.Definition
	settings   *settings
	notices    *notices
}

// earliest takes a source's shown position if it is behind, since the lanes may have moved on since the term began.
func earliest(own, shown map[int32]spec.Position) map[int32]spec.Position {
	for source, at := range own {
		if was, known := shown[source]; known && was.Next < at.Next {
			own[source] = was
		}
	}
	return own
}

func (b *backlog) watch(ctx context.Context, positions func() map[int32]spec.Position) error {
	for {
		if err := wire.Sleep(ctx, backlogCheckInterval); err != nil {
			return err
		}
		b.check(ctx, positions())
	}
}

// check does what it can. A fault that lasts will stop the reading of the input too.
func (b *backlog) check(ctx context.Context, positions map[int32]spec.Position) {
	ctx, cancel := context.WithTimeout(ctx, backlogPatience)
	defer cancel()
	review, err := b.settings.since(ctx, time.Time{})
	if err != nil || !review.Compacted {
		return
	}
	horizon := b.env.Meter.wall.now() - review.Tombstones.Milliseconds()
	if b.madeAfter(ctx, horizon) {
		return
	}
	var overdue []int32
	oldest := horizon
	for source, since := range b.unreadSince(ctx, positions) {
		if since > 0 && since < horizon {
			overdue, oldest = append(overdue, source), min(oldest, since)
		}
	}
	if len(overdue) == 0 {
		return
	}
	slices.Sort(overdue)
	b.notices.show(engine.Notice{
		Level: slog.LevelWarn,
		Text: "the compacted input has gone unread for longer than it keeps tombstones, so keys that were deleted meanwhile " +
			"may stay in the output; compare the two topics' keys, and raise the input's delete.retention.ms",
		Attrs: []slog.Attr{
			slog.String("topic", b.env.Job.Input), slog.Any("partitions", overdue),
			slog.Time("since", time.UnixMilli(oldest).UTC()), slog.Duration("keeps_tombstones", review.Tombstones),
		},
	})
}

// madeAfter reports a group that is too young to have missed a tombstone, however old the records that it reads are.
func (b *backlog) madeAfter(ctx context.Context, millis int64) bool {
	first, found := b.firsts(ctx, b.env.Job.LogTopic(), map[int32]int64{0: 0})[0]
	return found && !b.definition.Rebuilt && first.offset == 0 && first.time > millis
}

// unreadSince dates the first unread offset of each source that has delivered something, and has more.
func (b *backlog) unreadSince(ctx context.Context, positions map[int32]spec.Position) map[int32]int64 {
	from := map[int32]int64{}
	for source, at := range positions {
		if at.Next > b.definition.Start[source] || (b.definition.Rebuilt && at.Next > 0) {
			from[source] = at.Next
		}
	}
	since := map[int32]int64{}
	for source, first := range b.firsts(ctx, b.env.Job.Input, from) {
		since[source] = first.time
		if last := positions[source].Latest; first.offset > from[source] && last > 0 {
			since[source] = min(first.time, last) // what lay between is gone, and may have been as old as the last record read
		}
	}
	return since
}

type dated struct{ offset, time int64 }

// firsts returns each partition's first committed record from an offset on, as far as it can find them before ctx ends.
func (b *backlog) firsts(ctx context.Context, topic string, from map[int32]int64) map[int32]dated {
	var mu sync.Mutex
	firsts := map[int32]dated{}
	until, _ := b.env.Client.Offsets(ctx, topic, slices.Collect(maps.Keys(from)), wire.Stable)
	reading := wire.Reading{Topic: topic, From: from, Until: until, Deleted: wire.IgnoreDeleted}
	reading.Handle = func(chunk wire.Chunk) error {
		return chunk.Each(func(r *batch.Record) error {
			mu.Lock()
			defer mu.Unlock()
			firsts[chunk.Partition] = dated{r.Offset, decode.EventTime(r.Time)}
			return wire.ErrEnough
		})
	}
	_ = b.env.Client.Read(ctx, reading)
	return firsts
}
