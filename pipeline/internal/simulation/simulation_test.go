package simulation

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

var seeds = flag.Uint64("seeds", 2000, "how many histories to simulate")

// scratch is in memory where the machine offers that, since every checkpoint syncs.
func scratch(t *testing.T) string {
	dir, err := os.MkdirTemp("/dev/shm", "kdedup-simulation-") //nolint:usetesting // t.TempDir is on disk
	if err != nil {
		return t.TempDir()
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// simulate runs one history of faults, calls interfere before each step, and judges the outcome.
func simulate(seed uint64, root string, seen coverage, steps int, interfere func(w *world, step int)) (err error) {
	w := newWorld(seed, filepath.Join(root, "world"), seen)
	defer func() {
		if cause := recover(); cause != nil {
			fault, ours := cause.(failure)
			if !ours {
				panic(cause)
			}
			err = fault
		}
		err = errors.Join(err, w.close())
	}()
	w.rebalance()
	for step := 0; step < steps && !w.done(); step++ {
		interfere(w, step)
		w.step()
	}
	if !w.settle() {
		return errors.New("stuck: the group does not finish although the faults have stopped")
	}
	w.haunt()
	return w.judge()
}

func TestTheContractHolds(t *testing.T) {
	root, seen := scratch(t), coverage{}
	for seed := range *seeds {
		if err := simulate(seed, root, seen, 1000, func(*world, int) {}); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
	t.Log(seen)
	for _, situation := range []string{
		"a duplicate dropped", "a repeat counted late", "a stretch with no ids for a lane", "an abort", "a commit whose answer was lost",
		"a zombie's commit refused", "restart from a checkpoint", "replay of a trimmed log",
	} {
		if seen[situation] == 0 {
			t.Errorf("no seed reached %s", situation)
		}
	}
}

func TestATakeoverFromACheckpointAtEveryStep(t *testing.T) {
	const steps = 200
	root := scratch(t)
	for seed := range uint64(3) {
		for at := range steps {
			err := simulate(seed, root, coverage{}, 2*steps, func(w *world, step int) {
				if step != at {
					return
				}
				for _, m := range slices.Clone(w.members) {
					m.checkpoint()
				}
				w.rebalance()
			})
			if err != nil {
				t.Fatalf("seed %d, step %d: %v", seed, at, err)
			}
		}
	}
}
