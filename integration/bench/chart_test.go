package main

import (
	"strings"
	"testing"

	"github.com/kdedup/kdedup/integration/bench/internal/markdown"
)

func TestChartDrawsTheTableThatShapesPrints(t *testing.T) {
	results := newTable(streams)
	document := func() string {
		table := markdown.Table{shapesHeading, shape{title: "a < b"}.row(results)}
		return "| Other |\n|---|\n| 1 |\n\n" + table.String() + "\n| Later |\n"
	}
	add := func(name string, rate float64) { results.add(name, []figure{rateRow: {value: rate}, cpuRow: {}}) }
	add(topicScope, 600_000)
	add(streams, 150_000)
	if _, err := drawChart(document()); err == nil {
		t.Error("drew a table that lacks a rate")
	}
	add(plainCopy, 300_000)
	svg, err := drawChart(document())
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"a &lt; b", ">600,000<", `width="220"`, `width="55"`, `width="110"`} {
		if !strings.Contains(svg, want) {
			t.Errorf("no %s in\n%s", want, svg)
		}
	}
}
