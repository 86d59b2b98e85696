package main

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
)

// console is a command's standard streams: results go to out, logs and progress to err.
type console struct {
	in       io.Reader
	out, err io.Writer
}

// printError keeps an error's own line breaks, and escapes the rest, since errors quote users' data and brokers' messages.
func (c *console) printError(err error) {
	lines := strings.Split(err.Error(), "\n")
	for i, line := range lines {
		lines[i] = asText(line)
	}
	fmt.Fprintln(c.err, "error:", strings.Join(lines, "\n"))
}

// asText escapes what a terminal would not simply show.
func asText(raw string) string {
	var text strings.Builder
	for _, r := range raw {
		if strconv.IsPrint(r) {
			text.WriteRune(r)
		} else {
			text.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return text.String()
}

func newTable(out io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(out, 0, 0, 2, ' ', 0) }
