// Package pipeline copies one Kafka topic to another and leaves out the events it has already seen, exactly once.
//
// Seen by a read_committed consumer, each output partition is its input partition without the duplicates, through
// crashes, lost disks and rebalances. The price is an internal topic that holds each kept id for a window, and a copy
// of those ids on local disk. Any number of processes with the same [Config] share the work as one consumer group.
package pipeline

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/identity"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// Pipeline is one member of a group.
type Pipeline struct {
	config *Config // a pointer, since fmt would print the secrets in an unexported field
	rule   *identity.Rule
	meter  meter
}

// New checks a configuration. It touches neither Kafka nor the disk.
func New(config Config) (*Pipeline, error) {
	config.Brokers, config.Skip = slices.Clone(config.Brokers), slices.Clone(config.Skip)
	rule, err := config.complete()
	if err != nil {
		return nil, err
	}
	return &Pipeline{config: &config, rule: rule, meter: meter{stats: Stats{SlowestPartition: -1, Alive: time.Now()}}}, nil
}

// errDone ends a run with UntilEnd, or a rebuild, when its work is done.
var errDone = errors.New("done")

// Run works until ctx ends or, with UntilEnd, the input does. Then it commits what it has in hand, leaves the group,
// saves its checkpoints and returns nil. Brokers must answer at the start; later it waits for them.
// Whatever error it returns, nothing is lost or repeated by running again.
func (p *Pipeline) Run(ctx context.Context) error {
	err := p.run(ctx)
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return nil
	}
	return err
}

func (p *Pipeline) run(ctx context.Context) error {
	return p.withMember(ctx, func(m *member) error {
		if err := m.setUp(ctx); err != nil {
			return err
		}
		return m.attend(ctx, balancer{m}, "a rebuild or another kind of consumer is using it: wait for the rebuild, or choose another --group", m.generation)
	})
}

// withMember connects, takes a state directory, and saves what is in it once work has ended.
func (p *Pipeline) withMember(ctx context.Context, work func(*member) error) error {
	client, err := wire.Connect(ctx, p.config.Brokers, p.config.Security, p.config.Logger)
	if err != nil {
		return err
	}
	defer client.Close()
	shelf, err := openShelf(p.config)
	if err != nil {
		return explainDisk(err, p.config)
	}
	m := &member{
		Pipeline: p, client: client, group: group.Group{Client: client, Name: p.config.Group},
		log: p.config.Logger, shelf: shelf, refused: map[dedup.Origin]bool{},
	}
	err = m.explainClock(work(m))
	closeErr := shelf.close()
	if errors.Is(err, errDone) || (closeErr != nil && ctx.Err() != nil && errors.Is(err, ctx.Err())) {
		err = closeErr
	}
	return explainDisk(err, p.config)
}
