package wire

import (
	"cmp"
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/kdedup/kdedup/pipeline/internal/pool"
)

// ReadConcurrently is [Client.Read] with Handle running on all cores while the next fetch is under way.
// Each partition's chunks still come one at a time and in order. Handle may not return ErrEnough.
func (c *Client) ReadConcurrently(ctx context.Context, reading Reading) error {
	group, ctx := errgroup.WithContext(ctx)
	handle, cores := reading.Handle, make(chan struct{}, runtime.GOMAXPROCS(0))
	queues := map[int32]*pool.Queue[*Chunk]{}
	for index := range reading.From {
		queue := pool.NewQueue[*Chunk]()
		queues[index] = queue
		group.Go(func() error {
			for {
				chunks, err := queue.Drain(ctx)
				for i := 0; err == nil && i < len(chunks); i++ {
					if chunks[i] == nil {
						return nil
					}
					cores <- struct{}{}
					err = cmp.Or(ctx.Err(), handle(*chunks[i]))
					<-cores
				}
				if err != nil {
					return err
				}
			}
		})
	}
	reading.Memory = cmp.Or(reading.Memory, 16<<20)
	reading.Handle = func(chunk Chunk) error {
		queues[chunk.Partition].Push(&chunk)
		return nil
	}
	group.Go(func() error {
		err := c.Read(ctx, reading)
		for _, queue := range queues {
			queue.Push(nil)
		}
		return err
	})
	return group.Wait()
}
