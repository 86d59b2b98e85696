package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

// A figure is one result of a trial.
type figure struct {
	name     string
	value    float64 // NaN if it could not be measured
	decimals int
	compared bool // also shown as a multiple of the baseline's
}

func seconds(name string, d time.Duration) figure {
	return figure{name: name + ", s", value: d.Seconds(), decimals: 2, compared: true}
}

func (f figure) String() string { return f.name + ": " + formatNumber(f.value, f.decimals) + ";" }

func formatNumber(value float64, decimals int) string {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return "-"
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

// table has a column for each contestant and a row for each figure.
type table struct {
	contestants []string
	rounds      map[string][][]figure
}

func newTable(contestants []string) *table {
	return &table{contestants: contestants, rounds: map[string][][]figure{}}
}

func (t *table) add(contestant string, figures []figure) {
	t.rounds[contestant] = append(t.rounds[contestant], figures)
}

func (t *table) median(contestant string, row int) float64 {
	var values []float64
	for _, figures := range t.rounds[contestant] {
		values = append(values, figures[row].value)
	}
	return quantile(values, 0.5)
}

func (t *table) print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	printRow := func(name string, cell func(contestant string) string) {
		cells := []string{name}
		for _, contestant := range t.contestants {
			cells = append(cells, cell(contestant))
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	printRow("", func(contestant string) string { return contestant })
	for row, f := range t.rounds[t.contestants[0]][0] {
		printRow(f.name, func(contestant string) string { return formatNumber(t.median(contestant, row), f.decimals) })
		if f.compared && slices.Contains(t.contestants, baseline) {
			printRow("  × "+baseline, func(contestant string) string {
				return formatNumber(t.median(contestant, row)/t.median(baseline, row), 2)
			})
		}
	}
	return w.Flush()
}
