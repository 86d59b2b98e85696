package wire

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

// NewProducerID returns an id that the cluster has given to nobody else. Its first epoch is 0.
func (c *Client) NewProducerID(ctx context.Context) (id int64, err error) {
	ask := func(ctx context.Context, address string) error {
		response, err := send[*kmsg.InitProducerIDResponse](ctx, c, address, kmsg.NewPtrInitProducerIDRequest())
		if err != nil {
			return err
		}
		id = response.ProducerID
		return kerr.ErrorForCode(response.ErrorCode)
	}
	err = c.retry(ctx, task{kmsg.InitProducerID, "get a producer id"}, worthRepeating, func() error {
		return c.atAnyBroker(ctx, ask)
	})
	return id, err
}

// FenceTransactions shuts out the producers that have these transactional ids, and returns once their transactions
// have ended. Only a group whose log is of version 1 has any.
func (c *Client) FenceTransactions(ctx context.Context, ids []string) error {
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.SetLimit(8)
	for _, id := range ids {
		request := kmsg.NewPtrInitProducerIDRequest()
		request.TransactionalID = &id
		request.TransactionTimeoutMillis = 1000 // any that the broker allows, since no transaction follows
		// The coordinator answers ConcurrentTransactions, which is retried, until it has ended the one that is open.
		tasks.Go(func() error {
			return atCoordinator(ctx, c, transactionKey(id), request, func(response *kmsg.InitProducerIDResponse) error {
				return kerr.ErrorForCode(response.ErrorCode)
			})
		})
	}
	return tasks.Wait()
}
