// Package pipeline copies one Kafka topic to another and leaves out the events it has already seen, exactly once.
//
// To every consumer, whatever its settings, each output partition is its input partition without the duplicates,
// through crashes, lost disks and rebalances. The price is an internal topic that holds each kept id for a window, and
// a copy of those ids on local disk. Any number of processes with the same [Config] share the work as one consumer group.
// [Jobs] runs members of many groups in one process.
package pipeline

import (
	"context"
	"errors"
	"log/slog"

	"github.com/kdedup/kdedup/pipeline/internal/identity"
	"github.com/kdedup/kdedup/pipeline/internal/member"
	"github.com/kdedup/kdedup/pipeline/internal/replica"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
	"github.com/kdedup/kdedup/pipeline/security"
)

// Pipeline is one member of a group.
type Pipeline struct {
	config *Config // a pointer, since fmt would print the secrets in an unexported field
	job    *spec.Job
	rule   *identity.Rule
	meter  *member.Meter
}

// New checks a configuration. It touches neither Kafka nor the disk.
func New(config Config) (*Pipeline, error) {
	rule, err := config.complete()
	if err != nil {
		return nil, err
	}
	return &Pipeline{config: &config, job: config.job(), rule: rule, meter: member.NewMeter()}, nil
}

// Run works until ctx ends or, with UntilEnd, the input does. Then it delivers what it has planned, leaves the group,
// saves its checkpoints and returns nil. Brokers must answer at the start; later it waits for them.
// Whatever error it returns, nothing is lost or repeated by running again.
func (p *Pipeline) Run(ctx context.Context) error { return p.run(ctx, wire.Connect) }

// connector gives a member its client.
type connector func(context.Context, []string, security.Config, *slog.Logger) (*wire.Client, error)

func (p *Pipeline) run(ctx context.Context, connect connector) error {
	err := p.withConnector(ctx, connect, func(env member.Env) error { return member.Run(ctx, env, p.config.Registry) })
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return nil
	}
	return err
}

// withEnv connects, takes a state directory, and saves what is in it once work has ended.
func (p *Pipeline) withEnv(ctx context.Context, work func(member.Env) error) error {
	return p.withConnector(ctx, wire.Connect, work)
}

func (p *Pipeline) withConnector(ctx context.Context, connect connector, work func(member.Env) error) error {
	client, err := connect(ctx, p.job.Brokers, p.config.Security, p.config.Logger)
	if err != nil {
		return err
	}
	defer client.Close()
	replicas, err := replica.Open(p.job, p.config.Logger)
	if err != nil {
		return explainDisk(err, p.job.StateDir)
	}
	env := member.Env{Job: p.job, Rule: p.rule, Log: p.config.Logger, Client: client, Replicas: replicas, Meter: p.meter}
	err = env.Site().ExplainClock(work(env))
	closeErr := replicas.Close()
	if errors.Is(err, member.ErrDone) || (closeErr != nil && ctx.Err() != nil && errors.Is(err, ctx.Err())) {
		err = closeErr
	}
	return explainDisk(err, p.job.StateDir)
}
