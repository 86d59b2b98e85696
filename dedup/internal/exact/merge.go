package exact

import (
	"context"
	"slices"
)

// merge joins neighbouring runs in the background, while look-ups go on reading them.
type merge struct {
	first, count int
	cancel       context.CancelFunc
	done         chan struct{}
	result       *run
	err          error
}

// firstToMerge returns the index from which runs are worth joining, or len(runs).
// A run is rewritten only when newer ones outweigh it well, so each slot is rewritten a logarithmic number of times.
func firstToMerge(runs []*run) int {
	first, newer := len(runs), int64(0)
	for i, r := range slices.Backward(runs) {
		if 2*newer >= 5*r.count {
			first = i
		}
		newer += r.count
	}
	return first
}

func startMerge(dir *Dir, runs []*run, first int) *merge {
	ctx, cancel := context.WithCancel(context.Background())
	inputs := slices.Clone(runs[first:])
	m := &merge{first: first, count: len(inputs), cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(m.done)
		defer cancel()
		m.result, m.err = writeRun(dir, func(write func([]slot) error) error { return mergeRuns(ctx, inputs, write) })
	}()
	return m
}

func (m *merge) finished() bool {
	select {
	case <-m.done:
		return true
	default:
		return false
	}
}

func (m *merge) abandon(dir *Dir) {
	m.cancel()
	<-m.done
	if m.result != nil {
		m.result.retire(dir)
	}
}

func mergeRuns(ctx context.Context, runs []*run, write func([]slot) error) error {
	var readers []*slotReader
	var heads [][]slot
	for _, r := range runs {
		readers, heads = append(readers, &slotReader{file: r.pageFile, left: r.count}), append(heads, nil)
	}
	var merged, spare []slot
	for ctx.Err() == nil {
		// Every slot up to the lowest of the buffers' last slots is in memory, so that much can be merged.
		bound := ^slot(0)
		for i, reader := range readers {
			if len(heads[i]) == 0 && reader.left > 0 {
				var err error
				if heads[i], err = reader.next(); err != nil {
					return err
				}
			}
			if reader.left > 0 {
				bound = min(bound, heads[i][len(heads[i])-1])
			}
		}
		merged = merged[:0]
		for i, head := range slices.Backward(heads) { // the smallest runs first: they are copied most often
			count, _ := slices.BinarySearchFunc(head, bound, func(s, bound slot) int {
				if s <= bound {
					return -1
				}
				return 1
			})
			merged, spare = mergeTwo(spare[:0], merged, head[:count]), merged
			heads[i] = head[count:]
		}
		if len(merged) == 0 {
			return nil
		}
		if err := write(merged); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func mergeTwo(dst, a, b []slot) []slot {
	dst = slices.Grow(dst, len(a)+len(b))[:len(a)+len(b)]
	i, j := 0, 0
	for i < len(a) && j < len(b) {
		x, y, fromB := a[i], b[j], 0
		if y < x { // compiles to conditional moves; a branch would be mispredicted half the time
			x, fromB = y, 1
		}
		dst[i+j] = x
		i, j = i+1-fromB, j+fromB
	}
	copy(dst[i+j:], a[i:])
	copy(dst[len(a)+j:], b[j:])
	return dst
}
