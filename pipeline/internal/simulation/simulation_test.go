package simulation

import (
	"flag"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"testing"
)

const usualSeeds = 800

var (
	seedsFlag   = flag.Uint64("seeds", usualSeeds, "how many histories to simulate")
	firstFlag   = flag.Uint64("first", 0, "the first seed")
	weatherFlag = flag.String("weather", "", "traits that every history has or, after a minus, lacks; only: no others")
	traceFlag   = flag.Bool("trace", false, "print every event")
	breachFlag  = flag.String("breach", "", "pass over histories that lack this kind of breach")
	mostFlag    = flag.Int("most", 1, "stop after so many histories with a breach")
)

// scratch is in memory where the machine offers that, since every checkpoint syncs.
func scratch(t *testing.T) string {
	dir, err := os.MkdirTemp("/dev/shm", "kdedup-simulation-") //nolint:usetesting // t.TempDir is on disk
	if err != nil {
		return t.TempDir()
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// histories yields the outcomes of the seeds that the flags ask for, in order, using every core.
func histories(t *testing.T) iter.Seq[outcome] {
	var trace io.Writer
	if *traceFlag {
		trace = os.Stdout
	}
	root, end := scratch(t), *firstFlag+*seedsFlag
	return func(yield func(outcome) bool) {
		var running sync.WaitGroup
		defer running.Wait()
		var queue []chan outcome
		for seed := *firstFlag; seed < end || len(queue) > 0; queue = queue[1:] {
			for ; seed < end && len(queue) < 2*runtime.GOMAXPROCS(0); seed++ {
				history, result := trial{seed: seed, forced: *weatherFlag, trace: trace}, make(chan outcome, 1)
				running.Go(func() { result <- history.simulate(filepath.Join(root, fmt.Sprint(history.seed))) })
				queue = append(queue, result)
			}
			if !yield(<-queue[0]) {
				return
			}
		}
	}
}

func TestTheContractHolds(t *testing.T) {
	seen, failures := coverage{}, 0
	for o := range histories(t) {
		for s := range o.seen {
			seen[s]++
		}
		if *breachFlag != "" {
			o.breaches = slices.DeleteFunc(o.breaches, func(b breach) bool { return b.kind != kind(*breachFlag) })
		}
		if len(o.breaches) > 0 {
			t.Error(o)
			failures++
		}
		if failures == *mostFlag {
			return
		}
	}
	if *seedsFlag < usualSeeds || *weatherFlag != "" {
		return
	}
	for _, s := range situations {
		t.Logf("%6d %s", seen[s], s)
		if seen[s] == 0 {
			t.Errorf("no seed has reached this: %s", s)
		}
	}
}

func TestARebuildKilledAtEachWrite(t *testing.T) {
	root := filepath.Join(scratch(t), "disks")
	for seed, list := range []string{
		"rebuilds,rivals,delays", "repair,dead-letters,tombstones", "rebuilds,upgrade",
		"inheritance,rebuilds,tombstones,expiry", "inheritance,rebuilds,upgrade",
	} {
		forced := "only,duplicates,trims," + list
		history := trial{seed: uint64(seed), forced: forced}
		for killed := true; killed; {
			history.killRebuildAt++
			o := history.simulate(root)
			if len(o.breaches) > 0 {
				t.Fatalf("killed at write %d: %v", history.killRebuildAt, o)
			}
			killed = o.seen[rebuildKilled] > 0
		}
		if history.killRebuildAt < 4*mostLanes {
			t.Errorf("a rebuild in the weather %v had only %d writes", forced, history.killRebuildAt-1)
		}
	}
}

func TestASeedGivesOneHistory(t *testing.T) {
	root := filepath.Join(scratch(t), "disks")
	for seed := range uint64(10) {
		first, second := trial{seed: seed}.simulate(root), trial{seed: seed}.simulate(root)
		if !reflect.DeepEqual(first, second) {
			t.Errorf("seed %d gave %d events in %v, and then %d in %v", seed, first.events, first.end, second.events, second.end)
		}
	}
}
