package main

import (
	"context"
	"fmt"
	"os"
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

// baseline is the contestant that the others are compared with.
const baseline = "streams"

var contestants = map[string]contestant{
	"kdedup-partition": {kdedupProgram, workload.PartitionScope, 1},
	"kdedup-topic":     {kdedupProgram, workload.TopicScope, 1},
	"kdedup-topic-3":   {kdedupProgram, workload.TopicScope, 3},
	baseline:           {streamsProgram, workload.PartitionScope, 1},
	"copy":             {copyProgram, workload.TopicScope, 1},
}

// build compiles the programs that will run, so that no trial pays for it.
// The copy always runs, to warm the broker.
func (r *rig) build(ctx context.Context) error {
	needed := func(p program) bool {
		return slices.ContainsFunc(r.Contestants, func(name string) bool { return contestants[name].program == p })
	}
	goBuild := func(pkg string) error {
		_, err := r.tool(ctx, "env", "CGO_ENABLED=0", "go", "build", "-o", r.dir+string(os.PathSeparator), pkg)
		return err
	}
	if err := goBuild("./integration/bench/plaincopy"); err != nil {
		return err
	}
	if needed(kdedupProgram) && r.Binary == "" {
		r.Binary = filepath.Join(r.dir, "kdedup")
		if err := goBuild("./cmd/kdedup"); err != nil {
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
		return []string{
			t.Binary, "run", "--brokers", brokers, "--input", t.inputTopic(), "--output", t.outputTopic(),
			"--group", t.group, "--id", t.ID, "--window", window.String(), "--scope", string(t.scope), "--state-dir", stateDir,
		}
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
	report, err := t.input.Check(ctx, t.outputTopic(), workload.Rules{Scope: t.scope, Window: window})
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
