package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/kdedup/kdedup/pipeline/audit"
)

// describeID shortens the text of an id for a table, and escapes it.
func describeID(parts []string) string {
	const longest = 100
	if parts == nil {
		return "(deleted meanwhile)"
	}
	text := []rune(asText(strings.Join(parts, ", ")))
	if len(text) > longest {
		text = append(text[:longest], '…')
	}
	return string(text)
}

// printOverusedIDs lists the ids. lost heads the column of what they cost, and flag is the one that lengthens the list.
func printOverusedIDs(table io.Writer, ids *audit.OverusedIDs, lost, flag string) {
	if ids.Count == 0 {
		return
	}
	fmt.Fprintf(table, "\nOVERUSED ids, which many different events share: %s\n", humanize.Comma(ids.Count))
	fmt.Fprintf(table, "  records\t%s\tfirst at\tid\n", lost)
	for _, id := range ids.Listed {
		fmt.Fprintf(table, "  %s\t%s\t%v\t%s\n", humanize.Comma(id.Records), humanize.Comma(id.Lost), id.First, describeID(id.Parts))
	}
	printMore(table, ids.Count-int64(len(ids.Listed)), flag)
}

func printMore(table io.Writer, more int64, flag string) {
	if more > 0 {
		fmt.Fprintf(table, "  and %s more; raise %s to see them\n", humanize.Comma(more), flag)
	}
}
