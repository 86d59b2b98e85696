package workload

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// transact sends one transaction, and returns how it ended. Brokers that fail may turn a commit into an abort.
func (w *Workload) transact(ctx context.Context, records span, abort bool) (aborted bool, err error) {
	witness, err := w.write(ctx, records)
	doubt := err == nil && !abort
	if err == nil {
		if err = w.producer.EndTransaction(ctx, kgo.TransactionEndTry(!abort)); err == nil {
			return abort, nil
		}
	}
	if !passing(err) {
		return false, err
	}
	if failure := w.replaceProducer(ctx); failure != nil || !doubt {
		return true, failure
	}
	committed, err := w.isCommitted(ctx, witness)
	return !committed, err
}

// passing reports whether a new producer may fare better.
func passing(err error) bool {
	var refusal *kerr.Error
	if !errors.As(err, &refusal) {
		return !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded)
	}
	switch refusal {
	case kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidProducerIDMapping, kerr.UnknownProducerID, kerr.InvalidTxnState,
		kerr.OutOfOrderSequenceNumber, kerr.TransactionAbortable, kerr.OperationNotAttempted, kerr.UnknownServerError:
		return true
	}
	return refusal.Retriable
}

// write begins a transaction, and returns one of its records once all are acknowledged.
func (w *Workload) write(ctx context.Context, records span) (witness *kgo.Record, err error) {
	err = w.producer.BeginTransaction()
	for from := records.from; from < records.to && err == nil; from += w.chunkRecords() {
		witness, err = w.produce(ctx, span{from, min(records.to, from+w.chunkRecords())})
	}
	return witness, err
}

// replaceProducer fences the old one, which ends its transaction.
func (w *Workload) replaceProducer(ctx context.Context) error {
	for {
		next, err := kgo.NewClient(w.options...)
		if err != nil {
			return err
		}
		w.producer.Close()
		w.producer = next
		if _, _, err = next.ProducerID(ctx); err == nil || !passing(err) {
			return err
		}
		time.Sleep(retryPause)
	}
}

// isCommitted waits for the end of a record's transaction, and reports whether a read_committed consumer gets the record.
func (w *Workload) isCommitted(ctx context.Context, r *kgo.Record) (bool, error) {
	client, err := CommittedReader(w.brokers, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{w.topic: {r.Partition: kgo.NewOffset().At(r.Offset)}}))
	if err != nil {
		return false, err
	}
	defer client.Close()
	for ctx.Err() == nil {
		if records := client.PollRecords(ctx, 1).Records(); len(records) > 0 {
			return records[0].Offset == r.Offset, nil
		}
	}
	return false, fmt.Errorf("learn whether offset %d of partition %d was committed: %w", r.Offset, r.Partition, context.Cause(ctx))
}
