package main

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline"
)

// startReporting calls report at intervals, and shows the progress, until the returned function is called.
func startReporting(report func(), stats func() pipeline.Stats, log *slog.Logger, screen *screen, interval time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var reporting sync.WaitGroup
	every := func(interval time.Duration, do func()) {
		reporting.Go(func() {
			ticker := time.NewTicker(interval)
			defer ticker.Stop()
			for {
				select {
				case <-ticker.C:
					do()
				case <-ctx.Done():
					return
				}
			}
		})
	}
	every(interval, func() {
		report()
		currentMemoryLimit().warnIfNear(log)
	})
	if screen.isTerminal {
		var catchUp catchUp
		every(200*time.Millisecond, func() { screen.show(catchUp.progress(stats())) })
	}
	return func() {
		cancel()
		reporting.Wait()
		screen.removeBar()
	}
}

// countsLogger returns a function that logs a member's counts, and is to be called once in each interval.
func countsLogger(stats func() pipeline.Stats, log *slog.Logger, interval time.Duration) func() {
	var read int64
	return func() {
		now := stats()
		logCounts(log, now, float64(now.Read-read)/interval.Seconds())
		read = now.Read
	}
}

func logCounts(log *slog.Logger, stats pipeline.Stats, perSecond float64) {
	attrs := append([]slog.Attr{
		slog.Int64("read", stats.Read), slog.Int64("kept", stats.Kept), slog.Int64("dropped", stats.Dropped),
	}, oddities(stats.Counts)...)
	attrs = append(attrs, slog.Int("per_second", int(perSecond)), slog.Int64("lag", stats.Lag), slog.Int64("ids_held", stats.Held))
	if stats.SlowestPartition >= 0 {
		attrs = append(attrs, slog.Int("slowest_partition", int(stats.SlowestPartition)))
	}
	if replay := stats.Replay; replay.Total > 0 {
		attrs = append(attrs, slog.String("replay", fmt.Sprintf("%d%%", 100*replay.Done/replay.Total)))
	}
	log.LogAttrs(context.Background(), slog.LevelInfo, "counts", attrs...)
}

// oddities lists the counts that are usually zero, where they are not.
func oddities(counts pipeline.Counts) (attrs []slog.Attr) {
	add := func(name string, count int64) {
		if count > 0 {
			attrs = append(attrs, slog.Int64(name, count))
		}
	}
	add("dead_lettered", counts.DeadLettered)
	add("skipped", counts.Skipped)
	for reason, count := range counts.NoIDBy {
		add("no_id_"+dedup.NoID(reason).String(), count)
	}
	add("overused_ids", counts.OverusedIDs)
	add("truncations", counts.Truncations)
	add("repaired", counts.Repaired)
	add("late", counts.Late)
	add("untimed", counts.Untimed)
	add("tombstones", counts.Tombstones)
	add("unsure", counts.Unsure)
	add("unexpected", counts.Unexpected)
	return attrs
}

// catchUp tells a backlog that is being worked off from the small lag of a member that keeps up.
type catchUp struct {
	active bool
	from   int64 // records read when it began
}

func (c *catchUp) progress(stats pipeline.Stats) (string, pipeline.Progress) {
	const begins, ends = 100_000, 10_000
	if stats.Replay.Total > 0 {
		return "replaying the log", stats.Replay
	}
	if !c.active {
		c.from = stats.Read
	}
	if c.active = stats.Lag > begins || (c.active && stats.Lag > ends); !c.active {
		return "", pipeline.Progress{}
	}
	return "catching up", pipeline.Progress{Done: stats.Read - c.from, Total: stats.Read - c.from + stats.Lag}
}
