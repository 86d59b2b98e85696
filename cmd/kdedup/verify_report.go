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
	fmt.Fprintf(table, "%s records in %s, %s in %s; %s\n",
		humanize.Comma(r.InputRecords), c.Input, humanize.Comma(r.OutputRecords), c.Output, c.describeRule(r.Scope))
	printGroup(table, r)
	fmt.Fprintln(table, "\npartition\tinput offsets\tgroup's position\tjudged\trecords not judged")
	for _, p := range r.Partitions {
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\n", p.Partition, describeRange(p.Held), describeOffset(p.Position),
			describeRange(p.Judged), humanize.Comma(p.Unjudged()))
	}
	for _, kind := range append(faultsOf(r), namedFindings{"late (repeated, which lateness could explain; no fault)", r.Late}) {
		printFindings(table, kind)
	}
	printOverusedIDs(table, &r.Overused, "lost", "--list")
	printRepair(table, r)
	fmt.Fprintln(table)
	for _, note := range []struct {
		count int64
		text  string
	}{
		{r.DeadLetters, "dead letters"},
		{r.BeforeStart, "input offsets before the group's start, which it was not to copy"},
		{r.Untimed, "input records with no timestamp"},
		{r.Repaired, "repaired, and so out of order (no fault)"},
		{r.Earlier, "not judged, as before --since or the group's start, or cut by retention or compaction"},
		{r.EarlierOutput, "not judged in the output, for the same reason"},
		{r.Undecided, "not judged, as their original may be deleted, not delivered yet, or of an unknown time"},
		{r.Pending, "not judged, as they may be still to come (to require them now, pass --complete)"},
	} {
		if note.count > 0 {
			fmt.Fprintf(table, "%s: %s\n", note.text, humanize.Comma(note.count))
		}
	}
	switch r.Verdict {
	case audit.Wrong:
		fmt.Fprintf(table, "WRONG: %s\n", describeFaults(r))
	case audit.NotProven:
		doubt, _ := describeDoubt(r)
		fmt.Fprintf(table, "NOT PROVEN: %s\n", doubt)
	case audit.PartlyJudged:
		fmt.Fprintf(table, "PARTLY JUDGED: no fault in %s of %s input records\n", humanize.Comma(r.JudgedRecords()), humanize.Comma(r.InputRecords))
	case audit.Right:
		fmt.Fprintln(table, "RIGHT: every record was judged, and there is no fault")
	}
	return table.Flush()
}

func printGroup(table io.Writer, r *audit.VerifyReport) {
	if r.Group == nil {
		for line := range strings.SplitSeq("no positions are known, as "+r.NoGroup, "\n") {
			fmt.Fprintln(table, asText(line))
		}
		return
	}
	fmt.Fprintf(table, "the positions are those of group %s\n", r.Group.Name)
	if other := r.Group.OtherSettings; len(other) > 0 {
		fmt.Fprintf(table, "that group has other settings: %s\n", asText(strings.Join(other, " ")))
	}
}

func describeOffset(offset *int64) string {
	if offset == nil {
		return "-"
	}
	return strconv.FormatInt(*offset, 10)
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
	for _, f := range kind.Listed {
		fmt.Fprintf(table, "  partition %d\tinput offset %s\toutput offset %s", f.Partition, describeOffset(f.InputOffset), describeOffset(f.OutputOffset))
		if f.Of != nil {
			fmt.Fprintf(table, "\ta copy of output %v", f.Of)
		}
		fmt.Fprintln(table)
	}
	printMore(table, kind.Count-int64(len(kind.Listed)), "--list")
}
