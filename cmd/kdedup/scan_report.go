package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/audit"
)

func (c *scanCommand) print(out io.Writer, r *audit.ScanReport) error {
	table := newTable(out)
	fmt.Fprintf(table, "topic %s, %s\n\nrecords\t%s\n", c.Input, c.describeRule(r.Scope), humanize.Comma(r.Records))
	share := func(name string, count int64) {
		fmt.Fprintf(table, "%s\t%s (%.2f%%)\n", name, humanize.Comma(count), 100*float64(count)/float64(max(r.Records, 1)))
	}
	share("duplicates", r.Duplicates)
	share("  in another partition", r.CrossPartition)
	share("  with another payload", r.OtherPayload)
	share("no id", r.NoID)
	for _, reason := range slices.Sorted(maps.Keys(r.NoIDBy)) {
		share("  "+reason, r.NoIDBy[reason])
	}
	share("tombstones", r.Tombstones)
	share("no timestamp", r.Untimed)
	if r.Refusal != "" {
		fmt.Fprintf(table, "\nA run would REFUSE this topic: %s\n", r.Refusal)
	}
	printOverusedIDs(table, &r.Overused, "dropped", "--top")
	if r.Overused.Count > 0 {
		fmt.Fprintln(table, "A run would drop that many records, and treat the rest as having no id. Mend the producer, or correct --id.\n"+
			"If such records really are copies, pass --max-copies unlimited.")
	}
	if r.OtherPayload > 0 {
		fmt.Fprintln(table, "\nA run would drop records whose value is not their original's. Check that --id names an event, and not an entity.")
	}
	printGaps(table, &r.Gaps)
	printMostRepeated(table, r.MostRepeated)
	c.printNeeds(table, &r.Needs)
	return table.Flush()
}

func printGaps(table io.Writer, gaps *audit.Gaps) {
	if gaps.Copies == 0 {
		return
	}
	const width = 40
	fmt.Fprintln(table, "\ntime after the first copy\tcopies")
	for _, bar := range gaps.Histogram {
		label := "under " + bar.Below
		if bar.Below == dedup.FormatWindow(dedup.Forever) {
			label = "longer"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", label, humanize.Comma(bar.Copies), strings.Repeat("#", int((bar.Copies*width+gaps.Copies-1)/gaps.Copies)))
	}
	fmt.Fprintf(table, "--window %s catches 99%% of them, and --window %s all.\n", gaps.Window99, gaps.WindowAll)
}

func printMostRepeated(table io.Writer, ids []audit.RepeatedID) {
	if len(ids) > 0 {
		fmt.Fprintln(table, "\nrecords\tfirst at\tid")
	}
	for _, id := range ids {
		fmt.Fprintf(table, "%s\t%v\t%s\n", humanize.Comma(id.Records), id.First, describeID(id.Parts))
	}
}

func (c *scanCommand) printNeeds(table io.Writer, needs *audit.Needs) {
	basis := "at the busiest time read"
	if time.Duration(c.Window) == dedup.Forever {
		basis = "for the records read, and more with every new id"
	} else if needs.Extrapolated {
		basis = "if the rate of the records read goes on"
	}
	size := func(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
	fmt.Fprintf(table, "\nA run would hold about %s ids, %s:\nmemory\t%s, and %s for each further member\ndisk\t%s\nKafka\t%s, with replicas\n",
		humanize.Comma(needs.IDs), basis, size(needs.MemoryBytes), size(audit.MemberBytes), size(needs.DiskBytes), size(needs.KafkaBytes))
}
