// Bench measures kdedup against Kafka Streams and a plain transactional copy on
// real Kafka. It needs Linux, Java 17 and Maven. From anywhere in the repository:
//
//	go run ./integration/bench             records/s, CPU per record and memory
//	go run ./integration/bench shapes      the same on other workloads
//	go run ./integration/bench latency     delay at a steady rate
//	go run ./integration/bench pause       pauses while members join and restart
//	go run ./integration/bench recovery    time to get back to work
//	go run ./integration/bench cost        bytes per id
//	go run ./integration/bench scale       speed, heap and disk with ten times the ids
//	go run ./integration/bench unfiltered  what the Bloom filter saves
//	go run ./integration/bench idle        CPU with nothing to do
//	go run ./integration/bench idle-jobs   CPU and memory of 100 such jobs in one process
//	go run ./integration/bench tools       scan, verify and rebuild against run
//	go run ./integration/bench filter      kdedup filter against jq with awk, and DuckDB
//	go run ./integration/bench chart       draw docs/benchmarks.svg
//	go run -C integration/bench/bloom .    package bloom against bits-and-blooms/bloom
//
// A scenario fills one input topic and gives it to one contestant at a time.
// Contestants are separate processes, watched only from outside: through /proc,
// their group's committed offsets and their output. A contestant whose output
// fails the workload's check ends the benchmark, with no figures.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
)

//nolint:staticcheck // kong takes one set tag per variable
type commandLine struct {
	Drain      drain      `cmd:"" default:"withargs" set:"records=8000000" set:"stretch=10s" set:"commit=1s" set:"contestants=kdedup-partition,kdedup-topic,kdedup-topic-3,streams,copy" help:"Drain a full topic: records/s, CPU per record and peak memory (the default)."`
	Shapes     shapes     `cmd:"" set:"records=4000000" set:"commit=1s" set:"contestants=kdedup-topic,streams,copy" help:"Drain workloads that each differ from the standard one in one thing."`
	Latency    latency    `cmd:"" set:"contestants=kdedup-topic,streams,copy" help:"Delay from producer to consumer at a steady rate, and the growth of the state topic."`
	Pause      pause      `cmd:"" set:"records=20000000" set:"size=100" help:"Longest pause of the output when a member is added, and in a rolling restart."`
	Cost       cost       `cmd:"" set:"records=20000000" set:"size=100" help:"Memory, disk and Kafka storage per id."`
	Recovery   recovery   `cmd:"" set:"records=5100000" set:"size=100" set:"contestants=kdedup-topic,streams" help:"Time from a start to new output, with the disk kept and lost."`
	Scale      scale      `cmd:"" set:"size=100" help:"Speed, heap and disk as the ids held grow tenfold."`
	Unfiltered unfiltered `cmd:"" set:"size=100" help:"Speed with and without the Bloom filter, with the state in the page cache and too large for it."`
	Idle       idle       `cmd:"" set:"records=20000" set:"partitions=200" set:"contestants=kdedup-topic,kdedup-topic-3" help:"CPU share of a group with nothing to do."`
	IdleJobs   idleJobs   `cmd:"" set:"records=1000" set:"partitions=3" set:"settle=45s" help:"CPU share and memory of one process with many jobs that have nothing to do."`
	Tools      tools      `cmd:"" set:"records=6000000" help:"Input records/s, CPU per record and peak memory of scan, verify and rebuild, against run."`
	Filter     filter     `cmd:"" help:"kdedup filter against jq with awk and DuckDB on one file, and its start-up time. Needs jq and Python, and no Kafka."`
	Chart      chart      `cmd:"" help:"Draw the table of shapes in the docs as a chart."`
}

// defaults are those of the flags that a scenario may set for itself.
var defaults = kong.Vars{
	"records": "500000", "size": "540", "partitions": "8", "commit": "100ms", "stretch": "5s", "contestants": "kdedup-topic",
	"settle": "5s", "shapes": strings.Join(shapeNames(), ", "),
}

// A scenario is one way to measure a contestant.
type scenario interface {
	settings() *options
	// measure gets a trial whose members have not started. It returns the same
	// figures every time, and leaves the whole input committed or the trial stopped short.
	measure(context.Context, *trial) ([]figure, error)
}

// An experiment is a command that does not compare contestants on one input.
type experiment interface {
	run(context.Context) error
}

func main() {
	// Making and checking records takes most of the time, and makes short-lived garbage.
	debug.SetGCPercent(400)
	parsed := kong.Parse(new(commandLine), defaults, kong.Name("bench"),
		kong.Description("Measures kdedup against Kafka Streams and a plain transactional copy on real Kafka."))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err := run(ctx, parsed)
	stop()
	parsed.FatalIfErrorf(err)
}

// selected returns a scenario or an experiment.
func selected(parsed *kong.Context) any { return parsed.Selected().Target.Addr().Interface() }

func run(ctx context.Context, parsed *kong.Context) error {
	if e, ok := selected(parsed).(experiment); ok {
		return e.run(ctx)
	}
	s := selected(parsed).(scenario)
	return withRig(ctx, s.settings(), func(r *rig) error {
		results, err := r.compare(ctx, s)
		if err == nil {
			printResults(r.describe(), r.Rounds, results.markdown())
		}
		return err
	})
}
