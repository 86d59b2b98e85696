package main

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/kdedup/kdedup/dedup"
)

// ruleFlags say what a duplicate is.
type ruleFlags struct {
	ID     []string   `required:"" sep:"none" placeholder:"PART" help:"Where a record's id is: key, value, header:NAME, json:PATH, avro:PATH or proto:PATH. Repeat it for a composite id. A,B takes the first that is present."`
	Window windowFlag `default:"24h" help:"Copies less than this far apart are duplicates: 90s, 24h, 7d or forever."`
	Scope  string     `placeholder:"topic|partition" help:"Where copies are looked for (default: topic, or partition for a compacted input)."`
	registryFlags
}

type windowFlag time.Duration

func (w *windowFlag) UnmarshalText(text []byte) error {
	window, err := dedup.ParseWindow(string(text))
	*w = windowFlag(window)
	return err
}

type sizeFlag int

func (s *sizeFlag) UnmarshalText(text []byte) error {
	const tebibyte = 1 << 40
	size, err := humanize.ParseBytes(string(text))
	if err != nil || size == 0 || size > tebibyte {
		return fmt.Errorf("%q is not a size such as 256MiB", text)
	}
	*s = sizeFlag(size)
	return nil
}
