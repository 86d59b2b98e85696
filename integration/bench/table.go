package main

import (
	"fmt"
	"log/slog"
	"math"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/kdedup/kdedup/integration/bench/internal/markdown"
)

// A figure is one result of a trial.
type figure struct {
	name     string
	value    float64 // NaN if it could not be measured
	decimals int
	compared bool // also shown as a multiple of the reference's
}

func seconds(name string, d time.Duration) figure {
	return figure{name: name + ", s", value: d.Seconds(), decimals: 2, compared: true}
}

func (f figure) String() string { return f.name + ": " + formatNumber(f.value, f.decimals) + ";" }

func formatNumber(value float64, decimals int) string {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return "-"
	}
	if decimals == 0 {
		return humanize.Comma(int64(math.Round(value)))
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}

// quantile interpolates between ranks. It is NaN if there are no values, or one is NaN.
func quantile(values []float64, q float64) float64 {
	if len(values) == 0 || slices.ContainsFunc(values, math.IsNaN) {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(values))
	rank := q * float64(len(sorted)-1)
	below, above := sorted[int(rank)], sorted[int(math.Ceil(rank))]
	return below + (above-below)*(rank-math.Floor(rank))
}

// table has a column for each contestant or condition, and a row for each figure.
type table struct {
	reference string // the column that the others are compared with, if it is there
	columns   []string
	rounds    map[string][][]figure
}

func newTable(reference string) *table {
	return &table{reference: reference, rounds: map[string][][]figure{}}
}

// add takes one round's figures, and logs them, so that a later failure does not lose them.
func (t *table) add(column string, figures []figure) {
	slog.Info("measured", "what", column, "figures", figures)
	if t.rounds[column] == nil {
		t.columns = append(t.columns, column)
	}
	t.rounds[column] = append(t.rounds[column], figures)
}

// median is NaN if there is no such column.
func (t *table) median(column string, row int) float64 {
	var values []float64
	for _, figures := range t.rounds[column] {
		values = append(values, figures[row].value)
	}
	return quantile(values, 0.5)
}

func (t *table) markdown() markdown.Table {
	rows := markdown.Table{append([]string{""}, t.columns...)}
	addRow := func(name string, decimals int, value func(column string) float64) {
		cells := []string{name}
		for _, column := range t.columns {
			cells = append(cells, formatNumber(value(column), decimals))
		}
		rows = append(rows, cells)
	}
	for row, f := range t.rounds[t.columns[0]][0] {
		addRow(f.name, f.decimals, func(column string) float64 { return t.median(column, row) })
		if f.compared && t.rounds[t.reference] != nil {
			addRow("  × "+t.reference, 3, func(column string) float64 { return t.median(column, row) / t.median(t.reference, row) })
		}
	}
	return rows
}

// printResults prints a table under what it was measured on.
func printResults(workload string, rounds int, results markdown.Table) {
	fmt.Printf("%s\n%d CPUs, median of %d round(s), every output checked\n\n%s", workload, runtime.NumCPU(), rounds, results)
}
