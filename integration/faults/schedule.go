package main

import (
	"fmt"
	"math/rand/v2"
	"path"
	"slices"

	"github.com/kdedup/kdedup/integration/internal/workload"
)

// kind is one way to fail. strike makes sure that the fault has struck, and returns when it has ended.
type kind struct {
	name   string
	strike func(*rig)

	build     *scratch // that strike runs, if any
	settings  []string // that the brokers need for it
	topicOnly bool     // it has nothing to strike in partition scope
	rebuilds  bool     // it trims the log, though nothing has expired
}

func allKinds() []kind {
	return slices.Concat(memberKinds(), rebuildKinds(), diskKinds(), brokerKinds(), wireKinds(), topicKinds())
}

var shortKinds = []string{
	"kill", "kill-at-EndTxn-response", "kill-at-Produce-response", "kill-in-checkpoint-store-synced", "kill-in-rebuild-ids-written",
	"pause-at-AddPartitionsToTxn", "disk-deleted", "disk-flipped-running", "disk-full", "broker-transaction-coordinator",
	"drop-EndTxn-response", "drop-TxnOffsetCommit-request", "delay-EndTxn", "foreign-transaction-input",
}

// schedule deals every chosen kind once, in a shuffled order, before it deals any again.
func (o *options) schedule() (schedule []kind, err error) {
	deck := allKinds()
	wanted := o.Kinds
	if o.Short {
		wanted = shortKinds
	}
	for _, pattern := range slices.Concat(wanted, o.Except) {
		if !slices.ContainsFunc(deck, func(k kind) bool { return k.matches(pattern) }) {
			return nil, fmt.Errorf("no kind of fault matches %q; --list names them", pattern)
		}
	}
	deck = slices.DeleteFunc(deck, func(k kind) bool {
		return (wanted != nil && !slices.ContainsFunc(wanted, k.matches)) || slices.ContainsFunc(o.Except, k.matches) ||
			(k.topicOnly && o.Scope != workload.TopicScope)
	})
	if len(deck) == 0 {
		return nil, fmt.Errorf("no kind of fault is left for %s scope", o.Scope)
	}
	count := o.Faults
	if count == 0 {
		count = len(deck)
	}
	for dice := rand.New(rand.NewPCG(o.Seed, 0)); len(schedule) < count; {
		dice.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		schedule = append(schedule, deck...)
	}
	return schedule[:count], nil
}

func (k kind) matches(pattern string) bool {
	matched, _ := path.Match(pattern, k.name) // a malformed pattern matches nothing
	return matched
}
