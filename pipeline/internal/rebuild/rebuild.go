// Package rebuild makes a stopped group's state again, from its log or from a topic of delivered events.
//
// It changes nothing until all its checks have passed. If it is interrupted after that, the group refuses to run until
// a rebuild has been completed. It never delivers: what a dead member had planned is left to the next run.
//
// [Logs] and [Succeed] are the protocol, and know Kafka only as a [Cluster]. [Run] adds the checks, and reads the events.
package rebuild

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/member"
	"github.com/kdedup/kdedup/pipeline/internal/provision"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// Options is what a rebuild has beside its job. The public configuration explains the fields.
type Options struct {
	From          string
	Without       Without
	RepairFrom    spec.Start
	AcceptPartial bool
	// Progress may be nil. Calls may overlap.
	Progress func(step string, done, total int64)
}

// Result says what a rebuild found. The public type Rebuilt, which has the same fields, explains them.
type Result struct {
	Records, IDs, FromLog, LeftOut int64
	Repair                         bool
	NotFound                       []string
}

// rebuild is one call of Run.
type rebuild struct {
	env     member.Env
	options Options
	group   group.Group

	// These are set before it joins the group.
	input, from provision.Topic
	wanted      spec.Definition
	// unfit is why a sample of from was refused, or nil. That matters only if the ids are not taken from the log.
	unfit error
}

// Run rebuilds the job's group, as its only member.
func Run(ctx context.Context, env member.Env, options Options) (result Result, err error) {
	r := &rebuild{env: env, options: options, group: group.Group{Client: env.Client, Name: env.Job.Group}}
	if err := r.setUp(ctx); err != nil {
		return result, err
	}
	const occupied = "it has members: stop them, or wait for the other rebuild, and run this again"
	err = env.Attend(ctx, soleBalancer{rand.Text()}, occupied, func(ctx context.Context, g wire.Generation) (err error) {
		result, err = r.attempt(ctx, g.Member)
		return cmp.Or(err, member.ErrDone)
	})
	return result, err
}

// setUp makes sure of the topics. Creating and growing those leaves the group as it was.
func (r *rebuild) setUp(ctx context.Context) (err error) {
	site := r.env.Site()
	r.input, r.wanted, err = site.MeetInput(ctx)
	if err != nil {
		return err
	}
	if err := r.checkFrom(ctx); err != nil {
		return err
	}
	if err := r.growInternalTopics(ctx); err != nil {
		return err
	}
	if err := site.ProvideTopics(ctx, r.input, &r.wanted, nil); err != nil {
		return err
	}
	r.from, err = site.Describe(ctx, r.options.From) // it may be an output that has only now been made
	if err != nil {
		return err
	}
	r.unfit = site.Sample(ctx, r.from.Topic, nil, r.wanted.PerPartition)
	if r.unfit == nil {
		return nil
	}
	found, err := r.group.Definition(ctx)
	if err != nil || found == nil || !sameEvents(found, &r.wanted) || r.from.Name != r.env.Job.Output {
		return r.unfit
	}
	return nil
}

func (r *rebuild) checkFrom(ctx context.Context) error {
	name := r.options.From
	isOutput := name == r.env.Job.Output
	from, err := r.env.Site().Describe(ctx, name)
	switch {
	case errors.Is(err, wire.ErrNoTopic) && (!isOutput || !r.options.AcceptPartial):
		return fmt.Errorf("topic %q does not exist, so nothing can be replayed: check its name; "+
			"or, if it is the output and is lost, pass --accept-partial", name)
	case err != nil && !errors.Is(err, wire.ErrNoTopic):
		return err
	case !isOutput && r.wanted.PerPartition && from.Partitions != r.input.Partitions:
		return fmt.Errorf("topic %q has %d partitions and the input %d, so --scope partition would look for copies in the wrong ones",
			name, from.Partitions, r.input.Partitions)
	case r.options.RepairFrom.Given() && (r.input.Compacted() || from.Compacted()):
		return errors.New("a compacted topic cannot be repaired: a missing record would arrive after its key's newer ones, and win")
	}
	return nil
}

func (r *rebuild) growInternalTopics(ctx context.Context) error {
	job, client := r.env.Job, r.env.Client
	for _, name := range []string{job.LogTopic(), job.InboxTopic()} {
		topic, err := client.Topic(ctx, name)
		if err != nil || topic.Partitions >= int32(job.Lanes) { // providing the topics deals with an error
			continue
		}
		if _, err := client.GrowTopic(ctx, name, int32(job.Lanes)); err != nil {
			return err
		}
	}
	return nil
}

// attempt rebuilds from the beginning, under an incarnation of its own.
func (r *rebuild) attempt(ctx context.Context, self wire.Member) (Result, error) {
	topic, err := r.env.Client.Topic(ctx, r.env.Job.LogTopic())
	if err != nil {
		return Result{}, err
	}
	cluster := &kafka{
		ctx: ctx, group: r.group, member: self, input: r.input.Name, log: r.env.Log, progress: r.progress("reading the log"),
	}
	logs, err := Take(cluster, min(topic.Partitions, spec.MaxLanes)) // those of the old incarnation too
	if err != nil {
		return Result{}, err
	}
	old, err := logs.Settle(r.env.Log)
	if err != nil {
		return Result{}, err
	}
	cluster.progress = r.progress("checking the log's ids")
	p, err := r.plan(ctx, logs, old)
	if err != nil {
		return Result{}, err
	}
	if err := cluster.Trim(0, 0); wire.Forbidden(err) {
		return Result{}, fmt.Errorf("a rebuild needs the right to delete records of topic %q: %w", topic.Name, err)
	}
	lanes, err := r.begin(logs, p)
	if err != nil {
		return Result{}, err
	}
	cluster.progress = r.progress("taking the log's ids")
	result, err := r.adopt(ctx, logs, lanes, p)
	if err != nil {
		return Result{}, err
	}
	return result, logs.Finish(lanes, p.sources, p.missed, time.Now().UnixMilli())
}

// begin begins the new incarnation in the logs and on the disk, and returns its lanes.
func (r *rebuild) begin(logs *Logs, p *rebuildPlan) (lanes []*lane.Lane, err error) {
	replicas := r.env.Replicas
	if err := replicas.Clear(); err != nil {
		return nil, err
	}
	if err := logs.Begin(p.definition, p.sources); err != nil {
		return nil, err
	}
	replicas.Define(p.definition)
	for index := range p.definition.Lanes {
		empty, err := replicas.Lane(index)
		if err != nil {
			return nil, err
		}
		if err := logs.Open(empty); err != nil {
			return nil, err
		}
		lanes = append(lanes, empty)
	}
	return lanes, nil
}

func (r *rebuild) progress(step string) func(done, total int64) {
	if r.options.Progress == nil {
		return nil
	}
	return func(done, total int64) { r.options.Progress(step, done, total) }
}
