package jsonl

import (
	"context"
	"io"
	"time"
)

// Until a line has an id, output is held back within these bounds, so that a misspelt id usually
// gives its error alone and not after a copy of the input.
const (
	maxHeldBytes = 8 << 20
	maxHeldTime  = 250 * time.Millisecond
)

func writeChunks(ctx context.Context, out io.Writer, chunks <-chan *chunk, pool *chunkPool) error {
	write := func(p []byte) error {
		if len(p) == 0 || ctx.Err() != nil {
			return context.Cause(ctx)
		}
		_, err := out.Write(p)
		return err
	}
	held, next := holdBack(chunks, pool)
	if err := write(held); err != nil {
		return err
	}
	if next == nil {
		next = <-chunks
	}
	for ; next != nil; next = <-chunks {
		if err := write(next.data); err != nil {
			return err
		}
		pool.put(next)
	}
	return nil
}

// holdBack gathers the doubtful chunks at the start. It also returns the chunk after them, if it took that.
func holdBack(chunks <-chan *chunk, pool *chunkPool) (held []byte, next *chunk) {
	var deadline <-chan time.Time
	for len(held) < maxHeldBytes {
		select {
		case <-deadline:
			return held, nil
		case next = <-chunks:
		}
		if next == nil || !next.doubtful {
			return held, next
		}
		held = append(held, next.data...)
		pool.put(next)
		if deadline == nil {
			deadline = time.After(maxHeldTime)
		}
	}
	return held, nil
}
