package main

import (
	"context"
	"fmt"
	"hash"
	"hash/fnv"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/integration/internal/cluster"
	"github.com/kdedup/kdedup/integration/internal/workload"
)

// digest sums up what a reader got from one partition.
type digest struct {
	records int
	sum     hash.Hash64
}

func newDigest() *digest { return &digest{sum: fnv.New64a()} }

func (d *digest) add(m kafkago.Message) {
	d.records++
	fmt.Fprintf(d.sum, "%d %d %d:%s %t %d:%s", m.Offset, m.Time.UnixMilli(), len(m.Key), m.Key, m.Value == nil, len(m.Value), m.Value)
	for _, header := range m.Headers {
		fmt.Fprintf(d.sum, " %q=%q", header.Key, header.Value)
	}
}

func (d *digest) String() string {
	return fmt.Sprintf("%d records with the hash %x", d.records, d.sum.Sum64())
}

// compareReaders requires kafka-go's ordinary Reader to get the very records that franz-go gets with read_uncommitted.
// The first takes a transaction's marker for a message, and the second does not.
func compareReaders(ctx context.Context, brokers []string, topic string, ends cluster.Offsets) error {
	want := map[int32]*digest{}
	for partition := range ends {
		want[partition] = newDigest()
	}
	err := workload.ReadUncommitted(ctx, brokers, topic, func(r *kgo.Record) {
		if !r.Attrs.IsControl() {
			want[r.Partition].add(asMessage(r))
		}
	})
	if err != nil {
		return err
	}
	for partition, end := range ends {
		got, err := readWithKafkaGo(ctx, brokers, topic, partition, end)
		if err != nil {
			return fmt.Errorf("read partition %d of %s with kafka-go: %w", partition, topic, err)
		}
		if got.String() != want[partition].String() {
			return fmt.Errorf("from partition %d of %s, kafka-go's Reader gets %v, and franz-go %v", partition, topic, got, want[partition])
		}
	}
	return nil
}

func asMessage(r *kgo.Record) kafkago.Message {
	m := kafkago.Message{Offset: r.Offset, Time: r.Timestamp, Key: r.Key, Value: r.Value}
	for _, header := range r.Headers {
		m.Headers = append(m.Headers, kafkago.Header{Key: header.Key, Value: header.Value})
	}
	return m
}

func readWithKafkaGo(ctx context.Context, brokers []string, topic string, partition int32, end int64) (*digest, error) {
	// Close waits for the last fetch, which by default lasts 10 s.
	reader := kafkago.NewReader(kafkago.ReaderConfig{
		Brokers: brokers, Topic: topic, Partition: int(partition), MaxWait: 250 * time.Millisecond,
	})
	defer reader.Close() //nolint:errcheck // it has nothing to commit
	got := newDigest()
	for next := int64(0); next < end; {
		m, err := reader.ReadMessage(ctx)
		if err != nil {
			return nil, err
		}
		got.add(m)
		next = m.Offset + 1
	}
	return got, nil
}
