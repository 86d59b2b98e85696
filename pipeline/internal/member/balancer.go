package member

import (
	"encoding/json"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/balance"
	"github.com/kdedup/kdedup/pipeline/internal/replica"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// staysWarm is how long a standby counts as up to date after it last was. It covers the end of a term, but not a long pause.
const staysWarm = 10 * time.Second

// balancer writes a sharing of the lanes as an assignment of partitions, as [balance.Share.Partitions] says.
// The input's are there for Kafka's tools to show, and to keep the group's offsets from expiring.
type balancer struct {
	job      *spec.Job
	log      *slog.Logger
	replicas *replica.Set

	mu         sync.Mutex
	lanes      int32
	definition *spec.Definition // nil until the group is made
	self       introduction
	warm       map[int32]int64 // the totals of the standbys that were up to date at warmAt
	warmAt     time.Time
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

// begin notes the share of a new term.
func (b *balancer) begin(share balance.Share) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.self.Ran, b.self.Followed, b.self.StoodBy = share.Run, nil, share.StandBy
	maps.DeleteFunc(b.warm, func(lane int32, _ int64) bool { return !slices.Contains(share.StandBy, lane) })
}

func (b *balancer) noteWarm(totals map[int32]int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.warm, b.warmAt = maps.Clone(totals), time.Now()
}

func (b *balancer) Introduce() ([]byte, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	self := b.self
	if b.definition != nil {
		self.Totals = b.replicas.Totals(b.definition)
	}
	self.Followed = slices.Clone(self.Followed)
	for _, lane := range slices.Sorted(maps.Keys(b.warm)) {
		if intact := self.Totals[lane] >= b.warm[lane]; intact && time.Since(b.warmAt) < staysWarm {
			self.Followed = append(self.Followed, lane)
		}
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
	if fewest, most := balance.Standbys(introduced); fewest < most {
		b.log.Warn("the members disagree on --standbys, so the lowest number holds; give them all the same",
			"lowest", fewest, "highest", most)
	}
	shares := balance.Plan(lanes, partitions, introduced)
	assignments := map[string]wire.Assignment{}
	for id := range introductions {
		assigned := wire.Assignment{}
		assign := func(topic string, index int32) { assigned[topic] = append(assigned[topic], index) }
		log, inbox := shares[id].Partitions()
		for _, lane := range log {
			assign(b.job.LogTopic(), lane)
			for index := lane; index < partitions; index += lanes {
				assign(b.job.Input, index)
			}
		}
		for _, lane := range inbox {
			assign(b.job.InboxTopic(), lane)
		}
		assignments[id] = assigned
	}
	return assignments
}

func (b *balancer) shareOf(assigned wire.Assignment) balance.Share {
	return balance.ShareOf(assigned[b.job.LogTopic()], assigned[b.job.InboxTopic()])
}
