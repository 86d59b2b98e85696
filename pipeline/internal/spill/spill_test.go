package spill

import (
	"bytes"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var tiny = Limits{Block: 64, Sort: 1024, FanIn: 3}

func open(ctx context.Context, t *testing.T, dir string, limits Limits) *Space {
	t.Helper()
	space, err := Open(ctx, dir, limits)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(space.Close)
	return space
}

func drain(next func() []byte) (tuples [][]byte) {
	for tuple := next(); tuple != nil; tuple = next() {
		tuples = append(tuples, tuple)
	}
	return tuples
}

func TestTapesKeepTheOrderAndSortersSort(t *testing.T) {
	for seed := range uint64(40) {
		rng, dir := rand.New(rand.NewPCG(seed, 0)), t.TempDir()
		space := open(t.Context(), t, dir, []Limits{tiny, Usual}[seed%2])
		tape, sorters := space.NewFile().NewTape(), []*Sorter{space.NewSorter(), space.NewSorter()}
		want := make([][]byte, rng.IntN(2000))
		for i := range want {
			want[i] = make([]byte, rng.IntN(1+rng.IntN(100)))
			for at := range want[i] {
				want[i][at] = []byte{0, 0, 1, 255}[rng.IntN(4)]
			}
			tape.Append(want[i])
			sorters[rng.IntN(2)].Add(want[i])
		}
		if got := drain(tape.Read().Next); !slices.EqualFunc(got, want, bytes.Equal) {
			t.Fatalf("seed %d: the tape gives %d tuples that are not the %d written", seed, len(got), len(want))
		}
		slices.SortFunc(want, bytes.Compare)
		if got := drain(Merge(sorters...).Next); !slices.EqualFunc(got, want, bytes.Equal) {
			t.Fatalf("seed %d: the merge gives %d tuples that are not the %d added, in order", seed, len(got), len(want))
		}
		if names, err := os.ReadDir(dir); len(names) > 0 || err != nil || space.Err() != nil {
			t.Fatalf("seed %d: the directory holds %v (%v), and the space says %v", seed, names, err, space.Err())
		}
	}
}

func TestNumbersSortAsTheyCount(t *testing.T) {
	numbers := []int64{math.MinInt64, math.MaxInt64}
	for shift := range 63 {
		numbers = append(numbers, 1<<shift, 1<<shift-1, -1<<shift, -1<<shift-1)
	}
	slices.Sort(numbers)
	var previous []byte
	for _, number := range slices.Compact(numbers) {
		tuple := AppendNumbers(nil, number)
		if fields := Fields(tuple); fields.Number() != number || len(fields) > 0 || bytes.Compare(previous, tuple) >= 0 {
			t.Fatalf("%d is %x, after %x", number, tuple, previous)
		}
		previous = tuple
	}
}

func TestFailuresEndReadsAndAreKept(t *testing.T) {
	if _, err := Open(t.Context(), filepath.Join(t.TempDir(), "missing"), tiny); err == nil || !strings.Contains(err.Error(), "--temp-dir") {
		t.Errorf("opening a missing directory gives %v", err)
	}
	written := func(space *Space) *Tape {
		tape := space.NewFile().NewTape()
		tape.Append([]byte("tuple"))
		tape.Seal()
		return tape
	}

	space := open(t.Context(), t, t.TempDir(), tiny)
	tape := written(space)
	if _, err := tape.file.file.WriteAt([]byte("x"), 2); err != nil {
		t.Fatal(err)
	}
	if tuple := tape.Read().Next(); tuple != nil || space.Err() == nil {
		t.Errorf("a damaged file gives %q and %v", tuple, space.Err())
	}

	ctx, cancel := context.WithCancel(t.Context())
	space = open(ctx, t, t.TempDir(), tiny)
	tape = written(space)
	cancel()
	if tuple := tape.Read().Next(); tuple != nil || !errors.Is(space.Err(), context.Canceled) {
		t.Errorf("an interrupted space gives %q and %v", tuple, space.Err())
	}
}
