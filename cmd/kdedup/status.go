package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/kdedup/kdedup/pipeline/admin"
)

type statusCommand struct {
	groupFlags
	JSON bool `help:"Print the status as one JSON object."`
}

func (*statusCommand) Help() string {
	return `Lag counts committed records, without transaction markers; with ~ it is estimated from the first part of a long backlog. Its age is that of the first unread record.

Examples:

  kdedup status --brokers localhost:9092 --group kdedup-orders-unique
  kdedup status --brokers localhost:9092 --group kdedup-orders-unique --json | jq .lag_seconds`
}

func (c *statusCommand) Run(ctx context.Context, con *console) error {
	var status *admin.Status
	err := c.withGroup(ctx, con, func(g *admin.Group, progress func(done, total int64)) (err error) {
		status, err = g.Status(ctx, progress)
		return err
	})
	switch {
	case err != nil:
		return err
	case c.JSON:
		return json.NewEncoder(con.out).Encode(status)
	}
	return printStatus(con.out, status)
}

func printStatus(out io.Writer, s *admin.Status) error {
	state, covered, holdingBack := strings.ReplaceAll(string(s.State), "_", " "), "nothing yet", "no partition"
	if s.Repairing {
		state += ", with a repair under way"
	}
	if !s.CoveredFrom.IsZero() {
		covered = fmt.Sprintf("%v, from %s to %s", seconds(s.CoveredSeconds), s.CoveredFrom.Format(time.RFC3339), s.CoveredTo.Format(time.RFC3339))
	}
	if s.HoldingBackExpiry != nil {
		holdingBack = fmt.Sprint("partition ", *s.HoldingBackExpiry)
	}
	table := newTable(out)
	fmt.Fprintf(table, "group\t%s: %s\n", s.Group, state)
	fmt.Fprintf(table, "copies\t%s to %s\n", asText(s.Input), asText(s.Output))
	fmt.Fprintf(table, "settings\t--id %s --window %s --scope %s --lanes %d\n", asText(strings.Join(s.ID, " --id ")), s.Window, s.Scope, s.Lanes)
	fmt.Fprintf(table, "lag\t%s records, %v\n", lagRecords(s.Lag), seconds(s.Seconds))
	fmt.Fprintf(table, "ids held\t%s\n", humanize.Comma(s.IDsHeld))
	fmt.Fprintf(table, "window covered\t%s\n", covered)
	fmt.Fprintf(table, "expiry waits for\t%s\n", holdingBack)
	printOverused(table, s)
	if len(s.Members) > 0 {
		fmt.Fprintln(table, "\nMEMBER\tHOST\tLANES\tREPLAYING\tSTANDBY")
	}
	for _, m := range s.Members {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n",
			asText(m.ID), asText(m.Host), laneList(m.Lanes), laneList(m.Following), laneList(m.Standby))
	}
	fmt.Fprintln(table, "\nPARTITION\tLANE\tPOSITION\tLAG\tAGE\tCLOCK")
	for _, p := range s.Partitions {
		clock := "unknown"
		if !p.Clock.IsZero() {
			clock = p.Clock.Format(time.RFC3339)
		}
		fmt.Fprintf(table, "%d\t%d\t%d\t%s\t%v\t%s\n", p.Partition, p.Lane, p.Position, lagRecords(p.Lag), seconds(p.Seconds), clock)
	}
	return table.Flush()
}

func printOverused(table io.Writer, s *admin.Status) {
	const mostShown = 10
	shown := s.Overused[:min(len(s.Overused), mostShown)]
	for _, id := range shown {
		first := ""
		if id.First != "" {
			first = ", first at " + id.First
		}
		fmt.Fprintf(table, "overused id\t%s%s: its records are treated as having no id\n", asText(strings.Join(id.ID, " ")), first)
	}
	if more := s.MoreOverused + len(s.Overused) - len(shown); more > 0 {
		fmt.Fprintf(table, "overused ids\t%s more\n", humanize.Comma(int64(more)))
	}
}

func seconds(count float64) time.Duration {
	return time.Duration(count * float64(time.Second)).Round(100 * time.Millisecond)
}

func lagRecords(lag admin.Lag) string {
	if lag.Estimated {
		return "~" + humanize.Comma(lag.Records)
	}
	return humanize.Comma(lag.Records)
}

func laneList(lanes []int32) string { return cmp.Or(strings.Trim(fmt.Sprint(lanes), "[]"), "none") }
