package member

import (
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/kdedup/kdedup/pipeline/internal/balance"
	"github.com/kdedup/kdedup/pipeline/internal/replica"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// balancer writes a sharing of the lanes as an assignment of partitions.
// The log's partitions are the lanes that a member runs, and the inbox's those that it follows.
// The input's are there for Kafka's tools to show, and to keep the group's offsets from expiring.
type balancer struct {
	job      *spec.Job
	replicas *replica.Set

	mu         sync.Mutex
	lanes      int32
	definition *spec.Definition // nil until the group is made
	self       introduction
}

// introduction is what a member tells the leader.
type introduction struct {
	balance.Member
	// Partitions counts those of the input that the output has too.
	Partitions int32 `json:"partitions"`
}

// Protocol changes with the log's version, so that the coordinator keeps members of another version out.
func (*balancer) Protocol() string { return "kdedup-lanes-2" }

func (b *balancer) define(d *spec.Definition) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.definition, b.lanes = d, d.Lanes
}

// update changes what the member will tell the leader when it next joins.
func (b *balancer) update(change func(*introduction)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change(&b.self)
}

func (b *balancer) Introduce() ([]byte, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	self := b.self
	if b.definition != nil {
		self.Totals = b.replicas.Totals(b.definition)
	}
	return json.Marshal(self)
}

func (b *balancer) Assign(introductions map[string][]byte) map[string]wire.Assignment {
	b.mu.Lock()
	lanes := b.lanes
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
			assign(b.job.LogTopic(), lane)
			for index := lane; index < partitions; index += lanes {
				assign(b.job.Input, index)
			}
		}
		for _, lane := range shares[id].Follow {
			assign(b.job.InboxTopic(), lane)
		}
		assignments[id] = assigned
	}
	return assignments
}

// shareOf reads an assignment, and sorts the lanes to run.
func (b *balancer) shareOf(assigned wire.Assignment) balance.Share {
	return balance.Share{Run: slices.Sorted(slices.Values(assigned[b.job.LogTopic()])), Follow: assigned[b.job.InboxTopic()]}
}
