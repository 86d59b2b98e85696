// Bloom times test-and-add in package bloom against bits-and-blooms/bloom, hashing included:
//
//	go run -C integration/bench/bloom .
package main

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/kdedup/kdedup/integration/bench/internal/markdown"
)

const (
	rate      = 0.01
	idLen     = 36
	batchSize = 1024
)

func main() {
	count := flag.Int("ids", 10_000_000, "ids to add, and the filters' capacity")
	rounds := flag.Int("rounds", 3, "runs of each way; the table gives medians")
	flag.Parse()
	if err := run(*count, *rounds); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(count, rounds int) error {
	const strangerCount = 200_000
	if count < 100_000 || rounds < 1 {
		return errors.New("want at least 100000 ids and 1 round")
	}
	ids := randomIDs(count + strangerCount)
	ids, strangers := ids[:count], ids[count:]

	// Rounds are the outer loop, so that a slow spell of the machine hits everyone.
	times, falsePositives := make([][]time.Duration, len(ways)), make([]float64, len(ways))
	present := make([]bool, count)
	for range rounds {
		for i, w := range ways {
			f, err := w.newFilter(count)
			if err != nil {
				return err
			}
			times[i] = append(times[i], fill(f, w.goroutines, ids, present))
			if falsePositives[i], err = check(f, ids, present, strangers); err != nil {
				return fmt.Errorf("%s, %d goroutine(s): %w", w.name, w.goroutines, err)
			}
		}
	}

	nanos := func(i int) float64 { return float64(slices.Sorted(slices.Values(times[i]))[rounds/2]) / float64(count) }
	table := markdown.Table{{"Test-and-add", "Goroutines", "ns per id", "× bits-and-blooms", "False positives, %"}}
	for i, w := range ways {
		table = append(table, []string{
			w.name, strconv.Itoa(w.goroutines), fmt.Sprintf("%.1f", nanos(i)), fmt.Sprintf("%.1f", nanos(0)/nanos(i)), fmt.Sprintf("%.2f", 100*falsePositives[i]),
		})
	}
	fmt.Printf("%d ids of %d B, at %g %%\n%d CPUs, median of %d round(s), every filter checked\n\n%s", count, idLen, 100*rate, runtime.NumCPU(), rounds, table)
	return nil
}

// randomIDs lie one after another in memory.
func randomIDs(count int) [][]byte {
	random, text := rand.New(rand.NewPCG(1, 1)), make([]byte, count*idLen)
	for i := range text {
		text[i] = "0123456789abcdef"[random.Uint64()%16]
	}
	return slices.Collect(slices.Chunk(text, idLen))
}

// fill gives each goroutine its own part of the ids.
func fill(f filter, goroutines int, ids [][]byte, present []bool) time.Duration {
	for i := range present {
		present[i] = true // an answer left out then fails the check
	}
	runtime.GC()
	var workers sync.WaitGroup
	began := time.Now()
	for g := range goroutines {
		from, to := g*len(ids)/goroutines, (g+1)*len(ids)/goroutines
		workers.Go(func() { f.testAndAdd(ids[from:to], present[from:to]) })
	}
	workers.Wait()
	return time.Since(began)
}

// check requires a full filter to hold its ids and to keep to its rate, and returns that rate.
func check(f filter, ids [][]byte, present []bool, strangers [][]byte) (falsePositives float64, err error) {
	const stride = 17 // testing every id would take as long as adding them
	for i := 0; i < len(ids); i += stride {
		if !f.test(ids[i]) {
			return 0, fmt.Errorf("id %d was added, and is absent", i)
		}
	}
	if wrong := share(present, func(p bool) bool { return p }); wrong > rate {
		return 0, fmt.Errorf("%.2f %% of the new ids were called present", 100*wrong)
	}
	if falsePositives = share(strangers, f.test); falsePositives > 1.2*rate {
		return 0, fmt.Errorf("the full filter has %.2f %% false positives", 100*falsePositives)
	}
	return falsePositives, nil
}

func share[T any](items []T, holds func(T) bool) float64 {
	count := 0
	for _, item := range items {
		if holds(item) {
			count++
		}
	}
	return float64(count) / float64(len(items))
}
