package wire

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
)

// Fencing names transactional ids to take over, and all that their transactions may have written to.
type Fencing struct {
	IDs     []string
	Timeout time.Duration // of the next transactions, in whole seconds
	Group   string
	Topics  []string
}

// outcome is how the last transaction under an id ended, by its coordinator's account.
type outcome struct {
	producer         batch.Producer
	known, committed bool
}

// Fencing makes the coordinator forget the outcome, but it keeps the timeout that the fence asks for. Until the markers
// are mended, that is short of a whole second by one of these, so that the outcome outlives a member that dies meanwhile.
const committedNote, abortedNote = 1, 2 // milliseconds

func (o outcome) note() int32 {
	switch {
	case !o.known:
		return 0
	case o.committed:
		return committedNote
	}
	return abortedNote
}

// takeover is one id's part in a fencing.
type takeover struct {
	id       string
	producer *Producer // nil until it is fenced
	last     outcome
}

// Fence ends whatever is open under the ids, shuts out their earlier producers, and returns the first id's next.
func (c *Client) Fence(ctx context.Context, f Fencing) (*Producer, error) {
	// A partition with no leader would lose the markers that the fence causes.
	if _, err := c.endsOf(ctx, f.Topics); err != nil {
		return nil, err
	}
	// From here on a rebalance must not cut the work short: a mending that is left open would time out, and abort.
	const grace = 10 * time.Second
	steady, stop := Linger(ctx, grace)
	defer stop()
	takeovers := make([]*takeover, len(f.IDs))
	for i, id := range f.IDs {
		takeovers[i] = &takeover{id: id}
	}
	err := eachTakeover(takeovers, func(t *takeover) error { return c.initProducer(ctx, steady, t, f.Timeout) })
	fenced := slices.DeleteFunc(slices.Clone(takeovers), func(t *takeover) bool { return t.producer == nil })
	if err := errors.Join(c.mendMarkers(steady, f, fenced), err); err != nil {
		return nil, err
	}
	err = eachTakeover(takeovers, func(t *takeover) error {
		if !t.last.known {
			return nil
		}
		return c.initProducer(ctx, ctx, t, f.Timeout) // mending has used up the first
	})
	return takeovers[0].producer, err
}

func eachTakeover(takeovers []*takeover, step func(*takeover) error) error {
	var tasks errgroup.Group
	tasks.SetLimit(8)
	for _, t := range takeovers {
		tasks.Go(func() error { return step(t) })
	}
	return tasks.Wait()
}

// initProducer fences one id. It begins no attempt once ctx has ended, and finishes one under steady.
// The first attempt at an open transaction aborts it and is refused, so the outcome is read before each.
func (c *Client) initProducer(ctx, steady context.Context, t *takeover, timeout time.Duration) error {
	request := kmsg.NewPtrInitProducerIDRequest()
	request.TransactionalID, request.ProducerID, request.ProducerEpoch = &t.id, -1, -1
	return c.retry(ctx, task{kmsg.InitProducerID, "fence"}, worthRepeating, func() error {
		if err := c.readOutcome(ctx, t.id, &t.last); err != nil {
			return err
		}
		if request.TransactionTimeoutMillis = int32(timeout.Milliseconds()); t.producer == nil {
			request.TransactionTimeoutMillis -= t.last.note()
		}
		return atCoordinator(steady, c, transactionKey(t.id), never, request, func(response *kmsg.InitProducerIDResponse) error {
			if response.ErrorCode == 0 {
				identity := batch.Producer{ID: response.ProducerID, Epoch: response.ProducerEpoch}
				t.producer = &Producer{client: c, id: t.id, identity: identity, sequences: map[Partition]int32{}}
			}
			return kerr.ErrorForCode(response.ErrorCode)
		})
	})
}

func never(error) bool { return false }

// readOutcome also completes an interrupted mending of a commit, which the fence would abort.
func (c *Client) readOutcome(ctx context.Context, id string, last *outcome) error {
	request := kmsg.NewPtrDescribeTransactionsRequest()
	request.TransactionalIDs = []string{id}
	var described kmsg.DescribeTransactionsResponseTransactionState
	err := atCoordinator(ctx, c, transactionKey(id), worthRepeating, request, func(response *kmsg.DescribeTransactionsResponse) error {
		for _, described = range response.TransactionStates {
			if err := kerr.ErrorForCode(described.ErrorCode); err != nil {
				return err
			}
		}
		return nil
	})
	if errors.Is(err, errors.ErrUnsupported) || isAny(err, kerr.TransactionalIDNotFound) { // the first is Kafka before 3.0
		return nil
	} else if err != nil {
		return err
	}
	*last = outcome{producer: batch.Producer{ID: described.ProducerID, Epoch: described.ProducerEpoch}, known: true}
	switch note := (1000 - described.TimeoutMillis%1000) % 1000; {
	case note == committedNote && described.State == "Ongoing":
		last.committed = true
		return (&Producer{client: c, id: id, identity: last.producer}).end(ctx, true, worthRepeating)
	case note == committedNote || note == abortedNote:
		last.committed = note == committedNote
	case described.State == "PrepareCommit" || described.State == "CompleteCommit":
		last.committed = true
	case described.State != "PrepareAbort" && described.State != "CompleteAbort":
		last.known = false
	}
	return nil
}

// mendMarkers has each last outcome marked again, until no partition holds open what an earlier producer wrote.
func (c *Client) mendMarkers(ctx context.Context, f Fencing, takeovers []*takeover) error {
	const patience = 10 * time.Second // with a deposed leader, which still shows the transaction as open
	began, first := time.Now(), true
	again := func(err error) bool {
		var stranded *StrandedError
		return errors.As(err, &stranded) && stranded.Interruption == nil && time.Since(began) < patience
	}
	return c.retry(ctx, task{kmsg.EndTxn, "finish the last owner's transaction"}, again, func() (stranded error) {
		unstable, err := c.unstable(ctx, f.Topics)
		if err != nil {
			return err
		}
		open, _, err := c.openIn(ctx, unstable)
		if err != nil {
			return err
		}
		for _, t := range takeovers {
			left, mendable := t.leftOpen(open)
			if left != nil {
				stranded = &StrandedError{Partition: left.Partition, Offset: left.from}
			}
			// The first round also covers what cannot be looked at: the group's offsets, and topics that we only write.
			if !mendable || (!first && left == nil) {
				continue
			}
			if left != nil {
				c.log.Warn("having a lost marker written again", "committed", t.last.committed, "cause", stranded.Error())
				began = time.Now()
			}
			err := t.producer.repeatMarkers(ctx, f.Group, unstable, t.last.committed)
			if err != nil && left != nil && t.last.committed {
				return &StrandedError{left.Partition, left.from, err}
			} else if err != nil {
				return err
			}
		}
		first = false
		return stranded
	})
}

// leftOpen returns some records that the id's earlier producers left open, and whether its last outcome is that of all.
func (t *takeover) leftOpen(open map[int64][]openRecords) (left *openRecords, mendable bool) {
	now, before := t.producer.identity, t.last.producer
	mendable = t.last.known
	for _, records := range open[now.ID] {
		if records.epoch < int32(now.Epoch) { // or it is the live work of somebody who has fenced us since
			left, mendable = &records, mendable && records.epoch <= int32(before.Epoch)
		}
	}
	if t.last.known && before.ID != now.ID && len(open[before.ID]) > 0 { // its epochs were used up
		return &open[before.ID][0], false
	}
	return left, mendable
}
