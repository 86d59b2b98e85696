package member

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/engine"
	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

const (
	// watchInterval is how often a member looks at the whole topic.
	watchInterval = time.Second
	// restingWatch takes its place while the job rests.
	restingWatch = 10 * time.Second
)

// watcher notices changes to the topics, moves the clocks by which ids expire, and trims the logs.
type watcher struct {
	env        Env
	definition *spec.Definition
	partitions int32
	sources    []int32 // the term's own
	balancer   *balancer
	lanes      *lanes
	mirror     *mirror

	keeper  group.Timekeeper
	trimmed map[int32]int64
}

func (w *watcher) watch(ctx context.Context) error {
	w.trimmed = map[int32]int64{}
	for {
		for _, step := range []func(context.Context) error{w.checkTopics, w.moveClocks, w.measureLag} {
			if err := step(ctx); err != nil {
				return err
			}
		}
		for _, r := range w.lanes.all {
			w.trim(ctx, r)
		}
		if err := w.env.Client.Doze(ctx, watchInterval, restingWatch); err != nil {
			return err
		}
	}
}

// checkTopics fails if a topic was deleted or made again, and ends the generation if the input has grown.
func (w *watcher) checkTopics(ctx context.Context) error {
	job := w.env.Job
	topics, err := w.env.Client.Topics(ctx, job.Input, job.Output, job.LogTopic(), job.InboxTopic())
	if err != nil || topics[0].Partitions <= w.partitions {
		return err
	}
	w.env.Log.Info("the input has new partitions", "partitions", topics[0].Partitions)
	if err := followInput(ctx, w.env, w.balancer, topics[0]); err != nil {
		return err
	}
	return errRejoin
}

func (w *watcher) moveClocks(ctx context.Context) error {
	all := wire.Indexes(w.partitions)
	positions, err := w.mirror.read(ctx, all)
	if err != nil {
		return err
	}
	if clocks, slowest, known := w.keeper.Read(positions, w.env.Meter.wall.now()); known {
		if w.definition.Repairing(positions) {
			clocks.Lowest = 0 // old input must still find all that was delivered
		}
		w.lanes.broadcast(engine.Clocked{Clocks: clocks})
		w.env.Meter.update(func(s *Stats) { s.SlowestPartition = slowest })
	}
	ends, err := w.env.Client.Offsets(ctx, w.env.Job.Input, all, wire.End)
	if !maps.Equal(ends, w.keeper.Ends) {
		w.env.Client.Stir() // the group has work, if only for other members, and would wait for this one in a rebalance
	}
	w.keeper.Ends = ends
	return err
}

// measureLag also counts having nothing to read as a sign of life. Input behind an open transaction cannot be read.
func (w *watcher) measureLag(ctx context.Context) error {
	var lag int64
	positions := w.mirror.own()
	for _, source := range w.sources {
		lag += max(w.keeper.Ends[source]-positions[source].Next, 0)
	}
	w.env.Meter.update(func(s *Stats) { s.Lag = lag })
	if lag > 0 {
		if time.Since(w.env.Meter.Stats().Alive) < watchInterval {
			return nil
		}
		stable, err := w.env.Client.Offsets(ctx, w.env.Job.Input, w.sources, wire.Stable)
		if err != nil || slices.ContainsFunc(w.sources, func(source int32) bool { return positions[source].Next < stable[source] }) {
			return err
		}
	}
	w.env.Meter.noteLife()
	return nil
}

// trim deletes the part of a lane's log that has expired or is of an earlier incarnation. A refusal costs only space.
// Each term trims afresh, since Kafka may have forgotten a trim.
func (w *watcher) trim(ctx context.Context, r *runner) {
	state := r.lane.Load()
	if state == nil {
		return
	}
	needed := state.Stats().Needed
	if needed <= w.trimmed[r.index] {
		return
	}
	w.trimmed[r.index] = needed
	brief, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	err := w.env.Client.Trim(brief, wire.Partition{Topic: w.env.Job.LogTopic(), Index: r.index}, needed)
	if err != nil && ctx.Err() == nil {
		w.env.Log.Warn("could not trim the log, so it will grow; the group needs the right to delete its records", "cause", err.Error())
	}
}
