// Package jsonl copies JSON Lines and leaves out the lines whose id has come before. Kept lines
// come out unchanged and in order, and a line with no id is kept. It also reads JSON of
// another [Layout], such as an array, and makes a line of each event.
//
// Ids are extracted on all cores. Memory does not grow with the input, apart from what the [Seen]
// holds, and a line is written as soon as it is decided.
package jsonl

import (
	"context"
	"fmt"
	"io"
	"runtime"

	"golang.org/x/sync/semaphore"

	"github.com/kdedup/kdedup/dedup"
)

// MaxLineLen is the length in bytes of the longest line, with its line ending.
const MaxLineLen = 64 << 20

// Input is one file or stream. It may be compressed with gzip, zstd, bzip2, lz4 or framed snappy, and may be
// UTF-16 if it starts with its byte order mark.
type Input struct {
	Name   string // for messages
	Open   func() (io.ReadCloser, error)
	Layout Layout
}

// Filter copies the inputs to out, one after another, without blank lines and without lines whose
// id is in seen. It fails if an input is an archive or other binary data, if its layout is ambiguous, if it is not in [Lines]
// and is not valid JSON, or if there are lines and none has an id.
//
// When it fails or ctx ends, Filter does not wait for a read or write that is blocked: that one
// call may finish later. It never uses seen after it returns.
func Filter(ctx context.Context, out io.Writer, inputs []Input, rule *dedup.Rule, seen Seen) (Counts, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)

	// Chunks pass in order from the reader, through this goroutine, to the writer. Each has a
	// goroutine of its own that finds its ids while it waits in the queue.
	inFlight := 2*runtime.GOMAXPROCS(0) + 4
	pool := &chunkPool{free: make(chan *chunk, inFlight), budget: semaphore.NewWeighted(int64(inFlight) * chunkSize)}
	read, decided, written := make(chan *chunk, inFlight), make(chan *chunk, inFlight), make(chan struct{})
	go func() {
		defer close(read)
		r := reader{pool: pool, rule: rule, emit: func(c *chunk) {
			go c.identify(rule)
			read <- c // never blocks: the pool hands out no more than fit
		}}
		r.readAll(ctx, inputs)
	}()
	go func() {
		defer close(written)
		if err := writeChunks(ctx, out, decided, pool); err != nil {
			cancel(fmt.Errorf("write output: %w", err))
		}
	}()

	d := decider{rule: rule, seen: seen, alternatives: rule.CheckAlternatives()}
	err := d.decideAll(ctx, read, decided)
	if err != nil && !d.foundID() {
		cancel(err) // so that the writer drops what it held back
	}
	close(decided)
	select {
	case <-written:
	case <-ctx.Done():
	}
	if err == nil {
		err = context.Cause(ctx)
	}
	d.counts.Warning = d.alternatives.Warning()
	return d.counts, err
}
