package pipeline

import (
	"encoding/json"
	"slices"

	"github.com/segmentio/kafka-go"

	"github.com/kdedup/kdedup/pipeline/internal/balance"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// balancer writes a plan as an assignment of partitions, which is all that kafka-go carries back to a member.
// The log's partitions are the lanes that it runs, and the inbox's those that it follows.
// The input's are there for Kafka's tools to show, and to keep the group's offsets from expiring.
//
// kafka-go calls it between generations only.
type balancer struct{ *member }

// introduction is what a member tells the leader. A change in it is what makes a rejoin a rebalance.
type introduction struct {
	balance.Member
	Partitions int32 `json:"partitions"`
}

func (balancer) ProtocolName() string { return "kdedup-lanes-1" }

func (b balancer) UserData() ([]byte, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	self := introduction{Member: balance.Member{Ran: b.ran, Followed: b.followed}, Partitions: b.partitions}
	if b.definition != nil {
		self.Totals = b.shelf.totals(b.definition)
	}
	return json.Marshal(self)
}

func (b balancer) AssignGroups(members []kafka.GroupMember, _ []kafka.Partition) kafka.GroupMemberAssignments {
	b.mu.Lock()
	lanes := b.wanted.Lanes
	if b.definition != nil {
		lanes = b.definition.Lanes
	}
	b.mu.Unlock()
	var introduced []balance.Member
	var partitions int32
	for _, member := range members {
		var other introduction
		_ = json.Unmarshal(member.UserData, &other) // one that cannot be understood counts as having no state
		other.Name = member.ID
		introduced, partitions = append(introduced, other.Member), max(partitions, other.Partitions)
	}
	shares := balance.Plan(lanes, introduced)
	assignments := kafka.GroupMemberAssignments{}
	for _, member := range members {
		assigned := map[string][]int{}
		assign := func(topic string, index int32) { assigned[topic] = append(assigned[topic], int(index)) }
		for _, lane := range shares[member.ID].Run {
			assign(b.config.logTopic(), lane)
			for index := lane; index < partitions; index += lanes {
				assign(b.config.Input, index)
			}
		}
		for _, lane := range shares[member.ID].Follow {
			assign(b.config.inboxTopic(), lane)
		}
		assignments[member.ID] = assigned
	}
	return assignments
}

func (m *member) share(g wire.Generation) (run, follow []int32) {
	return slices.Sorted(slices.Values(g.Assigned[m.config.logTopic()])), g.Assigned[m.config.inboxTopic()]
}
