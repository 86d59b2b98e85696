package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
)

// kind is one way to fail. strike calls [fault.struck] once it sees that the fault has, and returns when the fault has ended.
type kind struct {
	name   string
	strike func(*fault)

	reach reach
	suits func(mode) bool // whether it has something to strike; nil is always
	// needsFlow says that it strikes only while records are delivered, and so leads a pair.
	needsFlow bool
	// needsBroker says that it cannot strike if its broker dies meanwhile.
	needsBroker bool
	slow        bool // it sits out a timeout

	build    *scratch // that strike runs, if any
	settings []string // that the brokers need for it
	rebuilds bool     // it trims the log, though nothing has expired
}

// reach is what a fault disturbs, which decides what it can be paired with.
type reach uint8

const (
	oneMember reach = iota
	oneBroker
	everything
)

func allKinds() []kind {
	return slices.Concat(memberKinds(), rebuildKinds(), diskKinds(), brokerKinds(), wireKinds(), topicKinds())
}

// shortKinds are those of --short. In a backfill each takeover costs 15 s, so it has fewer.
func (m mode) shortKinds() []string {
	if m.Backfill {
		return []string{
			"kill-at-Produce-output-response", "drop-Produce-output-response", "delay-Produce-output-request",
			"drop-Produce-side-response", "compaction-takes-planned",
		}
	}
	return []string{
		"kill", "kill-at-Produce-output-response", "kill-at-Produce-log-response", "kill-in-checkpoint-store-synced",
		"kill-in-rebuild-ids-written", "pause-at-Produce-output-request", "pause-at-Produce-log-request",
		"disk-deleted", "disk-flipped-running", "disk-full", "broker-leader", "drop-Produce-side-response",
		"drop-Produce-inbox-request", "drop-look-Fetch-response", "drop-OffsetCommit-request", "delay-Produce-output-request",
		"foreign-writer", "output-limit-lowered",
	}
}

// deck returns the chosen kinds that suit the run.
func (o *options) deck() ([]kind, error) {
	deck, wanted := allKinds(), o.Kinds
	if o.Short {
		wanted = o.shortKinds()
	}
	for _, pattern := range slices.Concat(wanted, o.Except) {
		if !slices.ContainsFunc(deck, func(k kind) bool { return k.matches(pattern) }) {
			return nil, fmt.Errorf("no kind of fault matches %q; --list names them", pattern)
		}
	}
	deck = slices.DeleteFunc(deck, func(k kind) bool {
		chosen := (wanted == nil || slices.ContainsFunc(wanted, k.matches)) && !slices.ContainsFunc(o.Except, k.matches)
		return !chosen || (k.suits != nil && !k.suits(o.mode))
	})
	if len(deck) == 0 {
		return nil, errors.New("none of the chosen kinds has anything to strike in this scope and mode")
	}
	return deck, nil
}

// schedule deals every chosen kind once, in a shuffled order, before it deals any again.
func (o *options) schedule() (rounds []round, err error) {
	deck, err := o.deck()
	if err != nil {
		return nil, err
	}
	left := o.Faults
	if left == 0 {
		left = len(deck)
	}
	for dice := rand.New(rand.NewPCG(o.Seed, 0)); left > 0; left -= len(deck) {
		dice.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		rounds = append(rounds, o.pair(slices.Clone(deck[:min(left, len(deck))]))...)
	}
	return rounds, nil
}

// pair gives each kind the next one that it can strike with. Slow ones seek each other, so that their waits coincide.
func (o *options) pair(hand []kind) (rounds []round) {
	for len(hand) > 0 {
		next, rest := hand[0], hand[1:]
		partner := slices.IndexFunc(rest, func(k kind) bool { return compatible(next, k) && k.slow == next.slow })
		if partner < 0 {
			partner = slices.IndexFunc(rest, func(k kind) bool { return compatible(next, k) })
		}
		switch {
		case partner < 0 || o.Singly:
			rounds, hand = append(rounds, round{next}), rest
			continue
		case rest[partner].urgency() > next.urgency():
			rounds = append(rounds, round{rest[partner], next})
		default:
			rounds = append(rounds, round{next, rest[partner]})
		}
		hand = slices.Delete(rest, partner, partner+1)
	}
	return rounds
}

func compatible(a, b kind) bool {
	if a.reach > b.reach {
		a, b = b, a
	}
	return a.reach == oneMember && (b.reach == oneMember || (b.reach == oneBroker && !a.needsBroker))
}

// urgency is higher for the kind that should strike first: the one that the other would hold up.
func (k kind) urgency() int {
	switch {
	case k.needsFlow:
		return 2
	case k.reach == oneMember:
		return 1
	}
	return 0
}

func (k kind) matches(pattern string) bool {
	matched, _ := path.Match(pattern, k.name) // a malformed pattern matches nothing
	return matched
}

// alone marks kinds that disturb everything, and so are never paired.
func alone(kinds ...kind) []kind {
	for i := range kinds {
		kinds[i].reach = everything
	}
	return kinds
}
