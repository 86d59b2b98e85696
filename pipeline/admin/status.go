package admin

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/balance"
	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// Status describes a group at one moment.
type Status struct {
	Group  string   `json:"group"`
	Input  string   `json:"input"`
	Output string   `json:"output"`
	ID     []string `json:"id"`
	Window string   `json:"window"`
	Scope  string   `json:"scope"`
	Lanes  int32    `json:"lanes"`

	State   State    `json:"state"`
	Members []Member `json:"members"`
	// Repairing says that old input is still being read again.
	Repairing bool `json:"repairing"`

	// Overused lists the ids whose records are treated as having no id. A lane shows up to eight that it has found, and
	// MoreOverused counts the rest.
	Overused     []OverusedID `json:"overused_ids"`
	MoreOverused int          `json:"more_overused_ids"`

	Lag
	// IDsHeld counts the ids and tombstones that the lanes remember.
	IDsHeld int64 `json:"ids_held"`
	// CoveredFrom and CoveredTo span the times for which every kept event is remembered. They are zero if none is.
	CoveredFrom    time.Time `json:"covered_from,omitzero"`
	CoveredTo      time.Time `json:"covered_to,omitzero"`
	CoveredSeconds float64   `json:"window_covered_seconds"`
	// HoldingBackExpiry is the partition with unread input whose clock is furthest back, if there is one.
	HoldingBackExpiry *int32      `json:"holding_back_expiry"`
	Partitions        []Partition `json:"partitions"`
}

// State is what a group is doing.
type State string

// The states of a group.
const (
	Stopped    State = "stopped"
	Running    State = "running"
	Rebuilding State = "rebuilding"
	// Unfinished is a group whose rebuild was interrupted. It refuses to run.
	Unfinished State = "rebuild_unfinished"
)

// Member is one process of a group.
type Member struct {
	ID   string `json:"id"`
	Host string `json:"host"`
	// Lanes lists those that it runs, and Following those that it is replaying in order to take them over.
	Lanes     []int32 `json:"lanes"`
	Following []int32 `json:"following,omitempty"`
	// Standby lists the lanes of other members that it keeps up to date.
	Standby []int32 `json:"standby,omitempty"`
}

// Partition is one of the input.
type Partition struct {
	Partition int32 `json:"partition"`
	Lane      int32 `json:"lane"`
	// Position is the first record that is not delivered yet. It is taken from the group's offsets, which follow delivery
	// by a fraction of a second, and stay that far behind after a crash.
	Position int64     `json:"position"`
	Clock    time.Time `json:"clock,omitzero"`
	Lag
}

// Status asks Kafka. It reads the group's log only if Kafka lacks some of the group's offsets, or a rebuild has begun
// and not ended; progress, which may be nil, is for that.
func (g *Group) Status(ctx context.Context, progress func(done, total int64)) (*Status, error) {
	d, input, err := g.open(ctx)
	if err != nil {
		return nil, err
	}
	s := &Status{
		Group: d.Group, Input: d.Input.Name, Output: d.Output.Name, ID: d.ID, Window: dedup.FormatWindow(d.Window),
		Scope: d.Scope(), Lanes: d.Lanes, State: Stopped, Members: []Member{},
	}
	positions, err := g.noteState(ctx, s, d, input, progress)
	if err == nil {
		err = g.noteMembers(ctx, s)
	}
	if err != nil {
		return nil, err
	}
	lags, err := g.lags(ctx, input, positions)
	if err != nil {
		return nil, err
	}
	unreadUpTo := map[int32]int64{}
	for index := range input.Partitions {
		at, lag := positions[index], lags[index]
		s.Partitions = append(s.Partitions, Partition{Partition: index, Lane: d.Home(index), Position: at.Next, Clock: timeOf(at.Clock), Lag: lag})
		s.Lag = Lag{Records: s.Records + lag.Records, Estimated: s.Estimated || lag.Estimated, Seconds: max(s.Seconds, lag.Seconds)}
		unreadUpTo[index] = at.Next + lag.Records
	}
	if _, slowest := group.Clocks(positions, unreadUpTo, 0); slowest >= 0 {
		s.HoldingBackExpiry = &slowest
	}
	s.Repairing = d.Repairing(positions)
	return s, nil
}

func (g *Group) noteMembers(ctx context.Context, s *Status) error {
	attendees, protocol, err := g.group.Client.Attendees(ctx, s.Group)
	for _, a := range attendees {
		share := balance.ShareOf(a.Assigned[spec.LogTopic(s.Group)], a.Assigned[spec.InboxTopic(s.Group)])
		s.Members = append(s.Members, Member{
			ID: a.ID, Host: a.Host, Lanes: append([]int32{}, share.Run...), Following: share.Follow, Standby: share.StandBy,
		})
		s.State = Running
		if strings.HasPrefix(protocol, group.RebuildProtocol) {
			s.State = Rebuilding
		}
	}
	slices.SortFunc(s.Members, func(a, b Member) int { return slices.Compare(a.Lanes, b.Lanes) })
	return err
}

// noteState fills in what the lanes hold, and returns the positions.
func (g *Group) noteState(ctx context.Context, s *Status, d *spec.Definition, input wire.Topic, progress func(done, total int64)) (map[int32]spec.Position, error) {
	positions, err := g.group.Mirrored(ctx, input.Name, wire.Indexes(input.Partitions), d.Incarnation, false)
	if err != nil {
		return nil, err
	}
	holdings, tallies, err := g.group.Holdings(ctx, d)
	if err != nil {
		return nil, err
	}
	mirrored := len(holdings) == int(d.Lanes)
	for index := range d.Start {
		_, has := positions[index]
		mirrored = mirrored && has
	}
	if !mirrored {
		logged, err := g.group.Logged(ctx, d.Lanes, true, progress)
		if err != nil {
			return nil, err
		}
		positions, holdings = logged.Sources.Positions(), logged.Holdings
		tallies = map[int32]group.Tallies{0: {Overused: len(logged.Overused), Gravest: logged.Overused}}
		if logged.Rebuilding {
			s.State = Unfinished
		}
	}
	s.Overused, s.MoreOverused = listOverused(d, tallies)
	var all dedup.Holding
	for _, h := range holdings {
		all = all.Join(h)
	}
	from, to := all.Covered(time.Now().UnixMilli())
	s.IDsHeld, s.CoveredFrom, s.CoveredTo, s.CoveredSeconds = all.IDs, timeOf(from), timeOf(to), float64(to-from)/1000
	return positions, nil
}
