package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/kdedup/kdedup/integration/internal/await"
	"github.com/kdedup/kdedup/integration/internal/cluster"
	"github.com/kdedup/kdedup/integration/internal/workload"
)

const (
	input, output = "input", "output"
	group         = "faults"
	logTopic      = group + ".kdedup-log"
	// A second group reads the same input for a moment.
	other, otherOutput = "other", "other-output"
	// Each member has several lanes, and one lane has two partitions.
	groupSize, lanes, partitions = 3, 6, 7
)

// rig is everything that a fault can strike.
type rig struct {
	options
	*trial

	programs map[*scratch]string // nil is the build that members usually run
	kafka    *kafka
	cluster  *cluster.Client
	load     *workload.Workload
	stopLoad func() error
	watcher  *watcher
	members  []*member
	spare    *member // joins now and then

	// These belong to the fault in hand.
	dice    *rand.Rand
	silence time.Duration

	trimmed map[int32]bool // the lanes whose log a member has trimmed
}

func (r *rig) run(schedule []kind) {
	r.setUp(schedule)
	var results table
	defer func() { results.print(os.Stdout) }()
	whole := completes(func() {
		for i, kind := range schedule {
			r.Logf("fault %d of %d: %s", i+1, len(schedule), kind.name)
			results.add(kind.name, r.deal(kind, uint64(i+1)))
		}
		r.awaitTrims()
	})
	if !whole {
		r.Logf("starting everything again, to see whether the output was damaged")
		r.kafka.start()
		r.spare.kill()
		r.killAndRestart(r.members...)
	}
	results.verdict = r.judge()
}

// deal strikes, waits for the group to recover, and returns the longest silence of an output partition.
func (r *rig) deal(k kind, number uint64) time.Duration {
	r.dice, r.silence = rand.New(rand.NewPCG(r.Seed, number)), 0
	starts := r.cluster.Starts(logTopic)
	r.dwell(0, time.Second)
	k.strike(r)
	r.settle(groupSize)
	r.Logf("  settled; the longest silence was %v", r.silence.Round(time.Millisecond))
	if r.silence > r.Limit {
		r.Errorf("after fault %d, %s, an output partition was silent for %v", number, k.name, r.silence.Round(time.Second))
	}
	if !k.rebuilds {
		r.noteTrims(starts)
	}
	return r.silence
}

func (r *rig) setUp(schedule []kind) {
	r.Logf("seed %d, %s scope, in %s", r.Seed, r.Scope, r.dir)
	var settings []string
	r.programs, r.trimmed = map[*scratch]string{}, map[int32]bool{}
	r.build(nil)
	for _, kind := range schedule {
		settings = append(settings, kind.settings...)
		r.build(kind.build)
	}
	r.kafka = newKafka(r, slices.Compact(slices.Sorted(slices.Values(settings))))
	r.kafka.start()
	r.cluster = cluster.Connect(r, r.kafka.addresses())
	// Small segments let the input be deleted and compacted while the run goes on.
	r.cluster.CreateTopic(input, partitions, cluster.Config{"retention.ms": "-1", "segment.bytes": "8000000"})
	r.cluster.CreateTopic(output, partitions, cluster.Config{"retention.ms": "-1"})

	var err error
	r.load, err = workload.Open(context.Background(), r.kafka.addresses(), input, workload.Spec{
		Seed: r.Seed, Partitions: partitions, ValueSize: workload.MinValueSize, SequenceKey: true, NoIDHeader: true,
		Duplicates: 0.15, Scatter: true, Edge: r.Window,
		Start: time.Now(), Step: time.Second / time.Duration(r.Rate), // so that no timestamp is in the future
		TransactionRecords: r.Rate / 2, Aborts: 0.1, Linger: r.Linger,
	})
	r.check(err)
	r.Cleanup(r.load.Close)
	r.watcher = startWatcher(r)
	for index := range groupSize {
		r.members = append(r.members, newMember(r, index))
	}
	r.spare = newMember(r, groupSize)
	r.startInput()
	r.startGroup()
	r.settle(groupSize)
}

func (r *rig) startInput() { r.stopLoad = r.load.Flow(context.Background(), r.Rate) }

// stopInput returns once all that was sent can be read.
func (r *rig) stopInput() {
	r.check(r.stopLoad())
	r.cluster.AwaitStable(input)
}

// startGroup starts the members that are not running.
func (r *rig) startGroup() {
	for _, m := range r.members {
		m.start()
	}
}

func (r *rig) stopGroup() { stop(r.members...) }

func (r *rig) victim() *member {
	m := r.members[r.dice.IntN(len(r.members))]
	r.Logf("  on %s", m.name)
	return m
}

// dwell sleeps for a seeded time, so that a fault falls at any point of the members' work.
func (r *rig) dwell(least, most time.Duration) {
	time.Sleep(least + time.Duration(r.dice.Int64N(int64(most-least))))
}

// until is await.Until for a condition with nothing to say.
func (r *rig) until(what string, holds func() bool) {
	await.Until(r, what, func() error {
		if !holds() {
			return fmt.Errorf("not by %s", time.Now().Format(time.TimeOnly))
		}
		return nil
	})
}

// settle is called when a fault ends. It waits until so many members share the work, and every output partition has
// caught up with the input of that moment. Until then it measures the longest silence of any partition.
func (r *rig) settle(members int) {
	ended := time.Now()
	r.watcher.measure(ended, r.cluster.Ends(output))
	settled := false
	defer func() {
		if !settled {
			r.dumpStacks()
		}
	}()
	goal := -1
	await.Until(r, "the output to flow", func() error {
		r.check(r.load.Err())
		if behind := r.watcher.behind(goal); goal >= 0 && behind != nil {
			return fmt.Errorf("partitions %v have not reached record %d; %d are sent", behind, goal, r.load.Sent())
		}
		if joined, owners := r.cluster.Members(group, input); joined != members || owners != members {
			goal = -1
			return fmt.Errorf("the group has %d members, of which %d own partitions; want %d", joined, owners, members)
		}
		if goal < 0 {
			goal = r.load.Sent()
			return fmt.Errorf("record %d is yet to be sent", goal)
		}
		return nil
	})
	settled, r.silence = true, max(r.silence, r.watcher.longestSilence())
}

func (r *rig) dumpStacks() {
	for _, m := range r.members {
		m.quit()
	}
}
