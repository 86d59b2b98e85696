package pipeline

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// Rebuilt says what a rebuild found.
type Rebuilt struct {
	// Records counts those that it read, IDs those among them whose id is now remembered, and LeftOut those that Without names.
	Records int64 `json:"records"`
	IDs     int64 `json:"ids"`
	LeftOut int64 `json:"left_out"`
	// Repair says that the next run begins by reading old input again.
	Repair bool `json:"repair"`
	// NotFound lists the entries of Without that no record had.
	NotFound []string `json:"not_found"`
}

// Rebuild makes a stopped group's state again, by remembering every committed record of its output as delivered.
// It changes nothing until all its checks have passed. If it is interrupted after that, the group refuses to run
// until a rebuild has been completed.
func Rebuild(ctx context.Context, config RebuildConfig) (Rebuilt, error) {
	r := &rebuild{RebuildConfig: config}
	if err := r.inherit(ctx); err != nil {
		return Rebuilt{}, err
	}
	p, err := New(r.Config)
	if err == nil {
		r.Config, r.From = *p.config, cmp.Or(r.From, r.Output)
		err = errors.Join(r.checkFlags(), r.readWithout(p.rule))
	}
	if err != nil {
		return Rebuilt{}, ConfigError{err}
	}
	err = p.withMember(ctx, func(m *member) error {
		if err := r.setUp(ctx, m); err != nil {
			return err
		}
		return m.attend(ctx, soleBalancer{rand.Text()}, "it has members: stop them, or wait for the other rebuild, and run this again",
			func(ctx context.Context, g wire.Generation) error {
				return m.recoverSessions(ctx, func() error { return r.attempt(ctx, &session{member: m, seat: g.Member}) })
			})
	})
	return r.result, err
}

type rebuild struct {
	RebuildConfig
	without map[string][]int // for each id that may be meant, the entries of Without that mean it
	input   topic
	source  topic
	result  Rebuilt
}

// setUp makes sure of the topics. Creating and growing those leaves the group as it was.
func (r *rebuild) setUp(ctx context.Context, m *member) (err error) {
	if r.input, err = m.meetInput(ctx); err != nil {
		return err
	}
	r.source, err = m.describe(ctx, r.From)
	switch {
	case errors.Is(err, wire.ErrNoTopic) && (r.From != r.Output || !r.AcceptPartial):
		return fmt.Errorf("topic %q does not exist, so nothing can be replayed: check its name; or, if it is the output and is lost, pass --accept-partial", r.From)
	case err != nil && !errors.Is(err, wire.ErrNoTopic):
		return err
	case r.From != r.Output && m.wanted.PerPartition && r.source.Partitions != r.input.Partitions:
		return fmt.Errorf("topic %q has %d partitions and the input %d, so --scope partition would look for copies in the wrong ones",
			r.From, r.source.Partitions, r.input.Partitions)
	case r.RepairFrom.given && (r.input.compacted() || r.source.compacted()):
		return errors.New("a compacted topic cannot be repaired: a missing record would arrive after its key's newer ones, and win")
	}
	for _, name := range []string{r.logTopic(), r.inboxTopic()} {
		if t, err := m.client.Topic(ctx, name); err == nil && t.Partitions < int32(r.Lanes) {
			if _, err := m.client.GrowTopic(ctx, name, int32(r.Lanes)); err != nil {
				return err
			}
		}
	}
	if err := m.provideTopics(ctx, r.input); err != nil {
		return err
	}
	if r.source, err = m.describe(ctx, r.From); err != nil {
		return err
	}
	return m.sample(ctx, r.source.Topic, nil)
}

// attempt rebuilds from the beginning, under an epoch of its own.
func (r *rebuild) attempt(ctx context.Context, s *session) error {
	log, err := s.client.Topic(ctx, r.logTopic())
	if err != nil {
		return err
	}
	s.run = wire.Indexes(min(log.Partitions, maxLanes)) // those of the old epoch too
	if err := s.fence(ctx); err != nil {
		return err
	}
	barriers, err := s.appendBarriers(ctx, s.run)
	if err == nil {
		err = s.awaitStable(ctx, barriers)
	}
	if err != nil {
		return err
	}
	plan, err := r.plan(ctx, s)
	if err != nil {
		return err
	}
	if err := r.begin(ctx, s, plan); err != nil {
		return err
	}
	s.run = s.run[:plan.definition.Lanes]
	if err := s.restore(ctx); err != nil {
		return err
	}
	defer s.rollBack()
	s.committer, s.mail = newCommitter(s), newMail(s)
	if err := r.adopt(ctx, s, plan); err != nil {
		return err
	}
	for index, at := range plan.positions {
		s.lanes[plan.definition.Home(index)].Advance(index, at)
	}
	for _, l := range s.lanes {
		l.EndRebuild(plan.missed)
	}
	return cmp.Or(s.committer.finish(ctx), errDone)
}

// begin starts the new epoch, and deletes the old one from the logs. Whether it may is found out first, while nothing has changed.
func (r *rebuild) begin(ctx context.Context, s *session, plan *rebuildPlan) error {
	if err := s.client.Trim(ctx, s.logPartition(0), 0); wire.Forbidden(err) {
		return fmt.Errorf("a rebuild needs the right to delete records of topic %q: %w", r.logTopic(), err)
	}
	if err := s.shelf.clear(); err != nil {
		return err
	}
	// A lane that the new epoch lacks gets a snapshot too, so that it stops a member of the old one even if its trim is lost.
	written, err := s.beginEpoch(ctx, plan.definition, int32(len(s.run)), plan.reached, map[wire.Partition]wire.Committed{}, true)
	if err != nil {
		return err
	}
	for p, spans := range written {
		if err := s.client.Trim(ctx, p, spans[0].From); err != nil {
			return err
		}
	}
	return nil
}

func (r *rebuild) progress(step string) func(done, total int64) {
	if r.Progress == nil {
		return nil
	}
	return func(done, total int64) { r.Progress(step, Progress{done, total}) }
}
