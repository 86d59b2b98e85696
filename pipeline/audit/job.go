package audit

import (
	"context"
	"hash/maphash"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kdedup/kdedup/pipeline"
	"github.com/kdedup/kdedup/pipeline/internal/identity"
	"github.com/kdedup/kdedup/pipeline/internal/spill"
)

// job is what the stages of one scan or verification share.
type job struct {
	Config
	rule         *identity.Rule
	alternatives *identity.AlternativesCheck
	window       window
	now          int64
	space        *spill.Space
	seeds        [2]maphash.Seed // random, so that no input can be built to collide
}

func newJob(ctx context.Context, config Config, limits spill.Limits) (j *job, err error) {
	j = &job{Config: config.withDefaults(), now: time.Now().UnixMilli(), seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}}
	j.window = windowOf(j.Window)
	if j.rule, err = identity.ParseRule(j.ID, j.Registry, j.Logger); err != nil {
		return nil, err
	}
	j.alternatives = identity.CheckAlternatives(ctx, j.rule)
	j.space, err = spill.Open(ctx, j.TempDir, limits)
	return j, err
}

// stage returns a function that adds to the work done, out of total.
func (j *job) stage(name string, total int64) (advance func(int64)) {
	var done atomic.Int64
	return func(more int64) { j.Progress(name, pipeline.Progress{Done: done.Add(more), Total: total}) }
}

// latestCredible is the latest time that a record can have and still be of the present. It allows for much more than a
// run does, since this machine's clock may be behind the brokers'.
func (j *job) latestCredible() int64 { return j.now + day.Milliseconds() }

func (j *job) isAhead(time int64) bool { return time > j.latestCredible() }

func (j *job) logProgress(done, total int64) {
	j.Progress("reading the group's log", pipeline.Progress{Done: done, Total: total})
}

// workers is capped because each holds sorters.
func workers() int { return min(runtime.GOMAXPROCS(0), 4) }

// eachPartition shares the partitions among the workers.
func (j *job) eachPartition(stage string, count int, do func(worker int, partition int32)) {
	var next atomic.Int32
	var working sync.WaitGroup
	advance := j.stage(stage, int64(count))
	for worker := range workers() {
		working.Go(func() {
			for p := next.Add(1) - 1; int(p) < count && j.space.Err() == nil; p = next.Add(1) - 1 {
				do(worker, p)
				advance(1)
			}
		})
	}
	working.Wait()
}
