package fakekafka

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestAFullResponseHidesAbortedRecords(t *testing.T) {
	cluster, err := Start(kfake.NumBrokers(1), kfake.SeedTopics(1, "topic"))
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.TransactionalID("writer"), kgo.DefaultProduceTopic("topic"),
		kgo.ConsumeTopics("topic"), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxBytes(1))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	write := func(value string, end kgo.TransactionEndTry) error {
		return errors.Join(client.BeginTransaction(), client.ProduceSync(ctx, kgo.StringRecord(value)).FirstErr(), client.EndTransaction(ctx, end))
	}
	if err := errors.Join(write("aborted", kgo.TryAbort), write("committed", kgo.TryCommit)); err != nil {
		t.Fatal(err)
	}
	fetches := client.PollRecords(ctx, 1)
	if err := fetches.Err(); err != nil {
		t.Fatal(err)
	}
	if first := string(fetches.Records()[0].Value); first != "committed" {
		t.Errorf("the first record read is the %s one", first)
	}
}
