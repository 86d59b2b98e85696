package jsonl

import (
	"context"
	"fmt"
	"slices"

	"github.com/kdedup/kdedup/dedup"
)

// maxBatch is the most ids decided in one call.
const maxBatch = 4096

// decider takes the chunks in order and cuts the duplicates out of them.
type decider struct {
	rule   *dedup.Rule
	seen   Seen
	counts Counts

	source     source
	lineNumber int64 // of the last line decided in source
	sample     noIDSample

	alternatives *dedup.AlternativesCheck

	ids       []dedup.ID
	duplicate []bool
}

func (d *decider) foundID() bool { return d.counts.Read > d.counts.NoIDTotal() }

func (d *decider) decideAll(ctx context.Context, read <-chan *chunk, decided chan<- *chunk) error {
	for {
		var c *chunk
		select {
		case c = <-read:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if c == nil {
			break
		}
		if c.source.input != d.source.input {
			d.source, d.lineNumber = c.source, 0
		}
		<-c.identified
		if linesBefore, err := readFault(c); err != nil {
			return d.locate(linesBefore, err)
		}
		if err := d.decide(c); err != nil {
			return err
		}
		decided <- c // never blocks: the pool hands out no more than fit
	}
	if d.counts.Read > 0 && !d.foundID() {
		return d.sample.explain(d.rule, &d.counts)
	}
	return nil
}

// locate says where a fault is that lies so many lines past the last one decided.
func (d *decider) locate(linesBefore int, err error) error {
	return fmt.Errorf("%s: %w", d.source.place(d.lineNumber+int64(linesBefore)+1), err)
}

func (d *decider) decide(c *chunk) error {
	if err := d.findDuplicates(c); err != nil {
		return err
	}
	// Kept lines move down over the gaps. Until the first gap, nothing moves.
	start, kept, duplicate := 0, 0, d.duplicate
	for _, l := range c.lines {
		if !l.joined {
			d.lineNumber++
		}
		text, keep := c.data[start:l.end], true
		switch {
		case l.blank:
			d.counts.Blank++
			keep = false
		case l.noID != dedup.HasID:
			d.countNoID(text, l.noID)
		default:
			keep, duplicate = !duplicate[0], duplicate[1:]
			if !keep {
				d.counts.Dropped++
			}
			if !d.alternatives.Done() {
				d.alternatives.Add(&dedup.Record{Value: withoutEnding(text)})
			}
		}
		if keep {
			d.counts.Kept++
			if kept != start {
				copy(c.data[kept:], text)
			}
			kept += len(text)
		}
		start = int(l.end)
	}
	d.counts.Read = d.counts.Kept + d.counts.Dropped
	c.data, c.doubtful = c.data[:kept], !d.foundID()
	return nil
}

// findDuplicates sets d.duplicate, with an entry for each line that has an id.
func (d *decider) findDuplicates(c *chunk) error {
	d.duplicate = d.duplicate[:0]
	rest := c.ids
	for lines := range slices.Chunk(c.lines, maxBatch) {
		d.ids = d.ids[:0]
		for _, l := range lines {
			if l.idLen > 0 {
				d.ids, rest = append(d.ids, rest[:l.idLen]), rest[l.idLen:]
			}
		}
		done := len(d.duplicate)
		d.duplicate = append(d.duplicate, make([]bool, len(d.ids))...)
		if err := d.seen.TestAndAdd(d.ids, d.duplicate[done:]); err != nil {
			return fmt.Errorf("remember ids: %w", err)
		}
	}
	return nil
}

func (d *decider) countNoID(text []byte, why dedup.NoID) {
	if d.counts.FirstNoID == "" {
		d.counts.FirstNoID = d.source.place(d.lineNumber)
	}
	d.counts.NoID[why]++
	d.sample.add(withoutEnding(text))
}
