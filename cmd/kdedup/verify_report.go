package main

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/kdedup/kdedup/pipeline/audit"
)

type namedFindings struct {
	name string
	audit.Findings
}

func faultsOf(r *audit.VerifyReport) []namedFindings {
	return []namedFindings{{"lost", r.Lost}, {"repeated", r.Repeated}, {"reordered", r.Reordered}, {"altered", r.Altered}, {"foreign", r.Foreign}}
}

func describeFaults(r *audit.VerifyReport) string {
	var counts []string
	for _, kind := range faultsOf(r) {
		if kind.Count > 0 {
			counts = append(counts, humanize.Comma(kind.Count)+" "+kind.name)
		}
	}
	return strings.Join(counts, ", ")
}

func (c *verifyCommand) print(out io.Writer, r *audit.VerifyReport) error {
	table := newTable(out)
	fmt.Fprintf(table, "%s records in %s, %s in %s; %s\n\npartition\tinput offsets\tjudged\trecords not judged\n",
		humanize.Comma(r.InputRecords), c.Input, humanize.Comma(r.OutputRecords), c.Output, c.describeRule(r.Scope))
	for _, p := range r.Partitions {
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\n", p.Partition, describeRange(p.Held), describeRange(p.Judged), humanize.Comma(p.Unjudged()))
	}
	for _, kind := range append(faultsOf(r), namedFindings{"late (repeated, which lateness could explain; no fault)", r.Late}) {
		printFindings(table, kind)
	}
	fmt.Fprintln(table)
	for _, note := range []struct {
		count int64
		text  string
	}{
		{r.DeadLetters, "dead letters"},
		{r.Earlier, "not judged, as before --since or cut by retention or compaction"},
		{r.EarlierOutput, "not judged in the output, for the same reason"},
		{r.Undecided, "not judged, as their original may be deleted or not delivered yet"},
		{r.Pending, "not judged, as past the output's end (if the group has finished they are lost: pass --complete)"},
	} {
		if note.count > 0 {
			fmt.Fprintf(table, "%s: %s\n", note.text, humanize.Comma(note.count))
		}
	}
	switch {
	case r.Faults > 0:
		fmt.Fprintf(table, "WRONG: %s\n", describeFaults(r))
	case r.Whole:
		fmt.Fprintln(table, "RIGHT: every record was judged, and there is no fault")
	default:
		fmt.Fprintf(table, "PARTLY JUDGED: no fault in %s of %s input records\n", humanize.Comma(r.InputRecords-r.Unjudged()), humanize.Comma(r.InputRecords))
	}
	return table.Flush()
}

func describeRange(r audit.Range) string {
	if r.From >= r.To {
		return "none"
	}
	return fmt.Sprintf("%d-%d", r.From, r.To-1)
}

func printFindings(table io.Writer, kind namedFindings) {
	if kind.Count == 0 {
		return
	}
	fmt.Fprintf(table, "\n%s: %s\n", kind.name, humanize.Comma(kind.Count))
	offset := func(offset *int64) string {
		if offset == nil {
			return "-"
		}
		return strconv.FormatInt(*offset, 10)
	}
	for _, f := range kind.Listed {
		fmt.Fprintf(table, "  partition %d\tinput offset %s\toutput offset %s", f.Partition, offset(f.InputOffset), offset(f.OutputOffset))
		if f.Of != nil {
			fmt.Fprintf(table, "\ta copy of output %v", f.Of)
		}
		fmt.Fprintln(table)
	}
	if more := kind.Count - int64(len(kind.Listed)); more > 0 {
		fmt.Fprintf(table, "  and %s more; raise --list to see them\n", humanize.Comma(more))
	}
}
