package member

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/balance"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/engine"
	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/identity"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/pool"
	"github.com/kdedup/kdedup/pipeline/internal/provision"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
	"github.com/kdedup/kdedup/pipeline/security"
)

// member is one call of Run. It lives through the group's generations, and through one term or more in each.
type member struct {
	env      Env
	registry security.Registry
	setup    provision.Setup
	balancer *balancer
	// definition is nil until the group is made. Only the goroutine that begins terms uses it.
	definition *spec.Definition
	// founded says that this member has made the group, and has not begun a term since.
	founded  bool
	legacies map[int32]*engine.Legacy // by lane, from the last term
	// cautions are those of the last review of the topics' settings. compacted is signalled if the input was then.
	cautions  []provision.Caution
	compacted chan struct{}
}

// Run takes part in the job's group until ctx ends, something fails, or it returns [ErrDone].
// registry is for the rule of a run that is being repaired.
func Run(ctx context.Context, env Env, registry security.Registry) error {
	setup, err := env.Site().SetUp(ctx)
	if err != nil {
		return err
	}
	m := &member{env: env, registry: registry, setup: setup, legacies: map[int32]*engine.Legacy{}}
	m.compacted = make(chan struct{}, 1)
	self := introduction{Member: balance.Member{Standbys: env.Job.Standbys}, Partitions: setup.Partitions}
	m.balancer = &balancer{job: env.Job, log: env.Log, replicas: env.Replicas, lanes: setup.Wanted.Lanes, self: self}
	if setup.Found != nil {
		m.define(setup.Found)
	}
	const occupied = "a rebuild, an earlier release of kdedup or another kind of consumer is using it: " +
		"wait for the rebuild, stop all the earlier members, or choose another --group"
	ctx, stop := context.WithCancel(ctx)
	var watcher errgroup.Group
	watcher.Go(func() error {
		err := m.watchStates(ctx)
		if err != nil {
			stop()
		}
		return err
	})
	err = env.Attend(ctx, m.balancer, occupied, m.serve)
	stop()
	return cmp.Or(watcher.Wait(), env.Site().ExplainGone(err))
}

// reviewed warns of each harmful setting once for as long as it lasts, through all terms.
func (m *member) reviewed(review provision.Review) {
	for _, caution := range review.Cautions {
		if !slices.Contains(m.cautions, caution) {
			m.env.Log.Warn(caution.Text, "topic", caution.Topic, "change_with", caution.Cure)
		}
	}
	m.cautions = review.Cautions
	if review.Compacted {
		pool.Signal(m.compacted)
	}
}

// watchStates begins when the input is compacted, which it may become at any time. Its only error is a refusal.
func (m *member) watchStates(ctx context.Context) error {
	select {
	case <-m.compacted:
		return m.env.Site().WatchStates(ctx)
	case <-ctx.Done():
		return nil
	}
}

func (m *member) define(d *spec.Definition) {
	m.definition = d
	m.env.Replicas.Define(d)
	m.balancer.define(d)
}

// serve runs one term.
func (m *member) serve(ctx context.Context, g wire.Generation) error {
	share := m.balancer.shareOf(g.Assigned)
	m.balancer.begin(share)
	m.env.Replicas.Assign(slices.Concat(share.Run, share.Follow), share.StandBy)
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return m.env.Replicas.ReleaseOthers(share.Lanes()) })
	tasks.Go(func() error {
		t, err := m.prepare(ctx, g.Member, share)
		if err != nil {
			return err
		}
		return t.run(ctx)
	})
	err := tasks.Wait()
	if errors.Is(err, engine.ErrRebuilding) || errors.Is(err, lane.ErrOtherIncarnation) {
		return fmt.Errorf("a rebuild of group %q is unfinished, or ended while this member was away\n"+
			"if it was interrupted, run the same kdedup rebuild again; then start this member again", m.env.Job.Group)
	}
	return err
}

