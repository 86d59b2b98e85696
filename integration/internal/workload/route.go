package workload

import (
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// route is one of the topics in which a record can end.
type route uint8

const (
	toOutput route = iota
	toDuplicates
	toDeadLetters
	routes = iota
)

func (to route) String() string { return [routes]string{"output", "duplicates", "dead letters"}[to] }

// ReasonHeader says why a record is in a side topic.
const ReasonHeader = "kdedup.reason"

// isDeadLetter reports whether records of a shape belong in the topic for dead letters.
func (r Rules) isDeadLetter(s shape) bool {
	return r.DeadLetters.Name != "" && (s == noID || s == oversized)
}

// isCompared reports whether records of a shape have an id that counts.
func (r Rules) isCompared(s shape) bool { return s != tombstone && s != noID && !r.isDeadLetter(s) }

func (r Rules) allows(s shape, to route) bool {
	if to == toDuplicates {
		return r.isCompared(s)
	}
	return r.isDeadLetter(s) == (to == toDeadLetters)
}

// differences names the parts in which a record of the side topic is not the wanted one with its headers added.
func (t SideTopic) differences(got, want *kgo.Record, s shape) []string {
	bare, added := *got, map[string]string{}
	bare.Headers = slices.DeleteFunc(slices.Clone(got.Headers), func(header kgo.RecordHeader) bool {
		added[header.Key] = string(header.Value)
		return strings.HasPrefix(header.Key, "kdedup.")
	})
	moved := *want
	moved.Partition %= t.Partitions
	parts := differences(&bare, &moved)
	if added["kdedup.source.partition"] != strconv.Itoa(int(want.Partition)) {
		parts = append(parts, "source")
	}
	if !slices.Contains(reasons[s], added[ReasonHeader]) {
		parts = append(parts, "reason")
	}
	return parts
}

// reasons are those for which a record of each shape can be in a side topic.
var reasons = map[shape][]string{
	plain:     {"duplicate"},
	noID:      {"no_id_missing"},
	oversized: {"duplicate", "refused_too_large", "refused_by_broker"},
}
