package main

import (
	"log/slog"
	"math"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"

	"github.com/kdedup/kdedup/pipeline"
)

// tuneCollector leaves alone what GOGC and GOMEMLIMIT have set.
func tuneCollector() {
	// Nearly all of the heap is buffers and filters, which hold no pointers. Collecting it often costs little,
	// and the default would let garbage double it. While the heap is tiny, though, it only slows the start.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(200)
		time.AfterFunc(20*time.Millisecond, func() { debug.SetGCPercent(30) })
	}
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	if container, err := memlimit.FromCgroup(); err == nil { // it fails where there is no limit
		// The rest is for what Go does not count: the program itself, and the kernel's socket buffers.
		debug.SetMemoryLimit(int64(min(container, math.MaxInt64) / 8 * 7))
	}
}

// memoryLimit is what the heap must stay under, from the container's limit or GOMEMLIMIT. With neither it is huge.
type memoryLimit int64

func currentMemoryLimit() memoryLimit { return memoryLimit(debug.SetMemoryLimit(-1)) }

// budget is the default for --memory. A member peaks at a little over twice its budget, so a quarter leaves room for ids.
// More than the library's default would buy no speed.
func (l memoryLimit) budget() int {
	const least = 16 << 20
	return int(min(max(l/4, least), pipeline.DefaultMemory))
}

// announce logs the budget that a limit has led to, or warns of one that does not fit it.
func (l memoryLimit) announce(log *slog.Logger, budget int) {
	sizes := []any{"memory", humanize.IBytes(uint64(budget)), "heap_limit", humanize.IBytes(uint64(l))}
	switch {
	case memoryLimit(budget) > l/2:
		log.Warn("--memory is over half of the limit, so a backlog may get this process killed; lower it, or raise the limit", sizes...)
	case l < math.MaxInt64:
		log.Info("memory is limited", sizes...)
	}
}

// warnIfNear gives notice before the kernel kills the process, which would leave nothing in the log.
func (l memoryLimit) warnIfNear(log *slog.Logger) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	if used := live[0].Value.Uint64(); used > uint64(l)/8*7 {
		log.Warn("memory is nearly used up; raise the limit, add members, or rebuild with a shorter --window",
			"in_use", humanize.IBytes(used), "heap_limit", humanize.IBytes(uint64(l)))
	}
}
