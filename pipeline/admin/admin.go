// Package admin questions and removes kdedup groups. It joins none and needs no state directory,
// so it works from any machine. A group may be running while it is questioned, and must be stopped to be removed.
//
// The price is reading from Kafka: [Group.Explain] goes through lanes' logs, and [Group.Status] through some unread input.
package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
	"github.com/kdedup/kdedup/pipeline/security"
)

// Group is a connection to one group's cluster.
type Group struct {
	group group.Group
	log   *slog.Logger
}

// Config names a group. Brokers and Group are required.
type Config struct {
	Brokers  []string
	Security security.Config
	Group    string
	// Logger is told of waits for Kafka. It defaults to [slog.Default].
	Logger *slog.Logger
}

// Check refuses what Connect could make nothing of.
func (c *Config) Check() error {
	return errors.Join(wire.CheckBrokers(c.Brokers), c.Security.Check(), group.CheckName(c.Group))
}

// Connect returns once a broker has answered.
func Connect(ctx context.Context, config Config) (*Group, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	log := cmp.Or(config.Logger, slog.Default())
	client, err := wire.Connect(ctx, config.Brokers, config.Security, log)
	if err != nil {
		return nil, err
	}
	return &Group{group.Group{Client: client, Name: config.Group}, log}, nil
}

// Close closes the connections.
func (g *Group) Close() { g.group.Client.Close() }

// open returns the group's definition and its input.
func (g *Group) open(ctx context.Context) (*spec.Definition, wire.Topic, error) {
	d, err := g.group.Definition(ctx)
	if err != nil {
		return nil, wire.Topic{}, err
	}
	if d == nil {
		return nil, wire.Topic{}, fmt.Errorf("there is no kdedup group %q: topic %q is missing or holds no state\n"+
			"check --group, which is kdedup-INPUT-OUTPUT unless the run gave another", g.group.Name, spec.LogTopic(g.group.Name))
	}
	input, err := g.group.Client.Topic(ctx, d.Input.Name)
	if errors.Is(err, wire.ErrNoTopic) || (err == nil && input.ID != d.Input.ID) {
		err = fmt.Errorf("the input of group %q, topic %q, was deleted: rebuild the group, or delete it", g.group.Name, d.Input.Name)
	}
	return d, input, err
}

// timeOf returns the zero time for a timestamp that is unknown.
func timeOf(millis int64) time.Time {
	const lastOfYear9999 = 253402300799999 // JSON has no later one
	if millis <= 0 {
		return time.Time{}
	}
	return time.UnixMilli(min(millis, lastOfYear9999)).UTC()
}
