package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// trait is something that a history may have. Each has only some, since faults that always strike together hide
// each other's effects.
type trait string

// Of the input and the group.
const (
	partitionScope trait = "partition-scope"
	expiry         trait = "expiry"     // the window is far shorter than the input
	disorder       trait = "disorder"   // timestamps are out of order by more than the window
	fewIDs         trait = "few-ids"    // so that most records are copies
	tombstones     trait = "tombstones" // and records with no id
	backfill       trait = "backfill"   // the records are days old, so brokers forget their producers
	duplicates     trait = "duplicates"
	deadLetters    trait = "dead-letters"
	sequenceWrap   trait = "sequence-wrap"
	lastEpoch      trait = "last-epoch"
	trims          trait = "trims" // which Kafka may forget
	bulk           trait = "bulk"  // input batches are big enough to be sent on as they are
	longCommits    trait = "long-commits"
	overuse        trait = "overuse" // all values differ, and an id may be dropped only a few times
)

// Faults.
const (
	crashes    trait = "crashes"
	pauses     trait = "pauses"
	rivals     trait = "rivals"     // a lane gets a new owner while the old one runs on
	restarts   trait = "restarts"   // clean ones
	rebalances trait = "rebalances" // in which a process keeps its lane
	losses     trait = "losses"
	delays     trait = "delays"
	stragglers trait = "stragglers" // batches that take longer than plan.Transit
	elections  trait = "elections"  // replication stalls, and new leaders lack the tail
	erasure    trait = "erasure"    // destinations delete and compact their records
	foreigners trait = "foreigners"
	compaction trait = "compaction" // of the input
	strays     trait = "strays"     // records whose timestamps are minutes or days away from the rest
	refusals   trait = "refusals"
	skips      trait = "skips"
	mixedFlags trait = "mixed-flags" // owners differ in their side topics and in --no-id
	upgrade    trait = "upgrade"
	rebuilds   trait = "rebuilds"
	repair     trait = "repair"
	lostLog    trait = "lost-log"
	cutLog     trait = "cut-log"    // someone deletes the start of a lane's log
	leaders    trait = "leaders"    // the input's change, and nothing is lost
	truncation trait = "truncation" // the input's new leaders lack its tail
)

// inheritance makes rebuilds take their ids from the logs. A history has it only if it is forced, and it has no odds,
// since each of those draws a number and a new one would change the history of every seed.
const inheritance trait = "inheritance"

// odds gives each trait's share of the histories, in percent.
var odds = []struct {
	trait   trait
	percent int
	fault   bool
}{
	{partitionScope, 35, false}, {fewIDs, 20, false},
	{expiry, 50, false}, {disorder, 25, false}, {tombstones, 50, false},
	{backfill, 40, false}, {duplicates, 60, false}, {deadLetters, 70, false}, {sequenceWrap, 20, false},
	{lastEpoch, 15, false}, {trims, 60, false}, {bulk, 3, false}, {longCommits, 2, false}, {overuse, 10, false},
	{crashes, 60, true}, {pauses, 50, true}, {rivals, 50, true}, {restarts, 30, true},
	{rebalances, 40, true}, {losses, 60, true},
	{delays, 60, true}, {stragglers, 20, true}, {elections, 40, true}, {erasure, 15, true}, {foreigners, 15, true},
	{compaction, 60, true}, {strays, 20, true}, {refusals, 40, true}, {skips, 30, true}, {mixedFlags, 15, true},
	{upgrade, 15, true}, {rebuilds, 20, true}, {repair, 8, true}, {lostLog, 5, true},
	{cutLog, 10, true}, {leaders, 50, true}, {truncation, 20, true},
}

// weather is the traits of one history.
type weather map[trait]bool

// parseWeather reads a list of traits that every history must have or, after a minus, must lack.
// "only" leaves out all that are not named.
func parseWeather(list string) (weather, error) {
	forced, names := weather{}, strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
	known := []string{"only", string(inheritance)}
	for _, o := range odds {
		known = append(known, string(o.trait))
		if slices.Contains(names, "only") {
			forced[o.trait] = false
		}
	}
	for _, name := range names {
		name, lacking := strings.CutPrefix(name, "-")
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("there is no trait %q: choose among %v", name, known)
		}
		forced[trait(name)] = !lacking
	}
	return forced, nil
}

// favourites are weathers for situations that chance alone would seldom reach. They take turns at every fourth seed.
var favourites = []string{
	"only,crashes,stragglers,skips,duplicates,last-epoch,rebuilds",
	"only,refusals,losses,delays,erasure,dead-letters",
	"only,expiry,disorder,trims,rivals,pauses",
	"only,lost-log,tombstones,delays,duplicates",
	"only,backfill,stragglers,strays,restarts,delays",
	"only,refusals,delays,dead-letters,few-ids",
	"only,cut-log,expiry,rivals,pauses,delays",
	"only,truncation,crashes,delays,duplicates,tombstones",
}

func drawWeather(random *rand.Rand, forced weather) weather {
	drawn, faultless := weather{}, random.IntN(12) == 0
	for _, o := range odds {
		drawn[o.trait] = random.IntN(100) < o.percent && (!o.fault || !faultless)
		if has, isForced := forced[o.trait]; isForced {
			drawn[o.trait] = has
		}
	}
	drawn[inheritance] = forced[inheritance]
	// The product refuses the other combinations.
	drawn[compaction] = drawn[compaction] && drawn[partitionScope]
	drawn[repair] = drawn[repair] && !drawn[compaction]
	drawn[lostLog] = drawn[lostLog] && !drawn[repair] // or the repair would be lost with it
	drawn[cutLog] = drawn[cutLog] && !drawn.hasAny(repair, lostLog, upgrade, rebuilds)
	// The checker follows those by offsets, which a truncation makes ambiguous.
	drawn[truncation] = drawn[truncation] && !drawn.hasAny(repair, lostLog, cutLog, upgrade)
	return drawn
}

func (w weather) hasAny(traits ...trait) bool {
	return slices.ContainsFunc(traits, func(t trait) bool { return w[t] })
}

func (w weather) faultless() bool {
	for _, o := range odds {
		if o.fault && w[o.trait] {
			return false
		}
	}
	return true
}

func (w weather) String() string {
	var names []string
	for _, o := range odds {
		if w[o.trait] {
			names = append(names, string(o.trait))
		}
	}
	if w[inheritance] {
		names = append(names, string(inheritance))
	}
	return strings.Join(names, ",")
}
