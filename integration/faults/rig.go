package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdedup/kdedup/integration/internal/await"
	"github.com/kdedup/kdedup/integration/internal/cluster"
	"github.com/kdedup/kdedup/integration/internal/process"
	"github.com/kdedup/kdedup/integration/internal/proxy"
	"github.com/kdedup/kdedup/integration/internal/workload"
)

const (
	input, output           = "input", "output"
	duplicates, deadLetters = "duplicates", "dead-letters"
	group                   = "faults"
	logTopic, inboxTopic    = group + ".kdedup-log", group + ".kdedup-inbox"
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
	topics   map[string]proxy.Topic
	load     *workload.Workload
	watcher  *watcher
	members  []*member
	spare    *member // joins now and then

	inputMu  sync.Mutex // held by a fault that stops the input while another may too
	stopLoad func() error

	trimmed map[int32]bool // the lanes whose log a member has trimmed
	foreign int            // records that faults have written to the output
}

func (r *rig) run(schedule []round) {
	r.setUp(slices.Concat(schedule...))
	var results table
	defer func() { results.print(os.Stdout) }()
	whole := completes(func() {
		number := 1
		for i, ro := range schedule {
			r.Logf("round %d of %d: %v", i+1, len(schedule), ro)
			results.add(ro, r.deal(ro, number))
			number += len(ro)
		}
		r.awaitTrims()
	})
	if !whole {
		r.Logf("starting everything again, to see whether the output was damaged")
		r.dumpStacks()
		r.kafka.start()
		r.spare.kill()
		r.startGroup()
	}
	results.verdict = r.judge()
}

// deal plays a round, and checks what can be checked before the end.
func (r *rig) deal(ro round, number int) outcome {
	starts, handled := r.cluster.Starts(logTopic), r.cluster.Committed(group, input)
	result := r.play(ro, number)
	r.Logf("  settled after %.1f s; the longest silence was %.1f s", result.took.Seconds(), result.silence.Seconds())
	if result.silence > r.Limit {
		r.Errorf("after %v, an output partition was silent for %v", ro, result.silence.Round(time.Second))
	}
	r.checkCounts(anyCount)
	if !ro[0].rebuilds {
		r.noteTrims(starts)
	}
	if r.Compacted {
		for partition, offset := range handled {
			r.cluster.DeleteRecords(input, partition, offset)
		}
	}
	return result
}

func (r *rig) setUp(kinds []kind) {
	r.Logf("seed %d, %+v, in %s", r.Seed, r.mode, r.dir)
	var settings []string
	r.programs, r.trimmed = map[*scratch]string{}, map[int32]bool{}
	r.build(nil)
	for _, kind := range kinds {
		settings = append(settings, kind.settings...)
		r.build(kind.build)
	}
	r.kafka = newKafka(r, slices.Compact(slices.Sorted(slices.Values(settings))))
	r.kafka.start()
	r.cluster = cluster.Connect(r, r.kafka.addresses())
	r.cluster.CreateTopic(input, partitions, r.inputConfig())
	r.cluster.CreateTopic(output, partitions, r.outputConfig())
	if r.SideTopics {
		r.cluster.CreateTopic(duplicates, duplicatesPartitions, cluster.Config{"retention.ms": "-1"})
		r.cluster.CreateTopic(deadLetters, deadLetterPartitions, cluster.Config{"retention.ms": "-1"})
	}

	var err error
	r.load, err = workload.Open(context.Background(), r.kafka.addresses(), input, r.spec())
	r.check(err)
	r.Cleanup(r.load.Close)
	r.watcher = startWatcher(r)
	for index := range groupSize {
		r.members = append(r.members, newMember(r, index))
	}
	r.spare = newMember(r, groupSize)
	r.startInput()
	r.startGroup()
	r.settle()

	r.topics = map[string]proxy.Topic{}
	for _, name := range append(r.destinations(), input, logTopic, inboxTopic) {
		r.topics[name] = proxy.Topic{Name: name, ID: r.cluster.TopicID(name)}
	}
	if r.restsOnTiming() {
		for _, p := range r.kafka.proxies {
			p.Bound(r.naming(kmsg.Produce, r.destinations()...), requestBound)
		}
	}
}

func (r *rig) startInput() { r.stopLoad = r.load.Flow(context.Background(), r.Rate) }

// stopInput returns once all that was sent can be read.
func (r *rig) stopInput() {
	r.check(r.stopLoad())
	r.cluster.AwaitStable(input)
}

// resend sends a new copy of each record in [from, to). Like any others, some may abort.
func (r *rig) resend(from, to int) {
	r.inputMu.Lock()
	defer r.inputMu.Unlock()
	r.check(r.stopLoad())
	defer r.startInput()
	r.check(r.load.Resend(context.Background(), from, to))
}

// startGroup starts the members that are not running.
func (r *rig) startGroup() {
	for _, m := range r.members {
		m.start()
	}
}

func (r *rig) stopGroup() { stop(r.members...) }

func (r *rig) killGroup() {
	for _, m := range r.members {
		m.kill()
	}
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

// untilProvoked is until for something that might not come by itself. It provokes it at once, and again at intervals.
func (r *rig) untilProvoked(what string, interval time.Duration, provoke func(), holds func() bool) {
	var last time.Time
	r.until(what, func() bool {
		if holds() {
			return true
		}
		if time.Since(last) >= interval {
			provoke()
			last = time.Now()
		}
		return false
	})
}

// awaitFlow waits until every output partition has caught up with the input of this moment.
func (r *rig) awaitFlow() {
	goal := r.load.Sent()
	await.Until(r, "the output to flow", func() error {
		r.check(r.load.Err())
		if behind := r.watcher.behind(goal); behind != nil {
			return fmt.Errorf("partitions %v have not reached record %d; %d are sent", behind, goal, r.load.Sent())
		}
		return nil
	})
}

// settle waits until all members share the work, and the output has caught up.
func (r *rig) settle() {
	await.Until(r, "the group to be whole", func() error {
		if err := r.whole(); err != nil {
			return err
		}
		r.awaitFlow()
		return r.whole()
	})
}

func (r *rig) whole() error {
	joined, owners := r.cluster.Members(group, input)
	if joined != groupSize || owners != groupSize {
		return fmt.Errorf("it has %d members, of which %d own partitions; want %d", joined, owners, groupSize)
	}
	for _, m := range r.members {
		if r.Standbys > 0 && !process.StandsBy(m.logSince(0)) {
			return fmt.Errorf("the standbys of %s are not up to date", m.name)
		}
	}
	return nil
}

func (r *rig) dumpStacks() {
	for _, m := range r.members {
		m.quit()
	}
}
