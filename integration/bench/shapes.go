package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kdedup/kdedup/integration/bench/internal/markdown"
)

// A shape is the standard workload with one thing changed.
type shape struct {
	name, title string
	// length is a multiple of --records. It should last the fastest contestant
	// a few seconds, and Kafka Streams its warm-up and stretch.
	length float64
	change func(*options)
}

var allShapes = []shape{
	{"standard", "Standard", 1, func(*options) {}},
	{"100B", "100 B values", 3.5, func(o *options) { o.ValueSize = 100 }},
	{"20kB", "20 kB values", 0.05, func(o *options) { o.ValueSize = 20_000 }},
	{"none", "No compression", 1.25, func(o *options) { o.Codec = "none" }},
	{"gzip", "gzip", 0.3, func(o *options) { o.Codec = "gzip" }},
	{"snappy", "snappy", 1, func(o *options) { o.Codec = "snappy" }},
	{"zstd", "zstd", 0.6, func(o *options) { o.Codec = "zstd" }},
	{"batch-1", "Batches of 1 record", 0.75, func(o *options) { o.BatchRecords = 1 }},
	{"batch-16kB", "Batches of 16 kB", 1, func(o *options) { o.BatchRecords = max(1, 16_000/o.ValueSize) }},
	{"duplicates-0", "No duplicates", 1, func(o *options) { o.Duplicates = 0 }},
	{"duplicates-50", "50 % duplicates", 1.5, func(o *options) { o.Duplicates = 0.5 }},
	{"duplicates-90", "90 % duplicates", 2, func(o *options) { o.Duplicates = 0.9 }},
	{"partitions-1", "1 partition", 0.8, func(o *options) { o.Partitions = 1 }},
	{"partitions-200", "200 partitions", 1, func(o *options) { o.Partitions = 200 }},
	{"key", "Id in the key", 1, func(o *options) { o.ID = "key" }},
	{"header", "Id in a header", 1, func(o *options) { o.ID = "header:id" }},
}

// shapesHeading begins with the columns that the chart reads.
var shapesHeading = []string{"Shape", "kdedup", "Kafka Streams", "Plain copy", "× Streams", "× copy", "CPU µs per record: kdedup / Streams / copy"}

// shapes drains one shape after another on one broker.
type shapes struct {
	drain
	Names []string `arg:"" optional:"" name:"shape" help:"Any of ${shapes} (default: all)."`
}

func shapeNames() (names []string) {
	for _, s := range allShapes {
		names = append(names, s.name)
	}
	return names
}

func (s *shapes) Validate() error {
	for _, name := range s.Names {
		if !slices.Contains(shapeNames(), name) {
			return fmt.Errorf("no shape is called %q: pick from %s", name, strings.Join(shapeNames(), ", "))
		}
	}
	for name := range s.lineUp() {
		if name != topicScope && name != streams && name != plainCopy {
			return errors.New("shapes has columns for kdedup-topic, streams and copy only, and none for --baseline")
		}
	}
	return nil
}

func (s *shapes) run(ctx context.Context) error {
	return withRig(ctx, &s.options, func(r *rig) error {
		standard, summary := s.options, markdown.Table{shapesHeading}
		// The shapes that are done are worth having even if a later one fails.
		defer func() { printResults("Records/s. Standard: "+standard.describe(), s.Rounds, summary) }()
		for _, next := range allShapes {
			if len(s.Names) > 0 && !slices.Contains(s.Names, next.name) {
				continue
			}
			s.options = next.applyTo(standard)
			results, err := r.compare(ctx, &s.drain)
			if err != nil {
				return fmt.Errorf("shape %s: %w", next.name, err)
			}
			summary = append(summary, next.row(results))
		}
		return nil
	})
}

func (s shape) applyTo(o options) options {
	o.Records = max(1, int(s.length*float64(o.Records)))
	s.change(&o)
	return o
}

func (s shape) row(results *table) []string {
	cells, cpu := []string{s.title}, []string{}
	for _, name := range []string{topicScope, streams, plainCopy} {
		cells = append(cells, formatNumber(results.median(name, rateRow), 0))
		cpu = append(cpu, formatNumber(results.median(name, cpuRow), 1))
	}
	times := func(peer string) float64 { return results.median(topicScope, rateRow) / results.median(peer, rateRow) }
	return append(cells, formatNumber(times(streams), 1), formatNumber(times(plainCopy), 2), strings.Join(cpu, " / "))
}
