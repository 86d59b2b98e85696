package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/kdedup/kdedup/integration/overlay"
)

// unfiltered measures what the Bloom filter saves, against a scratch build in
// which it keeps nothing and sends every id to the exact check.
type unfiltered struct {
	options
	IDs     int           `name:"ids" default:"40000000" help:"Ids held before the first measurement."`
	Backlog int           `default:"6000000" help:"Records waiting at each measurement."`
	Stretch time.Duration `default:"10s" help:"Stop a measurement once it has been warm for this long."`
	Limit   int           `default:"576" placeholder:"MIB" help:"Memory of the limited member, page cache included."`
	Cgroup  string        `type:"existingdir" help:"Make the limited member's cgroup in this one (default: the benchmark's own)."`
}

// A condition is one way to run the member.
type condition struct {
	name              string
	filtered, limited bool
}

// The conditions share one state. The filtered ones must come first: the
// scratch build leaves its ids out of the filters.
var conditions = []condition{
	{"filter, cached", true, false},
	{"filter, limited", true, true},
	{"no filter, limited", false, true},
	{"no filter, cached", false, false},
}

func (u *unfiltered) Validate() error {
	if u.Binary != "" {
		return errors.New("both builds come from this source tree: leave out --binary")
	}
	return u.wantOneMember()
}

// filterOff makes every filter answer "present" at once. It goes by the
// methods' signatures, which outlast their bodies.
func filterOff(root string) (edits []overlay.Edit) {
	const allPresent = "for i := range hashes { present[i] = true }; return"
	for _, method := range []struct{ file, signature, body string }{
		{"filter.go", "TestHash(h Hash) bool", "return true"},
		{"filter.go", "TestAndAddHash(h Hash) (present bool)", "return true"},
		{"filter.go", "AddHash(h Hash)", "return"},
		{"batch.go", "TestHashes(hashes []Hash, present []bool)", allPresent},
		{"batch.go", "TestAndAddHashes(hashes []Hash, present []bool)", allPresent},
		{"batch.go", "AddHashes(hashes []Hash)", "return"},
	} {
		opening := "func (f *Filter) " + method.signature + " {"
		edits = append(edits, overlay.Edit{File: filepath.Join(root, "bloom", method.file), Old: opening, New: opening + method.body + ";"})
	}
	return edits
}

func (u *unfiltered) run(ctx context.Context) error {
	results := newTable(conditions[0].name)
	u.later = u.recordsFor(u.IDs) + len(conditions)*u.Backlog
	err := withOneMember(ctx, &u.options, func(ctx context.Context, t *trial) (err error) {
		plan, err := overlay.Write(filepath.Join(t.dir, "overlay"), filterOff(t.root)...)
		if err != nil {
			return err
		}
		scratch, err := t.goBuild(ctx, "kdedup-unfiltered", "-overlay", plan, kdedupPackage)
		if err != nil {
			return err
		}
		limit, err := newCgroup(u.Cgroup, t.group, u.Limit*mebibyte)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, t.stop(ctx), limit.remove()) }() // only an empty cgroup can go
		if err := t.grow(ctx, u.recordsFor(u.IDs)); err != nil {
			return err
		}
		for _, c := range conditions {
			if t.launcher = nil; c.limited {
				t.launcher = limit.launcher()
			}
			if !c.filtered {
				t.binary = scratch
			}
			figures, err := u.measureUnder(ctx, t, c)
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			results.add(c.name, figures)
		}
		u.later = t.input.Sent() - u.Records
		return nil
	})
	if err == nil {
		printResults(fmt.Sprintf("%s; limited is %d MiB with the page cache", u.describe(), u.Limit), u.Rounds, results.markdown())
	}
	return err
}

func (u *unfiltered) measureUnder(ctx context.Context, t *trial, c condition) ([]figure, error) {
	if err := t.topUp(ctx, u.Backlog); err != nil {
		return nil, err
	}
	// A cached page counts against the cgroup that first read it, so a limited member must start with none.
	if err := t.cacheState(ctx, !c.limited); err != nil {
		return nil, err
	}
	onDisk, err := directoryBytes(t.stateRoot())
	if err != nil {
		return nil, err
	}
	measured, err := t.drain(ctx, compiledWarmUp, u.Stretch, nil)
	if err != nil {
		return nil, err
	}
	misses, missesErr := t.metric(ctx, `kdedup_filter_checks_total{result="miss"}`)
	peak, peakErr := t.memory(peakResident)
	if err := errors.Join(missesErr, peakErr); err != nil {
		return nil, err
	}
	if (misses > 0) != c.filtered {
		return nil, fmt.Errorf("the filter spared %.0f ids the exact check: update filterOff", misses)
	}
	return append(measured.figures(),
		figure{name: "read from disk, B per record", value: (measured.to.diskRead - measured.from.diskRead) / measured.records},
		figure{name: "state directory at the start, MiB", value: onDisk / mebibyte},
		figure{name: "peak memory, MiB", value: peak / mebibyte},
	), t.stopShort(ctx, measured.end.committed.records())
}
