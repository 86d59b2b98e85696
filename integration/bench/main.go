// Bench measures kdedup against Kafka Streams and a plain transactional copy on
// real Kafka. It needs Linux, Java 17 and Maven. From anywhere in the repository:
//
//	go run ./integration/bench           records/s, CPU per record and memory
//	go run ./integration/bench latency   delay at a steady rate
//	go run ./integration/bench pause     pauses while members join and restart
//	go run ./integration/bench cost      bytes per id, and the time to get back to work
//	go run ./integration/bench idle      CPU with nothing to do
//	go run ./integration/bench tools     scan, verify and rebuild against run
//
// Every scenario fills one input topic and gives it to one contestant at a time.
// Contestants are separate processes, watched only from outside: through /proc,
// their group's committed offsets and their output. A contestant whose output
// fails the workload's check ends the benchmark, with no figures.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/alecthomas/kong"
)

//nolint:staticcheck // kong takes one set tag per variable
type commandLine struct {
	Drain   drain   `cmd:"" default:"withargs" set:"records=12000000" set:"commit=1s" set:"contestants=kdedup-partition,kdedup-topic,kdedup-topic-3,streams,copy" help:"Drain a full topic: records/s, CPU per record and peak memory (the default)."`
	Latency latency `cmd:"" set:"contestants=kdedup-topic,streams,copy" help:"Delay from producer to read_committed consumer at a steady rate."`
	Pause   pause   `cmd:"" set:"records=20000000" set:"size=100" help:"Longest pause of the output when a member is added, and in a rolling restart."`
	Cost    cost    `cmd:"" set:"records=20000000" set:"size=100" help:"Memory, disk and Kafka storage per id, and the time to resume with the disk kept and lost."`
	Idle    idle    `cmd:"" set:"records=20000" set:"partitions=200" set:"contestants=kdedup-topic,kdedup-topic-3" help:"CPU share of a group with nothing to do."`
	Tools   tools   `cmd:"" set:"records=6000000" help:"Input records/s, CPU per record and peak memory of scan, verify and rebuild, against run."`
}

// defaults are those of the flags that a scenario may set for itself.
var defaults = kong.Vars{"records": "500000", "size": "540", "partitions": "8", "commit": "100ms", "contestants": "kdedup-topic"}

// A scenario is one way to measure a contestant.
type scenario interface {
	settings() *options
	// measure gets a trial whose members have not started. It returns the same
	// figures every time, and leaves the whole input committed.
	measure(context.Context, *trial) ([]figure, error)
}

func main() {
	parsed := kong.Parse(new(commandLine), defaults, kong.Name("bench"),
		kong.Description("Measures kdedup against Kafka Streams and a plain transactional copy on real Kafka."))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err := run(ctx, selected(parsed))
	stop()
	parsed.FatalIfErrorf(err)
}

func selected(parsed *kong.Context) scenario {
	return parsed.Selected().Target.Addr().Interface().(scenario)
}

func run(ctx context.Context, s scenario) (err error) {
	if runtime.GOOS != "linux" {
		return errors.New("the benchmark reads /proc, so it runs on Linux only")
	}
	r := &rig{options: s.settings()}
	defer func() { err = errors.Join(err, r.close(ctx)) }()
	if err := r.prepare(ctx); err != nil {
		return err
	}

	// Rounds are the outer loop, so that a slow spell of the machine hits everyone.
	results := newTable(r.Contestants)
	for round := range r.Rounds {
		for _, name := range r.Contestants {
			slog.Info("measuring", "contestant", name, "round", round+1)
			figures, err := r.measure(ctx, s, contestants[name])
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			slog.Info("measured", "contestant", name, "figures", figures)
			results.add(name, figures)
		}
	}
	fmt.Printf("%s\n%d CPUs, median of %d round(s), every output checked\n\n", r.describe(), runtime.NumCPU(), r.Rounds)
	return results.print(os.Stdout)
}
