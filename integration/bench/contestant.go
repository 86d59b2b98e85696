package main

import (
	"context"
	"fmt"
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
}

func (c contestant) loneKdedup() bool { return c.program == kdedupProgram && c.members == 1 }

const (
	topicScope = "kdedup-topic"
	baseline   = "streams" // the others are compared with it
	plainCopy  = "copy"
)

var contestants = map[string]contestant{
	"kdedup-partition": {kdedupProgram, workload.PartitionScope, 1},
	topicScope:         {kdedupProgram, workload.TopicScope, 1},
	"kdedup-topic-3":   {kdedupProgram, workload.TopicScope, 3},
	baseline:           {streamsProgram, workload.PartitionScope, 1},
	plainCopy:          {copyProgram, workload.TopicScope, 1},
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
	report, err := t.input.CheckUpTo(ctx, t.outputTopic(), workload.Rules{Scope: t.scope, Window: window}, t.handled)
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
