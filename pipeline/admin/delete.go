package admin

import (
	"context"
	"errors"
	"fmt"

	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// Removal is what deleting a group would remove, beside its offsets.
type Removal struct {
	Group  string   `json:"group"`
	Topics []string `json:"topics"`
}

// PlanRemoval checks that the group is kdedup's and is stopped, and deletes nothing.
func (g *Group) PlanRemoval(ctx context.Context) (Removal, error) {
	removal := Removal{Group: g.group.Name}
	if members, _, err := g.group.Client.Attendees(ctx, removal.Group); err != nil {
		return removal, err
	} else if len(members) > 0 {
		return removal, g.running()
	}
	for _, name := range []string{spec.InboxTopic(removal.Group), spec.LogTopic(removal.Group)} {
		if _, err := g.group.Client.Topic(ctx, name); err == nil {
			removal.Topics = append(removal.Topics, name)
		} else if !errors.Is(err, wire.ErrNoTopic) {
			return removal, err
		}
	}
	if len(removal.Topics) == 0 {
		return removal, fmt.Errorf("there is no kdedup group %q: it has no internal topics\n"+
			"check --group; a consumer group with no such topics is deleted with kafka-consumer-groups.sh --delete", removal.Group)
	}
	_, err := g.group.Definition(ctx) // refuses a log that holds someone else's records
	return removal, err
}

func (g *Group) running() error {
	return fmt.Errorf("group %q has members: stop them first; one that was killed stays until its session times out", g.group.Name)
}

// Remove carries out a removal. The group goes first, because Kafka refuses that if a member has joined meanwhile.
func (g *Group) Remove(ctx context.Context, removal Removal) error {
	if err := g.group.Client.DeleteGroup(ctx, removal.Group); errors.Is(err, wire.ErrGroupInUse) {
		return g.running()
	} else if err != nil {
		return err
	}
	for _, name := range removal.Topics {
		if err := g.group.Client.DeleteTopic(ctx, name); err != nil {
			return err
		}
	}
	return nil
}