// prepare learns what a term needs to know.
func (m *member) prepare(ctx context.Context, self wire.Member, share balance.Share) (_ *term, err error) {
	t := &term{env: m.env, self: self, share: share, balancer: m.balancer, goal: m.setup.EndsAtStart, legacies: m.legacies}
	if m.definition == nil {
		if err := m.awaitDefinition(ctx, self, slices.Contains(share.Run, 0)); err != nil {
			return nil, err
		}
	}
	d := m.definition
	if slices.ContainsFunc(share.Lanes(), func(index int32) bool { return index >= d.Lanes }) {
		return nil, errRejoin // the leader shared the lanes before it knew the group
	}
	t.usesInbox = !d.PerPartition && len(share.Run) < int(d.Lanes)
	if t.usesInbox {
		// Before all else, so that the claims of members that are ready sooner are not missed.
		if t.inboxEnds, err = m.env.Client.Offsets(ctx, m.env.Job.InboxTopic(), share.Run, wire.End); err != nil {
			return nil, err
		}
	}
	input, err := m.env.Client.Topic(ctx, m.env.Job.Input)
	if err != nil {
		return nil, err
	}
	if err := followInput(ctx, m.env, m.balancer, input); err != nil {
		return nil, err
	}
	t.rules = decode.Rules{Job: m.env.Job, Definition: d, Rule: m.env.Rule}
	t.config = engine.Config{Job: m.env.Job, Definition: d, Partitions: input.Partitions}
	t.settings = newSettings(m.env.Site(), d, m.reviewed)
	review, err := t.settings.since(ctx, time.Now())
	if err != nil {
		return nil, err
	}
	t.config.Limits, t.inherited = review.Limits, m.setup.Inherited
	if t.shown, err = m.env.group().Mirrored(ctx, input.Name, wire.Indexes(input.Partitions), d.Incarnation, false); err != nil {
		return nil, err
	}
	t.founder, m.founded = m.founded, false
	return t, m.prepareRepair(ctx, t)
}

// followInput gives the output the partitions that the input has, and so lets the member copy them.
func followInput(ctx context.Context, env Env, b *balancer, input wire.Topic) error {
	if err := env.Site().GrowOutput(ctx, input); err != nil {
		return err
	}
	b.update(func(self *introduction) { self.Partitions = max(self.Partitions, input.Partitions) })
	return nil
}

func (m *member) prepareRepair(ctx context.Context, t *term) (err error) {
	d := m.definition
	if !d.Repairing(t.shown) {
		return nil
	}
	if d.Repair.ID != nil {
		if t.rules.RepairedRule, err = identity.ParseStoredRule(d.Repair.ID, m.registry, m.env.Log); err != nil {
			return err
		}
	}
	if letters := t.config.Limits[spec.DeadLetter]; letters.Used() {
		t.config.Lettered, err = readLetters(ctx, m.env.Client, d, letters)
	}
	return err
}

// awaitDefinition makes a new group if this member is its founder, and otherwise waits for the one that is.
func (m *member) awaitDefinition(ctx context.Context, self wire.Member, founder bool) error {
	stored, writer := m.env.group(), lane.NewWriter()
	if founder { // the barrier settles whether an earlier founder's snapshot counts
		if err := m.env.Client.Confirm(ctx, self); err != nil {
			return err
		}
		if err := writer.Flush(stored.Log(ctx, 0)); err != nil {
			return err
		}
		if err := stored.AwaitStable(ctx, 0, writer.Span().To, m.env.Log); err != nil {
			return err
		}
	}
	for {
		found, err := stored.Definition(ctx)
		switch {
		case err != nil:
			return err
		case found != nil:
			if err := m.env.Site().Accept(ctx, found); err != nil {
				return err
			}
			m.define(found)
			return nil
		case founder:
			return m.found(ctx, self, writer)
		}
		if err := wire.Sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
}

// found makes the group, by lane 0's first snapshot. The other lanes copy that.
func (m *member) found(ctx context.Context, self wire.Member, writer *lane.Writer) error {
	d := m.setup.Wanted.NewIncarnation()
	named := map[wire.Partition]wire.Committed{{Topic: m.env.Job.LogTopic()}: {Metadata: group.DescribeHolding(d.Incarnation, dedup.Holding{})}}
	if err := m.env.Client.Commit(ctx, self, named); err != nil {
		return err
	}
	if err := writer.Write(m.env.group().Log(ctx, 0), lane.Founding(d, 0)); err != nil {
		return err
	}
	m.define(d)
	m.founded = true
	m.env.Log.Info("made a new group", "group", d.Group, "lanes", d.Lanes, "scope", d.Scope())
	return nil
}
