package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/segmentio/kafka-go"
)

// tally counts what is wrong with an output.
type tally struct {
	copies          []int // by order id
	next            [partitions]int
	read, reordered int
}

func (t *tally) add(partition int, value []byte) error {
	var o order
	if err := json.Unmarshal(value, &o); err != nil || o.ID < 0 || o.ID >= len(t.copies) {
		return fmt.Errorf("the output holds a record that was never sent: %q", value)
	}
	if o.Sent < t.next[partition] {
		t.reordered++
	}
	t.copies[o.ID]++
	t.read, t.next[partition] = t.read+1, o.Sent+1
	return nil
}

func (t *tally) faults() (lost, repeated int) {
	for _, copies := range t.copies {
		lost, repeated = lost+max(1-copies, 0), repeated+max(copies-1, 0)
	}
	return lost, repeated
}

// readPartition reads to the end with the Reader's default isolation level, which hides nothing.
func (t *tally) readPartition(ctx context.Context, broker string, partition int) (err error) {
	reader := kafka.NewReader(kafka.ReaderConfig{
		Brokers: []string{broker}, Topic: output, Partition: partition,
		MaxWait: 100 * time.Millisecond, // Close waits for the last fetch
	})
	defer func() { err = errors.Join(err, reader.Close()) }()
	unread, err := reader.ReadLag(ctx)
	if err != nil {
		return err
	}
	for range unread {
		message, err := reader.ReadMessage(ctx)
		if err != nil {
			return err
		}
		if err := t.add(partition, message.Value); err != nil {
			return err
		}
	}
	return nil
}

func (s *show) count(ctx context.Context) error {
	t := tally{copies: make([]int, s.shop.orders)}
	for partition := range partitions {
		if err := t.readPartition(ctx, s.broker, partition); err != nil {
			return fmt.Errorf("read partition %d of %q: %w", partition, output, err)
		}
	}
	lost, repeated := t.faults()
	fmt.Fprintf(s.out, "5. Read %q back with kafka-go's ordinary Reader: %s records for %s distinct events; "+
		"%d lost, %d repeated, %d reordered.\n",
		output, humanize.Comma(int64(t.read)), humanize.Comma(int64(s.shop.orders)), lost, repeated, t.reordered)
	if lost+repeated+t.reordered > 0 {
		return errors.New("the output is wrong, which is a bug in kdedup")
	}
	return nil
}
