// Package admin questions and removes kdedup groups. It joins none and needs no state directory,
// so it works from any machine, whether the group is running or not.
package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// Group is a connection to one group's cluster.
type Group struct {
	group group.Group
}

// Check refuses brokers or a name that Connect could make nothing of.
func Check(brokers []string, name string) error {
	return errors.Join(wire.CheckBrokers(brokers), group.CheckName(name))
}

// Connect returns once a broker has answered. log is told of waits for Kafka, and may be nil.
func Connect(ctx context.Context, brokers []string, name string, log *slog.Logger) (*Group, error) {
	if err := Check(brokers, name); err != nil {
		return nil, err
	}
	client, err := wire.Connect(ctx, brokers, cmp.Or(log, slog.Default()))
	if err != nil {
		return nil, err
	}
	return &Group{group.Group{Client: client, Name: name}}, nil
}

// Close closes the connections.
func (g *Group) Close() { g.group.Client.Close() }

// open returns the group's definition and its input.
func (g *Group) open(ctx context.Context) (*lane.Definition, wire.Topic, error) {
	d, err := g.group.Definition(ctx)
	if err != nil {
		return nil, wire.Topic{}, err
	}
	if d == nil {
		return nil, wire.Topic{}, fmt.Errorf("there is no kdedup group %q: topic %q is missing or holds no state\n"+
			"check --group, which is kdedup-INPUT-OUTPUT unless the run gave another", g.group.Name, group.LogTopic(g.group.Name))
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
