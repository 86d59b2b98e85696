package simulation

import (
	"fmt"
	"math"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

var (
	inputTopic = spec.Topic{Name: "input", ID: "1"}
	topics     = [spec.Destinations]spec.Topic{{Name: "output", ID: "2"}, {Name: "duplicates", ID: "3"}, {Name: "dead", ID: "4"}}
)

const mostLanes = 3

// kafka is the cluster.
type kafka struct {
	chance       *chance
	input        *input
	settings     spec.Limits
	destinations []*destination
	byTarget     map[plan.Target]*destination
	logs         [mostLanes]*laneLog
	producers    int64
	// offsets are the group's.
	offsets map[int32]spec.Position
	// oldMember is the version 1 that may still be running.
	oldMember *oldMember
}

func newKafka(c *chance) *kafka {
	partitions := pick[int32](c, 1, 2, 2, 3, 4)
	k := &kafka{chance: c, input: newInput(c, partitions), byTarget: map[plan.Target]*destination{}, offsets: map[int32]spec.Position{}}
	for fate := range spec.Fate(spec.Destinations) {
		k.settings[fate] = spec.Destination{Topic: topics[fate], Partitions: partitions, Compression: "uncompressed"}
		if fate != spec.Keep {
			k.settings[fate].Partitions = 1 + c.Int32N(2)
		}
		for partition := range k.settings[fate].Partitions {
			d := &destination{
				chance: c, name: fmt.Sprintf("%s/%d", topics[fate].Name, partition), fate: fate,
				settings: &k.settings[fate], producers: map[int64]producerState{},
			}
			k.destinations, k.byTarget[plan.Target{Topic: topics[fate], Partition: partition}] = append(k.destinations, d), d
		}
	}
	k.widen()
	k.newLogs()
	return k
}

func (k *kafka) newLogs() {
	for index := range k.logs {
		k.logs[index] = new(laneLog)
	}
}

func (k *kafka) partitions() int32 { return int32(len(k.input.partitions)) }

func (k *kafka) output(partition int32) *destination {
	return k.byTarget[plan.Target{Topic: topics[spec.Keep], Partition: partition}]
}

func (k *kafka) newProducer() int64 {
	k.producers++
	return k.producers
}

// widen has every destination take every record.
func (k *kafka) widen() {
	for fate := range k.settings {
		to := &k.settings[fate]
		to.BatchBytes, to.Before, to.After, to.NeedsKeys = wideLimit, math.MaxInt64, math.MaxInt64, false
	}
	k.chance.logf("the destinations take everything")
}

// tighten has a destination refuse some records.
func (k *kafka) tighten() {
	c := k.chance
	to := &k.settings[pick(c, spec.Keep, spec.Keep, spec.Keep, spec.Keep, spec.Keep, spec.Keep, spec.Drop, spec.DeadLetter)]
	to.BatchBytes, to.NeedsKeys = tightLimit, c.oneIn(2)
	if c.weather[bulk] {
		to.BatchBytes = 200 << 10
	}
	if c.oneIn(2) {
		to.After = time.Hour.Milliseconds()
	}
	if c.oneIn(2) && !c.weather[backfill] {
		to.Before = day.Milliseconds()
	}
	c.logf("the settings are now %+v", *to)
}

// changeSettings is an administrator who tells nobody.
func (k *kafka) changeSettings() {
	if k.chance.oneIn(2) {
		k.widen()
	} else {
		k.tighten()
	}
}

// disturb deals the faults that wait for no request.
func (k *kafka) disturb() {
	c, d := k.chance, pick(k.chance, k.destinations...)
	if c.strikes(refusals, 4) {
		k.changeSettings()
	}
	if c.strikes(compaction, 2) {
		k.input.compact()
	}
	if c.strikes(leaders, 2) {
		k.input.elect(c.Int32N(k.partitions()), 0)
	}
	if c.strikes(foreigners, 2) {
		d.appendForeign(1 + c.Int64N(3))
	}
	if c.strikes(erasure, 4) {
		d.erase()
	}
	if c.strikes(elections, 10) {
		d.elect()
	}
	if log := pick(c, k.logs[:]...); log.start > 0 && !log.cut && c.strikes(trims, 3) {
		log.forgetTrim(c)
	}
	if c.stormy && c.oneIn(3) {
		for _, d := range k.destinations {
			d.forget()
		}
	}
}

// lettered is [engine.Config.Lettered], by what a member can read when it starts.
func (k *kafka) lettered(d *spec.Definition) func(dedup.Origin) bool {
	if d.Repair == nil {
		return nil
	}
	letters := map[dedup.Origin]bool{}
	for _, to := range k.destinations {
		for _, b := range to.batches[:to.replicated] {
			for _, r := range b.records {
				letters[r.Origin] = letters[r.Origin] || to.fate == spec.DeadLetter
			}
		}
	}
	return func(at dedup.Origin) bool { return letters[at] }
}
