package main

import (
	"fmt"
	"io"
	"strconv"
	"strings"
)

// console is a command's standard streams: results go to out, logs and progress to err.
type console struct {
	in       io.Reader
	out, err io.Writer
}

// printError escapes control characters, since errors quote users' data and brokers' messages.
func (c *console) printError(err error) {
	var text strings.Builder
	for _, r := range err.Error() {
		if r == '\n' || strconv.IsPrint(r) {
			text.WriteRune(r)
		} else {
			text.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	fmt.Fprintln(c.err, "error:", text.String())
}
