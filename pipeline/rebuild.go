package pipeline

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/identity"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// RebuildConfig describes a rebuild. Of its [Config], Brokers and Group are enough if the group has state:
// Input, Output, ID, Window, Scope and Lanes then default to the group's, and change them if they are set.
// Start counts only if the group's own positions are lost, or it is new.
type RebuildConfig struct {
	Config
	// From is the topic of delivered events that is replayed. The default is Output.
	From string
	// Without lists ids to leave out. A composite one has its parts separated by tabs, or in a JSON array.
	// Each part is read as by [dedup.Rule.Meanings].
	Without []string
	// RepairFrom, if set, makes the next run read the input again from there, and deliver what the output lacks.
	RepairFrom Start
	// AcceptPartial goes on although From no longer holds a whole window. What may lack its original then counts as late.
	AcceptPartial bool
	// Progress, if set, is told how far each long step has come. Calls may overlap.
	Progress func(step string, progress Progress)
}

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

// ConfigError is a fault in a configuration, as opposed to a failure of the work.
type ConfigError struct{ error }

func (e ConfigError) Unwrap() error { return e.error }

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
		r.Config, r.From = p.config, cmp.Or(r.From, r.Output)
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

// soleBalancer has a protocol name that no other member shares, so the coordinator lets nobody in beside it.
type soleBalancer struct{ name string }

func (b soleBalancer) Protocol() string                                  { return group.RebuildProtocol + b.name }
func (soleBalancer) Introduce() ([]byte, error)                          { return nil, nil }
func (soleBalancer) Assign(map[string][]byte) map[string]wire.Assignment { return nil }

// inherit takes the settings that were not given from the group.
func (r *rebuild) inherit(ctx context.Context) error {
	if r.Group == "" && (r.Input == "" || r.Output == "") {
		return ConfigError{errors.New("give --group, or --input and --output")}
	}
	r.Group = cmp.Or(r.Group, defaultGroup(r.Input, r.Output))
	given := r.Config // with stand-ins for the rest, so that its faults are found with no broker
	given.Input, given.Output = cmp.Or(r.Input, "_input"), cmp.Or(r.Output, "_output")
	if len(r.ID) == 0 {
		given.ID = []string{"key"}
	}
	_, err := given.complete()
	if err = errors.Join(err, r.checkFlags()); err != nil {
		return ConfigError{err}
	}
	client, err := wire.Connect(ctx, r.Brokers, r.Security, cmp.Or(r.Logger, slog.Default()))
	if err != nil {
		return err
	}
	defer client.Close()
	d, err := group.Group{Client: client, Name: r.Group}.Definition(ctx)
	switch {
	case err != nil:
		return err
	case d != nil:
		r.Input, r.Output = cmp.Or(r.Input, d.Input.Name), cmp.Or(r.Output, d.Output.Name)
		r.Window, r.Scope, r.Lanes = cmp.Or(r.Window, d.Window), cmp.Or(r.Scope, Scope(d.Scope())), cmp.Or(r.Lanes, int(d.Lanes))
		if len(r.ID) == 0 {
			r.ID = d.ID
		}
	case r.Input == "" || r.Output == "" || len(r.ID) == 0:
		return fmt.Errorf("group %q has no state to take its settings from: check --group, or give --input, --output and --id, "+
			"and --window and --scope unless they were the defaults", r.Group)
	}
	return nil
}

// checkFlags checks those that run does not have.
func (r *rebuild) checkFlags() error {
	switch {
	case r.RepairFrom.group != "" || r.RepairFrom.point == wire.Stable:
		return errors.New("--repair-from takes earliest or a time")
	case r.From == "":
		return nil
	case r.From == r.Input:
		return fmt.Errorf("--from is the input, %q, where a dropped copy would pass for a delivered event: name a topic of delivered events", r.From)
	}
	return wire.CheckName("--from", r.From, wire.LongestTopic)
}

func (r *rebuild) readWithout(rule *identity.Rule) error {
	r.without = map[string][]int{}
	for i, entry := range r.Without {
		ids, err := rule.Meanings(splitParts(entry, len(r.ID)))
		if err != nil {
			return fmt.Errorf("--without has %q: %w; separate them with tabs, or write a JSON array", entry, err)
		}
		for _, id := range ids {
			r.without[string(id)] = append(r.without[string(id)], i)
		}
	}
	return nil
}

func splitParts(entry string, count int) (parts []string) {
	var members []json.RawMessage
	if count == 1 {
		return []string{entry}
	} else if json.Unmarshal([]byte(entry), &members) != nil {
		return strings.Split(entry, "\t")
	}
	for _, member := range members {
		parts = append(parts, string(member))
	}
	return parts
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
	if err := r.begin(ctx, s, plan, barriers); err != nil {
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

// begin starts the new epoch, and deletes the old one from the logs. A member learns the group's settings from
// the log's first snapshot, so a rebuild that may not trim could never end; that is found out first.
func (r *rebuild) begin(ctx context.Context, s *session, plan *rebuildPlan, cuts map[int32]int64) error {
	if err := s.client.Trim(ctx, s.logPartition(0), 0); wire.Forbidden(err) {
		return fmt.Errorf("a rebuild needs the right to delete records of topic %q: %w", r.logTopic(), err)
	}
	if err := s.shelf.clear(); err != nil {
		return err
	}
	written, err := s.beginEpoch(ctx, plan.definition, plan.reached, map[wire.Partition]wire.Committed{}, true)
	if err != nil {
		return err
	}
	for p, spans := range written {
		cuts[p.Index] = spans[0].From
	}
	for _, index := range s.run {
		if err := s.client.Trim(ctx, s.logPartition(index), cuts[index]); err != nil {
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
