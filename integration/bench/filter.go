package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/kdedup/kdedup/integration/internal/workload"
)

const (
	duckDBRelease = "duckdb==2.0.1"
	filterName    = "kdedup filter"
	// jqWithAwk takes each line from the file and not from jq, which would respell it. That is faster too.
	jqWithAwk = `set -o pipefail; jq -r .id "$0" | awk -v file="$0" '{ getline line < file } !seen[$0]++ { print line }'`
)

// filter times programs that keep the first line with each id, as whole processes from a file to a file.
type filter struct {
	Bytes      int     `default:"1000000000" help:"Size of the file."`
	ValueSize  int     `default:"540" help:"Mean bytes per line, 100 to 800000."`
	Duplicates float64 `default:"0.02" help:"Share of the lines that are copies, 0 to 0.95."`
	Rounds     int     `default:"3" help:"Runs per program; the table gives medians."`
	Starts     int     `default:"200" help:"Runs of kdedup on an empty and on a tiny file."`
	Binary     string  `type:"existingfile" help:"Measure this kdedup instead of building one."`
	Python     string  `help:"A Python that has DuckDB (default: install it in a throw-away virtualenv)."`
}

// A lineFilter is a command that takes a file's name, and writes to standard output.
type lineFilter struct {
	name     string
	command  []string
	anyOrder bool
}

func (f *filter) spec() workload.Spec {
	return workload.Spec{Seed: 1, ValueSize: f.ValueSize, Duplicates: f.Duplicates}
}

func (f *filter) Validate() error {
	if f.Bytes < 1 || f.Rounds < 1 || f.Starts < 1 {
		return errors.New("want --bytes, --rounds and --starts of at least 1")
	}
	return f.spec().Validate()
}

func (f *filter) run(ctx context.Context) error {
	return withWorkshop(ctx, func(w *workshop) error {
		programs, err := f.programs(ctx, w)
		if err != nil {
			return err
		}
		input, err := writeLines(filepath.Join(w.dir, "input.jsonl"), f.spec(), f.Bytes)
		if err != nil {
			return err
		}
		results := newTable(filterName)
		for range f.Rounds {
			for _, program := range programs {
				syscall.Sync() // or it pays for writing back the last one's output
				used, err := program.time(ctx, w, input)
				if err != nil {
					return err
				}
				results.add(program.name, []figure{
					seconds("time", used.elapsed),
					seconds("CPU", used.cpu),
					{name: "MB/s", value: float64(f.Bytes) / 1e6 / used.elapsed.Seconds()},
				})
			}
		}
		printResults(fmt.Sprintf("%d bytes in lines of %d B, %.4g %% duplicates", f.Bytes, f.ValueSize, 100*f.Duplicates), f.Rounds, results.markdown())
		return f.timeStarts(ctx, w, programs[0])
	})
}

// programs has kdedup first.
func (f *filter) programs(ctx context.Context, w *workshop) (_ []lineFilter, err error) {
	if f.Binary == "" {
		if f.Binary, err = w.goBuild(ctx, "kdedup", kdedupPackage); err != nil {
			return nil, err
		}
	}
	if f.Python == "" {
		venv := filepath.Join(w.dir, "venv")
		f.Python = filepath.Join(venv, "bin", "python")
		if _, err := w.tool(ctx, "python3", "-m", "venv", venv); err != nil {
			return nil, err
		}
		if _, err := w.tool(ctx, f.Python, "-m", "pip", "install", "--quiet", duckDBRelease); err != nil {
			return nil, err
		}
	}
	const script = "integration/bench/duckdb/distinct_on.py"
	return []lineFilter{
		{name: filterName, command: []string{f.Binary, "filter", "--id", "json:id", "--temp-dir", w.dir}},
		{name: "jq with awk", command: []string{"bash", "-c", jqWithAwk}},
		{name: "DuckDB", command: []string{f.Python, script, "in-order"}},
		{name: "DuckDB, any order", command: []string{f.Python, script, "any-order"}, anyOrder: true},
	}, nil
}

func (f *filter) timeStarts(ctx context.Context, w *workshop, kdedup lineFilter) error {
	results := newTable("")
	for _, size := range []struct {
		name  string
		bytes int
	}{{"empty file", 0}, {"10 lines", 10 * f.ValueSize}} {
		input, err := writeLines(filepath.Join(w.dir, "tiny.jsonl"), f.spec(), size.bytes)
		if err != nil {
			return err
		}
		var millis []float64
		for range f.Starts {
			used, err := kdedup.time(ctx, w, input)
			if err != nil {
				return err
			}
			millis = append(millis, used.elapsed.Seconds()*1000)
		}
		results.add(size.name, []figure{
			{name: "start to exit, median, ms", value: quantile(millis, 0.5), decimals: 1},
			{name: "start to exit, p90, ms", value: quantile(millis, 0.9), decimals: 1},
		})
	}
	fmt.Println()
	printResults(filterName, f.Starts, results.markdown())
	return nil
}

// time runs the program once, and checks its output.
func (p lineFilter) time(ctx context.Context, w *workshop, input linesFile) (used usage, err error) {
	output, err := os.CreateTemp(w.dir, "output")
	if err != nil {
		return used, err
	}
	defer func() { err = errors.Join(err, output.Close(), os.Remove(output.Name())) }()
	var log bytes.Buffer
	cmd := w.process(ctx, append(p.command, input.path)...)
	cmd.Stdout, cmd.Stderr = output, &log
	began := time.Now()
	if err := cmd.Run(); err != nil {
		return used, fmt.Errorf("%s: %w\n%s", p.name, cmp.Or(context.Cause(ctx), err), &log)
	}
	used = usage{elapsed: time.Since(began), cpu: cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()}
	if err := input.check(output.Name(), p.anyOrder); err != nil {
		return used, fmt.Errorf("%s: %w", p.name, err)
	}
	return used, nil
}
