package member

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/balance"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/engine"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// drainTimeout is how long the lanes may take to deliver their plans once a term has ended.
const drainTimeout = 5 * time.Second

// term is one ownership of some lanes. Nothing that it has not committed outlives it.
type term struct {
	env      Env
	self     wire.Member
	share    balance.Share
	balancer *balancer
	config   engine.Config // but for the lane
	rules    decode.Rules
	settings *settings
	// inherited is [provision.Setup.Inherited].
	inherited int64

	usesInbox bool
	inboxEnds map[int32]int64
	// shown is the group's offsets at the start. A founder's are missing by right.
	shown   map[int32]spec.Position
	founder bool
	// goal is what UntilEnd waits for.
	goal map[int32]int64
	// legacies is the member's, by lane. The term takes its predecessor's, and leaves its own.
	legacies map[int32]*engine.Legacy
}

// run works until ctx ends or something fails, and then delivers what is planned.
func (t *term) run(ctx context.Context) error {
	tasks := newTasks(ctx)
	t.env.Meter.noteTerm()
	defer t.env.Meter.update(func(s *Stats) { s.Ready, s.Lanes = false, 0 })

	lanes := newLanes(t.config.Definition.Lanes)
	t.settings.changed = func(limits spec.Limits) { lanes.broadcast(engine.Limited{Limits: limits}) }
	notices := &notices{log: t.env.Log}
	sources := t.sources()
	s := &services{
		tasks: tasks, lanes: lanes, meter: t.env.Meter, notices: notices,
		logs:    newLogs(t.env, tasks, t.self, t.config.Definition, len(t.share.Run)),
		intake:  newIntake(t.env, tasks, t.rules, t.settings, len(sources)),
		outputs: newOutputs(t.env, tasks, t.settings, newReceipts(t.env, notices, t.inherited)),
		inbox:   newInbox(t.env, tasks, t.config.Definition),
		mirror:  newMirror(t.env, t.self, t.config.Definition, t.shown),
	}
	defer s.logs.replay.End()
	for _, index := range t.share.Run {
		config := t.config
		config.Lane, config.Legacy = index, t.legacies[index]
		lanes.add(newRunner(config, s, t.founder))
	}
	lanes.start(tasks, s.logs.sender, &s.intake.behind)
	tasks.run(s.intake.fetch)
	tasks.run(s.mirror.keep)
	tasks.serve(t.settings.watch)
	tasks.serve(func(ctx context.Context) error { return t.whenReady(ctx, s) })
	if t.env.Job.Standbys > 0 {
		tasks.serve(t.yieldEmptied)
	}
	w := &watcher{env: t.env, definition: t.config.Definition, partitions: t.config.Partitions, sources: sources, balancer: t.balancer, lanes: lanes, mirror: s.mirror}
	tasks.serve(w.watch)

	<-tasks.serving.Done()
	t.drain(tasks, lanes, s.mirror)
	err := tasks.wait()
	lanes.close(t.legacies)
	return cmp.Or(s.outputs.receipts.fault(), err)
}

// sources lists those of the term's lanes.
func (t *term) sources() (sources []int32) {
	for _, index := range t.share.Run {
		for source := index; source < t.config.Partitions; source += t.config.Definition.Lanes {
			sources = append(sources, source)
		}
	}
	return sources
}

// whenReady starts what needs all the lanes. Each lane works from the moment that it is ready itself.
func (t *term) whenReady(ctx context.Context, s *services) error {
	if err := s.lanes.awaitReady(ctx); err != nil {
		return err
	}
	s.logs.replay.End()
	if err := s.mirror.flush(ctx); err != nil { // so that an earlier release is refused before it could use a checkpoint
		return err
	}
	t.env.Replicas.SaveSoon()
	t.env.Log.Info("lanes ready", "lanes", len(t.share.Run), "of", t.config.Definition.Lanes,
		"partitions", len(t.sources()), "generation", t.self.Generation)
	t.env.Meter.update(func(stats *Stats) { stats.Ready, stats.Lanes = true, len(t.share.Run) })
	if t.usesInbox {
		s.tasks.serve(func(ctx context.Context) error { return s.inbox.receive(ctx, t.inboxEnds, s.lanes) })
	}
	if len(t.share.Follow) > 0 {
		s.tasks.serve(t.follow)
	}
	if len(t.share.StandBy) > 0 {
		s.tasks.serve(t.standBy)
	}
	backlog := &backlog{env: t.env, definition: t.config.Definition, settings: t.settings, notices: s.notices}
	backlog.check(ctx, earliest(s.mirror.own(), t.shown)) // here, so that a run which ends at once still warns
	s.tasks.serve(func(ctx context.Context) error { return backlog.watch(ctx, s.mirror.own) })
	if t.env.Job.UntilEnd {
		return s.mirror.awaitGoal(ctx, t.goal, t.sources())
	}
	return nil
}

// follow replays the lanes that this member is to take over, while their owners go on, and then asks for them.
func (t *term) follow(ctx context.Context) error {
	t.env.Log.Info("replaying lanes in the background, to take them over", "following", len(t.share.Follow))
	replay := t.env.Replicas.NewReplay(t.env.Client, len(t.share.Follow), t.env.Meter.noteReplay)
	defer replay.End()
	if err := replay.Follow(ctx, t.share.Follow); err != nil {
		return err
	}
	t.balancer.update(func(self *introduction) { self.Followed = t.share.Follow })
	return errRejoin
}

// standBy keeps lanes of other members up to date, so that the leader can hand them over with no wait for a replay.
func (t *term) standBy(ctx context.Context) error {
	wasReady := false
	t.env.Replicas.StandBy(ctx, t.env.Client, t.share.StandBy, func(warm map[int32]int64) {
		t.balancer.noteWarm(warm)
		if !wasReady && len(warm) == len(t.share.StandBy) {
			wasReady = true
			t.env.Log.Info("standbys ready", "standbys", len(warm), "generation", t.self.Generation)
		}
	})
	return nil
}

// yieldEmptied asks for a rebalance if one of the term's lanes loses its files, so that a standby runs it during the replay.
func (t *term) yieldEmptied(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case index := <-t.env.Replicas.Emptied():
			if slices.Contains(t.share.Run, index) {
				return errRejoin
			}
		}
	}
}

// drain spares the next owner a look, and in a backfill a wait. If it fails, that owner finishes the plans.
func (t *term) drain(tasks *tasks, lanes *lanes, mirror *mirror) {
	ctx, cancel := context.WithTimeout(tasks.ctx, drainTimeout)
	defer cancel()
	err := lanes.drain(ctx)
	if err != nil {
		t.env.Log.Warn("stopped before all that was planned had been delivered; nothing is lost, as the lanes' next owner finishes that")
	}
	brief, cancel := context.WithTimeout(tasks.ctx, drainTimeout/2)
	defer cancel()
	if err := mirror.flush(brief); err != nil && brief.Err() == nil {
		tasks.fail(err)
	}
}
