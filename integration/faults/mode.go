package main

import (
	"strconv"
	"time"

	"github.com/kdedup/kdedup/integration/internal/cluster"
	"github.com/kdedup/kdedup/integration/internal/workload"
)

// mode is what a run's stream and topics are like. Any of its options combine, except that a compacted input needs partition scope.
type mode struct {
	Scope      workload.Scope `default:"topic" enum:"topic,partition" help:"The members' --scope: ${enum}."`
	Tombstones bool           `help:"Send tombstones too."`
	SideTopics bool           `help:"Send records that are too large for the output, and write duplicates and dead letters."`
	Compacted  bool           `help:"Compact the input while it is read. Needs --scope partition."`
	Backfill   bool           `help:"Date the records three days back, so that the brokers forget each producer within a second."`
}

func inTopicScope(m mode) bool   { return m.Scope == workload.TopicScope }
func withSideTopics(m mode) bool { return m.SideTopics }
func whenCompacted(m mode) bool  { return m.Compacted }

const (
	// Several streams share each partition of the duplicates, and each has a partition of the dead letters to itself.
	duplicatesPartitions, deadLetterPartitions = 3, partitions
	// requestBound is the longest that the contract lets a record be on its way, where it rests on timing at all.
	requestBound = 10 * time.Second
)

// restsOnTiming reports whether the brokers forget producers, or plans are amended at any time.
func (m mode) restsOnTiming() bool { return m.Backfill || m.Compacted }

func (m mode) inputConfig() cluster.Config {
	config := cluster.Config{"retention.ms": "-1"}
	if m.Compacted {
		config["cleanup.policy"] = "compact,delete" // the harness deletes what is handled, to keep the cleaner's work small
		config["segment.ms"], config["segment.index.bytes"], config["min.cleanable.dirty.ratio"] = "4000", "65536", "0.01"
	}
	return config
}

func (m mode) outputConfig() cluster.Config {
	config := cluster.Config{"retention.ms": "-1"}
	if m.SideTopics {
		config[sizeLimit] = strconv.Itoa(workload.OversizedBytes)
	}
	return config
}

func (m mode) sideTopicFlags() []string {
	if !m.SideTopics {
		return nil
	}
	return []string{"--duplicates", duplicates, "--dead-letter", deadLetters, "--no-id", "dead-letter"}
}

func (o *options) spec() workload.Spec {
	spec := workload.Spec{
		Seed: o.Seed, Partitions: partitions, ValueSize: workload.MinValueSize, NoIDHeader: true,
		Duplicates: 0.15, Edge: o.Window, NoID: 0.01,
		Scatter: !o.Compacted,                                          // only a record of the same partition supersedes another
		Start:   time.Now(), Step: time.Second / time.Duration(o.Rate), // so that no timestamp is in the future
		TransactionRecords: o.Rate / 2, Aborts: 0.1, Linger: o.Linger,
	}
	if o.Tombstones {
		spec.Tombstones = 0.02
	}
	if o.SideTopics {
		spec.Oversized = 2 / float64(o.Rate) // two a second
	}
	if o.Backfill {
		spec.Start = spec.Start.Add(-3 * 24 * time.Hour)
	}
	return spec
}

func (o *options) rules() workload.Rules {
	rules := workload.Rules{Scope: o.Scope, Window: o.Window, Compacted: o.Compacted}
	if o.SideTopics {
		rules.Duplicates = workload.SideTopic{Name: duplicates, Partitions: duplicatesPartitions}
		rules.DeadLetters = workload.SideTopic{Name: deadLetters, Partitions: deadLetterPartitions}
	}
	return rules
}

// destinations are the topics that the members deliver to.
func (m mode) destinations() []string {
	if m.SideTopics {
		return []string{output, duplicates, deadLetters}
	}
	return []string{output}
}
