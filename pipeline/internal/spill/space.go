// Package spill holds sequences of byte strings, called tuples, in temporary files, and sorts them in bounded memory.
//
// Failures are sticky: after one, or once the context ends, writes are dropped and reads end early.
// So nothing that was read may be trusted until [Space.Err] has been asked.
package spill

import (
	"context"
	"fmt"
	"os"
)

// Limits bound the memory of a [Space]'s users.
type Limits struct {
	// Block is what a tape holds before it writes, and what a cursor reads at once.
	Block int
	// Sort is the bytes of tuples that a sorter holds.
	Sort int
	// FanIn is how many runs are merged at once, 2 or more.
	FanIn int
}

// Usual limits give a sorter about 24 MiB and a merge up to 32 MiB.
var Usual = Limits{Block: 32 << 10, Sort: 16 << 20, FanIn: 1024}

// Space is a directory to spill into. It is safe for concurrent use.
type Space struct {
	dir    string
	limits Limits
	ctx    context.Context
	fail   context.CancelCauseFunc
}

// Open checks that files can be made in dir, which defaults to the system's directory for them.
// Close the space to remove any that are left.
func Open(ctx context.Context, dir string, limits Limits) (*Space, error) {
	s := &Space{dir: dir, limits: limits}
	s.ctx, s.fail = context.WithCancelCause(ctx)
	probe := s.NewFile()
	defer probe.Close()
	probe.write(nil)
	return s, s.Err()
}

// Err returns the first failure.
func (s *Space) Err() error { return context.Cause(s.ctx) }

// Close releases the files that are still open.
func (s *Space) Close() { s.fail(os.ErrClosed) }

func (s *Space) report(err error) {
	s.fail(fmt.Errorf("cannot use a temporary file: %w\nname a directory with enough room in --temp-dir", err))
}
