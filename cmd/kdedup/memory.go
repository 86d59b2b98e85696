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
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(200) // while the heap is tiny, collecting only slows the start
		time.AfterFunc(20*time.Millisecond, boundGarbage)
	}
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	if container, err := memlimit.FromCgroup(); err == nil { // it fails where there is no limit
		// The rest is for what Go does not count: the program itself, and the kernel's socket buffers.
		debug.SetMemoryLimit(int64(min(container, math.MaxInt64) / 8 * 7))
	}
}

// boundGarbage follows the heap's size for as long as the process lives.
func boundGarbage() {
	for percent := 0; ; time.Sleep(time.Second) {
		if next := garbagePercent(liveHeap()); next != percent {
			debug.SetGCPercent(next)
			percent = next
		}
	}
}

// garbagePercent is far below Go's default, which lets garbage double the heap. Nearly all of ours is buffers and
// filters, which hold no pointers, so a collection costs little however many ids are held.
func garbagePercent(live uint64) int {
	const usualGarbage, least, most = 64 << 20, 5, 30
	return int(min(max(100*usualGarbage/(live+1), least), most))
}

func liveHeap() uint64 {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	return live[0].Value.Uint64()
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
	if used := liveHeap(); used > uint64(l)/8*7 {
		log.Warn("memory is nearly used up; raise the limit, add members, or rebuild with a shorter --window",
			"in_use", humanize.IBytes(used), "heap_limit", humanize.IBytes(uint64(l)))
	}
}
