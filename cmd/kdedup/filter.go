package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/dedup/jsonl"
)

type filterCommand struct {
	ID          []string     `required:"" sep:"none" placeholder:"PART" help:"Where a line's id is: json:PATH, or value for the whole line. Repeat it for a composite id. A,B takes the first that is present."`
	Layout      jsonl.Layout `placeholder:"auto|lines|values|elements" help:"What an event is: a line, a JSON value however it is spaced, or an element of a JSON array (default: auto, which goes by each file's start)."`
	Approximate *float64     `placeholder:"RATE" env:"-" help:"Skip the exact check and use no disk. Each distinct line is then lost with a chance of up to RATE (1e-12 to 0.1)."`
	TempDir     string       `placeholder:"DIR" help:"Where ids are kept during the run (default: the system's temporary directory)."`
	JSON        bool         `help:"Print the counts as one JSON object."`
	Files       []string     `arg:"" optional:"" name:"file" predictor:"file" sep:"none" help:"JSON Lines or JSON, plain or compressed with gzip, zstd, bzip2, lz4 or snappy. With none, or with -, standard input is read."`
}

func (*filterCommand) Help() string {
	return `Writes the first line with each id to standard output, unchanged and in order, and counts to standard error. A line with no id is kept. Blank lines are left out. Of a JSON array or pretty-printed JSON, each kept value is written as one line.

Examples:

  kdedup filter --id json:id events.jsonl > unique.jsonl
  kdedup filter --id json:source --id json:meta.seq monday.jsonl.gz tuesday.jsonl.zst
  tail -f app.log | kdedup filter --id value`
}

func (c *filterCommand) Run(ctx context.Context, con *console) error {
	rule, err := dedup.ParseRule(c.ID)
	if err != nil {
		return usageError{err}
	}
	if !rule.ValueSuffices() {
		return usageError{errors.New("a line has no key and no headers; give --id json:PATH or --id value")}
	}
	inputs, err := filterInputs(c.Files, c.Layout, con)
	if err != nil {
		return err
	}

	// Left alone, these two signals would end the process with its temporary files in place.
	signal.Ignore(syscall.SIGPIPE)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		var stop context.CancelFunc
		ctx, stop = signal.NotifyContext(ctx, syscall.SIGHUP)
		defer stop()
	}

	var counts jsonl.Counts
	err = c.withSeen(con, func(seen jsonl.Seen) (err error) {
		counts, err = jsonl.Filter(ctx, con.out, inputs, rule, seen)
		return err
	})
	switch {
	case errors.Is(err, syscall.EPIPE):
		return nil // the reader has all it wants, as with head
	case err != nil && ctx.Err() != nil:
		c.report(con.err, &counts)
		return errors.New("interrupted before the end of the input; the output is incomplete")
	case errors.Is(err, syscall.ENOSPC):
		return fmt.Errorf("%w; free some space, or put the output or --temp-dir on another disk", err)
	case err != nil:
		return err
	}
	c.report(con.err, &counts)
	return nil
}

// withSeen lends use the set of ids that the flags ask for, and then removes its files.
func (c *filterCommand) withSeen(con *console, use func(jsonl.Seen) error) (err error) {
	if c.Approximate != nil {
		seen, err := dedup.NewApproximate(*c.Approximate)
		if err != nil {
			return usageError{fmt.Errorf("--approximate: %w", err)}
		}
		if !c.JSON {
			fmt.Fprintf(con.err, "warning: --approximate skips the exact check: each distinct line is lost with a chance of up to %v\n", *c.Approximate)
		}
		return use(seen)
	}
	dir, err := os.MkdirTemp(c.TempDir, "kdedup-filter-")
	if err != nil {
		return fmt.Errorf("make a directory for the ids: %w; choose another place with --temp-dir", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	store, err := dedup.Open(dir, dedup.Options{Window: dedup.Forever})
	if err != nil {
		return err
	}
	return errors.Join(use(jsonl.Exact(store)), store.Close())
}
