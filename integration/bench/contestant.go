package main

import (
	"context"
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kdedup/kdedup/integration/internal/workload"
)

// window is kdedup's default. No workload here spans it, so Streams, whose
// store never expires anything, does the same job.
const window = 24 * time.Hour

type program int

const (
	kdedupProgram program = iota
	streamsProgram
	copyProgram
)

type contestant struct {
	program program
	scope   workload.Scope
	members int
	// baseline is set for a kdedup that is run from --baseline.
	baseline bool
}

// transactional reports whether the output may hold transactions, and so must be read read_committed.
// An earlier kdedup's does.
func (c contestant) transactional() bool { return c.program != kdedupProgram || c.baseline }

func (c contestant) loneKdedup() bool { return c.program == kdedupProgram && c.members == 1 }

const (
	topicScope   = "kdedup-topic"
	threeMembers = "kdedup-topic-3"
	streams      = "streams" // the others are compared with it
	plainCopy    = "copy"
)

var contestants = map[string]contestant{
	"kdedup-partition": {program: kdedupProgram, scope: workload.PartitionScope, members: 1},
	topicScope:         {program: kdedupProgram, scope: workload.TopicScope, members: 1},
	threeMembers:       {program: kdedupProgram, scope: workload.TopicScope, members: 3},
	streams:            {program: streamsProgram, scope: workload.PartitionScope, members: 1},
	plainCopy:          {program: copyProgram, scope: workload.TopicScope, members: 1},
}

// lineUp yields the contestants by their columns' names. With --baseline, each kdedup is followed by its twin.
func (o *options) lineUp() iter.Seq2[string, contestant] {
	return func(yield func(string, contestant) bool) {
		for _, name := range o.Contestants {
			c := contestants[name]
			if !yield(name, c) {
				return
			}
			if o.Baseline == "" || c.program != kdedupProgram {
				continue
			}
			c.baseline = true
			if !yield(strings.Replace(name, "kdedup", "baseline", 1), c) {
				return
			}
		}
	}
}

// build compiles the programs that will run, so that no trial pays for it.
// The copy always runs, to warm the broker.
func (r *rig) build(ctx context.Context) error {
	needed := func(p program) bool {
		return slices.ContainsFunc(r.Contestants, func(name string) bool { return contestants[name].program == p })
	}
	if _, err := r.goBuild(ctx, "plaincopy", "./integration/bench/plaincopy"); err != nil {
		return err
	}
	if needed(kdedupProgram) && r.Binary == "" {
		var err error
		if r.Binary, err = r.goBuild(ctx, "kdedup", kdedupPackage); err != nil {
			return err
		}
	}
	if !needed(streamsProgram) {
		return nil
	}
	// KAFKA_VERSION picks the broker only.
	jars, err := r.tool(ctx, "env", "-u", "KAFKA_VERSION", kafkaScript, "jars")
	if err != nil {
		return err
	}
	classes := filepath.Join(r.dir, "classes")
	r.classPath = classes + ":" + filepath.Join(jars, "*")
	_, err = r.tool(ctx, "javac", "-proc:none", "-cp", r.classPath, "-d", classes, "integration/bench/streams/StreamsDedup.java")
	return err
}

// command is the command line of one member.
func (t *trial) command(stateDir string) []string {
	brokers := strings.Join(t.Brokers, ",")
	switch t.program {
	case streamsProgram:
		return append([]string{
			// As fast as the default collector, in about half the memory.
			"java", "-XX:+UseParallelGC", "-Xmn192m",
			"-Djava.io.tmpdir=" + t.dir, // RocksDB unpacks its library there
			"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
			"-cp", t.classPath, "StreamsDedup", t.inputTopic(), t.outputTopic(), t.ID,
			"bootstrap.servers=" + brokers,
			"application.id=" + t.group,
			"state.dir=" + stateDir,
			"commit.interval.ms=" + strconv.FormatInt(t.CommitInterval.Milliseconds(), 10),
			"producer.compression.type=" + t.outputCodec(),
		}, t.StreamsSetting...)
	case copyProgram:
		return []string{
			filepath.Join(t.dir, "plaincopy"), "--brokers", brokers, "--input", t.inputTopic(), "--output", t.outputTopic(),
			"--group", t.group, "--codec", t.outputCodec(), "--commit-interval", t.CommitInterval.String(),
		}
	default:
		return slices.Concat(t.launcher, []string{
			t.binary, "run", "--brokers", brokers, "--input", t.inputTopic(), "--output", t.outputTopic(),
			"--group", t.group, "--id", t.ID, "--window", window.String(), "--scope", string(t.scope), "--state-dir", stateDir,
		}, t.flags)
	}
}

// stateTopic is where a deduplicator keeps its ids in Kafka.
func (t *trial) stateTopic() string {
	if t.program == streamsProgram {
		return t.group + "-ids-changelog"
	}
	return t.group + ".kdedup-log"
}

// check holds the output to the contract. The copy must instead deliver every record.
func (t *trial) check(ctx context.Context) (workload.Report, error) {
	rules := workload.Rules{Scope: t.scope, Window: window, ReadCommitted: t.transactional()}
	report, err := t.input.CheckUpTo(ctx, t.outputTopic(), rules, t.handled)
	if err != nil {
		return report, err
	}
	if t.program == copyProgram {
		if report.Output != report.Input || report.Repeated.Count != report.Input-report.Events {
			return report, fmt.Errorf("the output is not a copy of the input: %v", report)
		}
		report.Repeated = workload.Faults{}
	}
	return report, report.Err()
}
