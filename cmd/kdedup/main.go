// Command kdedup copies one Kafka topic to another and leaves out the events it has already seen.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kong"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

type commands struct {
	Demo    demoCommand    `cmd:"" help:"Watch the real pipeline survive a crash, on an embedded broker."`
	Run     runCommand     `cmd:"" help:"Copy a topic to another, leaving out the duplicates."`
	Status  statusCommand  `cmd:"" help:"Show a group's members, lag, and what it remembers."`
	Explain explainCommand `cmd:"" help:"Say why a record was kept or dropped."`
	Rebuild rebuildCommand `cmd:"" help:"Make a stopped group's state again from its output: to recover, take over, change settings or repair."`
	Delete  deleteCommand  `cmd:"" help:"Remove a stopped group and its internal topics."`
	Scan    scanCommand    `cmd:"" help:"Report the duplicates in a topic, and what a run would need. It writes nothing."`
	Verify  verifyCommand  `cmd:"" help:"Audit an output against its input: lost, repeated, reordered and altered records."`
	Filter  filterCommand  `cmd:"" help:"Leave the duplicates out of JSON Lines, with no broker."`
}

// usageError is a fault in the command line, as opposed to a failure of the job.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func main() {
	// Nearly all of the heap is buffers and filters, which hold no pointers. Collecting it often costs little,
	// and the default would let garbage double it.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(30)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	os.Exit(run(ctx, os.Args[1:], &console{in: os.Stdin, out: os.Stdout, err: os.Stderr}))
}

func run(ctx context.Context, args []string, con *console) int {
	helped := false
	parser := kong.Must(&commands{},
		kong.Name("kdedup"),
		kong.Description("Copies one Kafka topic to another and leaves out the events it has already seen, exactly once."),
		kong.Writers(con.out, con.err),
		kong.Exit(func(int) { helped = true }),
		kong.DefaultEnvars("KDEDUP"),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Bind(con),
	)
	takeSecrets(parser.Model)
	command, err := parser.Parse(args)
	switch {
	case helped:
		return 0
	case err != nil:
		err = usageError{err}
	default:
		err = command.Run()
	}
	if err == nil {
		return 0
	}
	con.printError(err)
	if errors.As(err, &usageError{}) {
		fmt.Fprintln(con.err, "Run with --help for the flags and examples.")
		return exitUsage
	}
	return exitFailed
}
