// Command faults runs a seeded schedule of faults against three kdedup members on three Kafka brokers, and then judges
// the output by the contract. Run it from the root of the repository. docs/guarantee.md says what each fault shows.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/kdedup/kdedup/integration/internal/workload"
)

type options struct {
	mode

	Seed   uint64   `default:"1" help:"Seed of the schedule and the records."`
	Faults int      `placeholder:"N" help:"How many faults to deal (default: one of each kind)."`
	Kinds  []string `placeholder:"PATTERN" xor:"kinds" help:"Deal only these kinds. * stands for any text."`
	Short  bool     `xor:"kinds" help:"Deal only a few brief kinds of each family."`
	Except []string `placeholder:"PATTERN" help:"Leave out these kinds."`
	List   bool     `help:"Print the schedule, and run nothing."`
	Singly bool     `help:"Deal one fault at a time, and not two at once."`
	Broken string   `default:"" enum:",sequence,look,abort-filter,replay" placeholder:"PART" help:"Run a scratch build without sequence, look, abort-filter or replay. The run should then fail."`

	Rate           int           `default:"2000" help:"Records a second."`
	Linger         time.Duration `default:"400ms" help:"The least time between the input's transactions."`
	Window         time.Duration `default:"8s" help:"The members' --window."`
	SessionTimeout time.Duration `default:"3s" help:"The members' --session-timeout."`
	Standbys       int           `placeholder:"N" help:"The members' --standbys. Each round then ends only when all are up to date."`
	Limit          time.Duration `default:"30s" help:"The longest that an output partition may be silent after a fault."`
	Port           int           `default:"29200" help:"The first of 40 ports on loopback."`
	Keep           bool          `help:"Keep the logs and data of a run that passes too."`
}

func (o *options) Validate() error {
	if o.Faults < 0 || o.Standbys < 0 || o.Rate < 1000 || o.Rate > 1_000_000 || o.Window < time.Second || o.SessionTimeout < time.Second {
		return errors.New("want --faults and --standbys of 0 or more, a --rate of 1000 to 1000000, " +
			"and a --window and a --session-timeout of at least 1s")
	}
	if o.Compacted && o.Scope != workload.PartitionScope {
		return errors.New("a compacted input has partition scope; add --scope partition")
	}
	return nil
}

func main() {
	var o options
	command := kong.Parse(&o, kong.Name("faults"), kong.Description("Runs faults against kdedup on three Kafka brokers, "+
		"and counts lost and repeated events. Needs Linux, Java 17 and Maven. KAFKA_VERSION picks the release."))
	schedule, err := o.schedule()
	command.FatalIfErrorf(err)
	if o.List {
		for _, round := range schedule {
			fmt.Println(round)
		}
		return
	}
	if _, err := os.Stat(kafkaScript); err != nil {
		command.Fatalf("run this from the root of the repository: %v", err)
	}
	t, err := newTrial()
	command.FatalIfErrorf(err)
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt, syscall.SIGTERM)
	done := make(chan struct{})
	r := &rig{options: o, trial: t}
	go func() {
		defer close(done)
		r.run(schedule)
	}()
	select {
	case <-done:
	case <-interrupts:
		t.Errorf("interrupted")
	}
	if problems := t.finish(); problems != nil {
		const mostShown = 10 // a member that cannot start adds one a second
		if more := len(problems) - mostShown; more > 0 {
			problems = append(problems[:mostShown], fmt.Sprintf("and %d more, in timeline.log", more))
		}
		command.Fatalf("seed %d failed:\n%s\nThe logs, the state directories and the brokers' data are in %s. To repeat it:\n%s",
			o.Seed, strings.Join(problems, "\n"), t.dir, commandLine())
	}
	if !o.Keep {
		command.FatalIfErrorf(os.RemoveAll(t.dir))
	}
}

func commandLine() string {
	words := []string{"go run ./integration/faults"}
	if version := os.Getenv("KAFKA_VERSION"); version != "" {
		words = append([]string{"KAFKA_VERSION=" + version}, words...)
	}
	for _, arg := range os.Args[1:] {
		if strings.ContainsAny(arg, "*?[ ") {
			arg = "'" + arg + "'"
		}
		words = append(words, arg)
	}
	return strings.Join(words, " ")
}
