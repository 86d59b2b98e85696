package pipeline

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/kdedup/kdedup/pipeline/internal/balance"
	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// balancer writes a plan as an assignment of partitions.
// The log's partitions are the lanes that it runs, and the inbox's those that it follows.
// The input's are there for Kafka's tools to show, and to keep the group's offsets from expiring.
type balancer struct{ *member }

// introduction is what a member tells the leader.
type introduction struct {
	balance.Member
	Partitions int32 `json:"partitions"`
}

func (balancer) Protocol() string { return "kdedup-lanes-1" }

func (b balancer) Introduce() ([]byte, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	self := introduction{Member: balance.Member{Ran: b.ran, Followed: b.followed}, Partitions: b.partitions}
	if b.definition != nil {
		self.Totals = b.shelf.totals(b.definition)
	}
	return json.Marshal(self)
}

func (b balancer) Assign(introductions map[string][]byte) map[string]wire.Assignment {
	b.mu.Lock()
	lanes := b.wanted.Lanes
	if b.definition != nil {
		lanes = b.definition.Lanes
	}
	b.mu.Unlock()
	var introduced []balance.Member
	var partitions int32
	for _, id := range slices.Sorted(maps.Keys(introductions)) {
		var other introduction
		_ = json.Unmarshal(introductions[id], &other) // one that cannot be understood counts as having no state
		other.Name = id
		introduced, partitions = append(introduced, other.Member), max(partitions, other.Partitions)
	}
	shares := balance.Plan(lanes, introduced)
	assignments := map[string]wire.Assignment{}
	for id := range introductions {
		assigned := wire.Assignment{}
		assign := func(topic string, index int32) { assigned[topic] = append(assigned[topic], index) }
		for _, lane := range shares[id].Run {
			assign(b.config.logTopic(), lane)
			for index := lane; index < partitions; index += lanes {
				assign(b.config.Input, index)
			}
		}
		for _, lane := range shares[id].Follow {
			assign(b.config.inboxTopic(), lane)
		}
		assignments[id] = assigned
	}
	return assignments
}

func (m *member) share(g wire.Generation) (run, follow []int32) {
	return slices.Sorted(slices.Values(g.Assigned[m.config.logTopic()])), g.Assigned[m.config.inboxTopic()]
}

// soleBalancer has a protocol name that no other member shares, so the coordinator lets nobody in beside it.
type soleBalancer struct{ name string }

func (b soleBalancer) Protocol() string { return group.RebuildProtocol + b.name }

func (soleBalancer) Introduce() ([]byte, error) { return nil, nil }

func (soleBalancer) Assign(map[string][]byte) map[string]wire.Assignment { return nil }
