package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"
	"time"
)

// table is a run's result.
type table struct {
	silences   map[string][]time.Duration // by kind
	overlapped int                        // faults that were in force together with another
	took       time.Duration
	verdict    string
}

func (t *table) add(ro round, result outcome) {
	if t.silences == nil {
		t.silences = map[string][]time.Duration{}
	}
	for _, k := range ro {
		t.silences[k.name] = append(t.silences[k.name], result.silence)
	}
	if result.overlapped {
		t.overlapped += len(ro)
	}
	t.took += result.took
}

func (t *table) print(out io.Writer) {
	columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, "kind\tstruck\tlongest silence, s")
	faults, longest := 0, time.Duration(0)
	for _, kind := range slices.Sorted(maps.Keys(t.silences)) {
		silences := t.silences[kind]
		fmt.Fprintf(columns, "%s\t%d\t%.1f\n", kind, len(silences), slices.Max(silences).Seconds())
		faults, longest = faults+len(silences), max(longest, slices.Max(silences))
	}
	fmt.Fprintf(columns, "all\t%d\t%.1f\n", faults, longest.Seconds())
	_ = columns.Flush() // a terminal's failure has nowhere to be reported
	fmt.Fprintf(out, "%d faults in %v, of which %d overlapped with another\n", faults, t.took.Round(time.Second), t.overlapped)
	fmt.Fprintln(out, cmp.Or(t.verdict, "the output was not checked"))
}
