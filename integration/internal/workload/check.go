package workload

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Scope says where copies are looked for. Its values are those of --scope.
type Scope string

// The two scopes.
const (
	TopicScope     Scope = "topic"
	PartitionScope Scope = "partition"
)

// Rules are the settings under which an output was deduplicated.
type Rules struct {
	Scope  Scope
	Window time.Duration // zero is forever

	// ReadCommitted is for a writer that uses transactions. Without it, the
	// check reads read_uncommitted, and any trace of a transaction is a fault.
	ReadCommitted bool

	// Duplicates, if set, must hold each dropped record once.
	Duplicates SideTopic
	// DeadLetters, if set, must hold each oversized record and each with no id once.
	// Otherwise those belong in the output.
	DeadLetters SideTopic

	// Compacted says that the input is compacted, with the id as the key. A record may then
	// be missing if a later one of its partition has its key. Tombstones must not expire.
	Compacted bool
}

// SideTopic takes the records of input partition p in partition p modulo Partitions.
type SideTopic struct {
	Name       string
	Partitions int32
}

// Check reads an output and its side topics, and judges them against everything
// sent so far. Call it once the whole input has been handled: what is still on
// its way counts as lost. The error is about reading; faults are in the report.
//
// Where the contract lets either copy win, so does the check.
func (w *Workload) Check(ctx context.Context, output string, rules Rules) (Report, error) {
	return w.CheckUpTo(ctx, output, rules, nil)
}

// CheckUpTo is Check for a run that stopped early, having handled so many committed
// records of each input partition. The rest count as not sent.
func (w *Workload) CheckUpTo(ctx context.Context, output string, rules Rules, handled []int64) (Report, error) {
	if rules.Scope != TopicScope && rules.Scope != PartitionScope {
		return Report{}, fmt.Errorf("scope is %q, want topic or partition", rules.Scope)
	}
	if err := w.Err(); err != nil {
		return Report{}, fmt.Errorf("the input is unknown after a failed send: %w", err)
	}
	c := newChecker(w.snapshot(), rules)
	c.handled = handled
	read := ReadUncommitted
	if rules.ReadCommitted {
		read = ReadCommitted
	}
	for to, topic := range [routes]string{output, rules.Duplicates.Name, rules.DeadLetters.Name} {
		if topic == "" {
			continue
		}
		if err := read(ctx, w.brokers, topic, func(r *kgo.Record) { c.observe(route(to), r) }); err != nil {
			return Report{}, err
		}
	}
	return c.finish(), nil
}
