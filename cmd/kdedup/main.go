// Command kdedup copies one Kafka topic to another and leaves out the events it has already seen.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
)

const (
	exitFailed = 1
	exitUsage  = 2

	envPrefix = "KDEDUP"
)

type commands struct {
	Config  string           `placeholder:"FILE" help:"Take settings from this YAML file. Variables override it, and flags override both."`
	Version kong.VersionFlag `env:"-" help:"Print the version."`

	Demo    demoCommand    `cmd:"" help:"Watch the real pipeline survive a crash, on an embedded broker."`
	Run     runCommand     `cmd:"" help:"Copy a topic to another, leaving out the duplicates."`
	Status  statusCommand  `cmd:"" help:"Show a group's members, lag, and what it remembers."`
	Explain explainCommand `cmd:"" help:"Say why a record was kept or dropped."`
	Rebuild rebuildCommand `cmd:"" help:"Make a stopped group's state again from its output: to recover, take over, change settings or repair."`
	Delete  deleteCommand  `cmd:"" help:"Remove a stopped group and its internal topics."`
	Scan    scanCommand    `cmd:"" help:"Report the duplicates in a topic, and what a run would need. It writes nothing."`
	Verify  verifyCommand  `cmd:"" help:"Audit an output against its input: lost, repeated, reordered and altered records."`
	Filter  filterCommand  `cmd:"" help:"Leave the duplicates out of JSON Lines, with no broker."`

	Completion completionCommand `cmd:"" help:"Print a script that completes commands and flags in bash, zsh or fish."`
}

// BeforeResolve is kong's hook for adding a source of settings.
func (*commands) BeforeResolve(parsed *kong.Context, known *settings) error {
	if err := refuseRepeatedFlags(parsed); err != nil {
		return err
	}
	if command := parsed.Selected(); command == nil || len(command.Flags) == 0 {
		return nil
	}
	if err := known.checkEnvironment(); err != nil {
		return err
	}
	path, _ := parsed.FlagValue(findFlag(parsed.Model.Flags, "config")).(string)
	if path == "" {
		return nil
	}
	file, err := known.readConfig(path)
	if err != nil {
		return err
	}
	known.file = file
	parsed.AddResolver(kong.ResolverFunc(file.resolve))
	return file.pickJob(parsed)
}

// usageError is a fault in the command line, as opposed to a failure of the job.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func main() {
	tuneCollector()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	os.Exit(run(ctx, os.Args[1:], &console{in: os.Stdin, out: os.Stdout, err: os.Stderr}))
}

func newParser(cli *commands, options ...kong.Option) (*kong.Kong, *settings) {
	dropEmptyVariables()
	known := new(settings)
	parser := kong.Must(cli, append(options,
		kong.Name("kdedup"),
		kong.Description("Copies one Kafka topic to another and leaves out the events it has already seen, exactly once."),
		kong.Vars{"version": describeVersion()},
		kong.DefaultEnvars(envPrefix),
		kong.Bind(known),
	)...)
	*known = *newSettings(parser.Model)
	return parser, known
}

func execute(ctx context.Context, args []string, con *console) error {
	answered := false // by --help or --version
	parser, _ := newParser(new(commands),
		kong.Writers(con.out, con.err),
		kong.Exit(func(int) { answered = true }),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Bind(con),
	)
	if askedToComplete(args) {
		return printCompletions(parser)
	}
	command, err := parser.Parse(args)
	switch {
	case answered:
		return nil
	case err != nil:
		return usageError{err}
	}
	return command.Run()
}

func run(ctx context.Context, args []string, con *console) int {
	err := execute(ctx, args, con)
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
