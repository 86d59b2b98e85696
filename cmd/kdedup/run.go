package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline"
	"github.com/kdedup/kdedup/pipeline/monitor"
)

type runCommand struct {
	clusterFlags
	Input  string `required:"" placeholder:"TOPIC" help:"The topic to read."`
	Output string `required:"" placeholder:"TOPIC" help:"The topic to write. It is created if it is missing."`
	ruleFlags
	NoID string `name:"no-id" placeholder:"forward|dead-letter|fail" help:"What becomes of a record with no id (default: forward, but a new group refuses an input in which it finds no id at all)."`

	MaxCopies pipeline.Copies `placeholder:"N|unlimited" help:"How often an id may be dropped within the window, with payloads that keep differing, before its records are treated as having no id (default: 1000)."`

	AllowKeyOrValueID bool   `help:"Accept an id of only the key or value, or one that names a state, on a compacted input, although a state that returns is then dropped."`
	Duplicates        string `placeholder:"TOPIC" help:"Also write the dropped records here, with headers that name the kept copy."`
	DeadLetter        string `placeholder:"TOPIC" help:"Write here the records that the output would refuse, instead of stopping, and those that --no-id sends."`

	Group    string          `placeholder:"NAME" help:"The consumer group, which also names the internal topics (default: kdedup-INPUT-OUTPUT)."`
	Start    pipeline.Start  `placeholder:"WHERE" help:"Where a new group begins: earliest (the default), latest, a time such as 2027-01-31T08:00:00Z, or group:NAME."`
	Append   bool            `help:"Let a new group write to an output that holds records. They do not count as seen."`
	Lanes    int             `placeholder:"N" help:"The most members that can share a new group's work (default: the input's partition count, up to 32)."`
	Standbys int             `placeholder:"N" help:"How many other members keep each lane warm, so that one can take over at once (default: 0)."`
	Skip     []pipeline.Skip `placeholder:"P:FROM[-TO]" help:"Pass over these offsets of input partition P, both ends included."`
	UntilEnd bool            `help:"Exit once the whole group has delivered all that the input held at the start."`

	StateDir           string        `placeholder:"DIR" help:"Where the state is cached (default: kdedup in the user's cache directory)."`
	CheckpointInterval time.Duration `default:"30s" help:"How often the state is saved there."`
	SessionTimeout     time.Duration `default:"10s" help:"How long the group waits for a silent member."`
	Memory             sizeFlag      `placeholder:"SIZE" help:"Roughly how much is held of the records in flight (default: 128MiB, or less to fit a container's limit)."`
	MetricsAddr        string        `placeholder:"HOST:PORT" help:"Serve /metrics, /healthz and /readyz here."`
	ReportInterval     time.Duration `default:"10s" help:"How often the counts are logged."`
	JSON               bool          `help:"Print the summary as one JSON object."`
}

func (*runCommand) Help() string {
	return `Start it again with the same flags, on any machine, to add a member. A --config file may list several jobs, which then all run, unless --group picks one.

Examples:

  kdedup run --brokers localhost:9092 --input orders --output orders-unique --id json:id
  kdedup run --brokers a:9092,b:9092 --input events --output clean --id header:ce_source --id header:ce_id --window 7d
  kdedup run --brokers localhost:9092 --input dump --output unique --id value --window forever --until-end`
}

func (c *runCommand) config(log *slog.Logger) pipeline.Config {
	return pipeline.Config{
		Brokers: c.Brokers, Security: c.security(), Registry: c.registry(), Input: c.Input, Output: c.Output, ID: c.ID, Window: time.Duration(c.Window),
		Scope: pipeline.Scope(c.Scope), NoID: pipeline.NoIDPolicy(c.NoID), MaxCopies: c.MaxCopies, AllowKeyOrValueID: c.AllowKeyOrValueID,
		Duplicates: c.Duplicates, DeadLetter: c.DeadLetter,
		Group: c.Group, Start: c.Start, Append: c.Append, Lanes: c.Lanes, Standbys: c.Standbys, Skip: c.Skip, UntilEnd: c.UntilEnd,
		StateDir: c.StateDir, CheckpointInterval: c.CheckpointInterval, SessionTimeout: c.SessionTimeout, Memory: int(c.Memory),
		Logger: log,
	}
}

func (c *runCommand) checkIntervals() error {
	// To the library a zero means its default, which is not what someone who types one asks for.
	if c.ReportInterval <= 0 || c.CheckpointInterval <= 0 || c.SessionTimeout <= 0 {
		return fmt.Errorf("--report-interval, --checkpoint-interval and --session-timeout are %v, %v and %v, and must be positive",
			c.ReportInterval, c.CheckpointInterval, c.SessionTimeout)
	}
	return nil
}

func (c *runCommand) Run(ctx context.Context, con *console, known *settings) error {
	if known.file != nil && len(known.file.jobs) > 0 {
		return c.runJobs(ctx, con, known.file)
	}
	if err := c.checkIntervals(); err != nil {
		return usageError{err}
	}
	screen := newScreen(con.err)
	log := screen.logger()
	limit := currentMemoryLimit()
	c.Memory = cmp.Or(c.Memory, sizeFlag(limit.budget()))
	member, err := pipeline.New(c.config(log))
	if err != nil {
		return usageError{err}
	}
	limit.announce(log, int(c.Memory))
	if c.MetricsAddr != "" {
		stop, err := serve(c.MetricsAddr, monitor.Handler(member.Stats), log)
		if err != nil {
			return err
		}
		defer stop()
	}
	began := time.Now()
	stopReporting := startReporting(countsLogger(member.Stats, log, c.ReportInterval), member.Stats, log, screen, c.ReportInterval)
	err = member.Run(ctx)
	stopReporting()
	if stats := member.Stats(); err == nil || stats.Read > 0 {
		if printErr := c.printSummary(con, stats, time.Since(began)); err == nil {
			err = printErr
		}
	}
	return err
}

func (c *runCommand) printSummary(con *console, stats pipeline.Stats, took time.Duration) error {
	if c.JSON {
		return json.NewEncoder(con.out).Encode(struct {
			summary
			Seconds float64 `json:"seconds"`
		}{summarize(stats), took.Seconds()})
	}
	_, err := fmt.Fprintf(con.out, "%s in %v\n", describeCounts(stats.Counts), took.Round(time.Millisecond))
	return err
}

// summary is what --json says of a member.
type summary struct {
	pipeline.Counts
	NoIDBy   map[string]int64 `json:"no_id_by_reason"`
	Replayed int64            `json:"replayed"`
}

func summarize(stats pipeline.Stats) summary {
	return summary{stats.Counts, noIDByReason(stats.Counts), stats.Replayed}
}

func describeCounts(counts pipeline.Counts) string {
	return fmt.Sprintf("read %s, kept %s, dropped %s%s",
		humanize.Comma(counts.Read), humanize.Comma(counts.Kept), humanize.Comma(counts.Dropped), describeOddities(counts))
}

func noIDByReason(counts pipeline.Counts) map[string]int64 {
	reasons := map[string]int64{}
	for reason, count := range counts.NoIDBy {
		if count > 0 {
			reasons[dedup.NoID(reason).String()] = count
		}
	}
	return reasons
}

func describeOddities(counts pipeline.Counts) (text string) {
	for _, oddity := range oddities(counts) {
		text += fmt.Sprintf(", %s %s", oddity.Key, humanize.Comma(oddity.Value.Int64()))
	}
	return text
}
