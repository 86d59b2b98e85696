package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kdedup/kdedup/pipeline"
)

type rebuildCommand struct {
	clusterFlags
	registryFlags
	Group  string     `placeholder:"NAME" help:"The group (default: kdedup-INPUT-OUTPUT). The next six flags default to its settings, and change them if they are given."`
	Input  string     `placeholder:"TOPIC" help:"The topic that the group reads."`
	Output string     `placeholder:"TOPIC" help:"The topic that it writes."`
	ID     []string   `sep:"none" placeholder:"PART" help:"Where a record's id is, as for run."`
	Window windowFlag `placeholder:"24h" help:"Copies less than this far apart are duplicates."`
	Scope  string     `placeholder:"topic|partition" help:"Where copies are looked for."`
	Lanes  int        `placeholder:"N" help:"The most members that can share the work."`

	From          string         `placeholder:"TOPIC" help:"Replay this topic of delivered events instead of the output. Never the input."`
	Start         pipeline.Start `placeholder:"WHERE" unshared:"" help:"Where to go on in the input if the group has no positions of its own: group:NAME (another deduplicator, stopped), earliest, latest or a time."`
	Without       string         `placeholder:"FILE" env:"-" help:"Leave out the ids in this file, one a line, so that their events pass once more. With --repair-from, all their dropped records are delivered, and they are no ids from then on. A composite id is tab-separated, or a JSON array."`
	RepairFrom    pipeline.Start `placeholder:"earliest|TIME" env:"-" help:"Make the next run read the input again from there, and deliver what was dropped for a wrong --id or an overused id. The missing records arrive out of order, after those that followed them."`
	AcceptPartial bool           `env:"-" help:"Go on although the replayed topic no longer holds a whole window. Copies of the events that are gone will pass."`
	NoID          string         `name:"no-id" placeholder:"forward" unshared:"" help:"Give forward to go on although no record of a sample has an id."`

	StateDir       string        `placeholder:"DIR" help:"Where the state is cached, so that a run there need not replay it (default: kdedup in the user's cache directory)."`
	SessionTimeout time.Duration `default:"10s" help:"How long the group waits for a silent member."`
	JSON           bool          `help:"Print the result as one JSON object."`
}

func (*rebuildCommand) Help() string {
	return `Remembers every committed record of the output as delivered. A change of --lanes, --window or --scope, or --without, keeps the ids in the group's log instead, whatever the output still holds. Stop the group's members first. It changes nothing until its checks have passed; if it is interrupted after that, run it again.

Examples:

  kdedup rebuild --brokers localhost:9092 --group kdedup-orders-unique --window 7d
  kdedup rebuild --brokers localhost:9092 --input orders --output unique --id json:id --start group:old-streams-app
  kdedup rebuild --brokers localhost:9092 --group kdedup-orders-unique --id json:event_id --repair-from earliest
  kdedup rebuild --brokers localhost:9092 --group kdedup-orders-unique --without resend.txt`
}

func (c *rebuildCommand) Run(ctx context.Context, con *console) error {
	without, err := readIDList(c.Without)
	if err != nil {
		return usageError{fmt.Errorf("--without: %w", err)}
	}
	screen := newScreen(con.err)
	began := time.Now()
	result, err := pipeline.Rebuild(ctx, pipeline.RebuildConfig{
		Config: pipeline.Config{
			Brokers: c.Brokers, Security: c.security(), Registry: c.registry(), Group: c.Group, Input: c.Input, Output: c.Output, ID: c.ID, Window: time.Duration(c.Window),
			Scope: pipeline.Scope(c.Scope), NoID: pipeline.NoIDPolicy(c.NoID), Lanes: c.Lanes, Start: c.Start,
			StateDir: c.StateDir, SessionTimeout: c.SessionTimeout, Logger: screen.logger(),
		},
		From: c.From, Without: without, RepairFrom: c.RepairFrom, AcceptPartial: c.AcceptPartial, Progress: screen.show,
	})
	screen.removeBar()
	switch {
	case errors.As(err, &pipeline.ConfigError{}):
		return usageError{err}
	case err != nil && ctx.Err() != nil:
		return errors.New("interrupted: run the same rebuild again, since the group may refuse to run until one has finished")
	case err != nil:
		return err
	case c.JSON:
		return json.NewEncoder(con.out).Encode(result)
	}
	return c.print(con, result, time.Since(began))
}

func (c *rebuildCommand) print(con *console, result pipeline.Rebuilt, took time.Duration) error {
	const mostShown = 10
	text := fmt.Sprintf("replayed %s records and remembered %s ids in %v\n", humanize.Comma(result.Records), humanize.Comma(result.IDs), took.Round(time.Millisecond))
	if result.FromLog > 0 {
		text += fmt.Sprintf("%s of the ids came from the group's log\n", humanize.Comma(result.FromLog))
	}
	if c.Without != "" {
		text += fmt.Sprintf("left out %s records\n", humanize.Comma(result.LeftOut))
	}
	if missing := result.NotFound; len(missing) > 0 {
		text += fmt.Sprintf("%d of the listed ids were in no replayed record (case and space count), among them %q\n", len(missing), missing[:min(len(missing), mostShown)])
	}
	if result.Repair {
		text += "the next run reads the old input again, and appends the records that are missing\n"
	}
	_, err := io.WriteString(con.out, text)
	return err
}

// readIDList returns a file's lines, apart from blank ones.
func readIDList(path string) (lines []string, err error) {
	if path == "" {
		return nil, nil
	}
	saved, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	lines = strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" })
	if err == nil && len(lines) == 0 {
		err = fmt.Errorf("%s lists no id", path)
	}
	return lines, err
}
